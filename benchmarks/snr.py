"""Network SNRs per CPU second, and their errors, against gwsnr and bilby in the same run.

    python benchmarks/snr.py [aligned] [precessing]

All get the same binaries and gwsnr's default network, for which it ships a table: H1, L1 and V1,
20 to 1024 Hz. Each is given detector-frame masses and a distance.

With aligned spins, errors are against one LAL waveform for each binary on a 1/32 Hz grid, with
LAL's antenna patterns. For IMRPhenomXPHM they are against bilby, with a duration that holds each
signal; the command exits with 1 unless 99% are within 1%. Bilby is also timed on 4 s throughout.
"""

import contextlib
import io
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

for _library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
    os.environ[f"{_library}_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))  # the tests hold the direct integration

import bilby  # noqa: E402
import lal  # noqa: E402
import lalsimulation  # noqa: E402
import numpy as np  # noqa: E402

from tests.core.detection.direct import direct_snr, random_binaries  # noqa: E402
from vamana_core.cosmology import named_cosmology  # noqa: E402
from vamana_core.detection.antenna import Orientations  # noqa: E402
from vamana_core.detection.campaign import Campaign, Epoch, snr_at_one_gpc, tabulate  # noqa: E402
from vamana_core.detection.noise import NoiseCurve  # noqa: E402
from vamana_core.detection.precession import Precession  # noqa: E402
from vamana_core.points import Array, Points, component_masses  # noqa: E402

CURVES = {"H1": "aLIGO_O4_high_asd.txt", "L1": "aLIGO_O4_high_asd.txt", "V1": "AdV_asd.txt"}
GPS_TIME = 1246527224.0
N_TIMED = 500_000
N_REPEATS = 3
# Detector-frame total masses, the least mass ratio, and how many binaries to check.
PEER_REGION = ((10.0, 235.0), 0.1, 3000)
OTHER_REGIONS = (
    ((4.6, 10.0), 0.05, 300),
    ((10.0, 235.0), 0.05, 700),
    ((235.0, 2000.0), 0.05, 2000),
)
PRECESSING_REGIONS = (
    ((10.0, 235.0), 0.1, 2000),
    ((4.6, 10.0), 0.05, 200),
    ((10.0, 235.0), 0.05, 500),
    ((235.0, 1000.0), 0.05, 1000),
)
SHORTEST = 4  # s
# Bilby counts the whole bin at 20 Hz. On 4 s that adds up to 2.5% to a binary with only its
# ringdown in band, so errors of those are taken against a longer duration.
RINGDOWN_MASS, RINGDOWN_DURATION = 235.0, 32


@dataclass(frozen=True)
class Sample:
    """Binaries at 1 Gpc."""

    binaries: Points
    orientations: Orientations
    precession: Precession

    @classmethod
    def draw(cls, masses: tuple[float, float], min_mass_ratio: float, size: int) -> "Sample":
        rng = np.random.default_rng(size)
        binaries = random_binaries(rng, size, masses, min_mass_ratio)
        return cls(binaries, Orientations.isotropic(rng, size), Precession.isotropic(rng, binaries))


# A route turns a sample into its own arguments, untimed, and returns the call to time.
Route = Callable[[Sample], Callable[[], Array]]


def our_route(campaign: Campaign) -> Route:
    table = tabulate(campaign)

    def prepare(sample: Sample) -> Callable[[], Array]:
        epoch = np.zeros(len(sample.binaries), dtype=int)
        spins = sample.precession if campaign.precessing else None
        arguments = (sample.binaries, sample.orientations, epoch, spins)
        return lambda: snr_at_one_gpc(campaign, table, *arguments)

    return prepare


def gwsnr_route() -> Route:
    from gwsnr import GWSNR

    # gwsnr unpacks its tables into the working directory.
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        peer = GWSNR(npool=1, snr_method="interpolation_aligned_spins", gwsnr_verbose=False)

    def prepare(sample: Sample) -> Callable[[], Array]:
        binaries, angles = sample.binaries, sample.orientations
        mass_1, mass_2 = component_masses(binaries.chirp_mass_source, binaries.mass_ratio)
        ones = np.ones(len(binaries))
        arguments: dict[str, Any] = {
            "mass_1": mass_1,
            "mass_2": mass_2,
            "a_1": binaries.spin_1z,
            "a_2": binaries.spin_2z,
            "luminosity_distance": 1000 * ones,
            "theta_jn": np.arccos(angles.cos_inclination),
            "psi": angles.polarization,
            "ra": (angles.longitude + lal.GreenwichMeanSiderealTime(GPS_TIME)) % (2 * np.pi),
            "dec": np.arcsin(angles.sin_latitude),
            "geocent_time": GPS_TIME * ones,
        }
        return lambda: peer.optimal_snr(**arguments)["optimal_snr_net"]

    return prepare


@cache
def bilby_set_up(duration: int) -> tuple[Any, list[Any]]:
    generator = bilby.gw.WaveformGenerator(
        duration=duration,
        sampling_frequency=2048,
        frequency_domain_source_model=bilby.gw.source.lal_binary_black_hole,
        waveform_arguments={
            "waveform_approximant": "IMRPhenomXPHM",
            "reference_frequency": 20.0,
            "minimum_frequency": 20.0,
        },
    )
    detectors = bilby.gw.detector.InterferometerList(list(CURVES))
    for detector in detectors:
        curve = bilby.gw.detector.PowerSpectralDensity(asd_file=CURVES[detector.name])
        detector.power_spectral_density = curve
        detector.minimum_frequency, detector.maximum_frequency = 20.0, 1024.0
    detectors.set_strain_data_from_zero_noise(2048, duration, GPS_TIME - duration + 2)
    return generator, detectors


def bilby_parameters(sample: Sample, row: int) -> dict[str, float]:
    binary, angles, spins = sample.binaries[row : row + 1], sample.orientations, sample.precession
    masses = np.ravel(component_masses(binary.chirp_mass_source, binary.mass_ratio))
    converted = lalsimulation.SimInspiralTransformPrecessingWvf2PE(
        np.arccos(angles.cos_inclination[row]),
        *(*spins.in_plane[row, 0], binary.spin_1z[0], *spins.in_plane[row, 1], binary.spin_2z[0]),
        *(*masses, 20.0, spins.phase[row]),
    )
    names = ("theta_jn", "phi_jl", "tilt_1", "tilt_2", "phi_12", "a_1", "a_2", "mass_1", "mass_2")
    return dict(zip(names, (*converted, *masses), strict=True)) | {
        "phase": spins.phase[row],
        "luminosity_distance": 1000.0,
        "psi": angles.polarization[row],
        "ra": (angles.longitude[row] + lal.GreenwichMeanSiderealTime(GPS_TIME)) % (2 * np.pi),
        "dec": np.arcsin(angles.sin_latitude[row]),
        "geocent_time": GPS_TIME,
    }


def bilby_route(
    sample: Sample, shortest: int = SHORTEST, longest: float = np.inf
) -> Callable[[], Array]:
    jobs = []
    for row in range(len(sample.binaries)):
        binary = bilby_parameters(sample, row)
        seconds = bilby.gw.utils.calculate_time_to_merger(20.0, binary["mass_1"], binary["mass_2"])
        duration = np.clip(2 ** np.ceil(np.log2(max(seconds, 0) + 2)), shortest, longest)
        jobs.append((binary, *bilby_set_up(int(duration))))

    def snr(binary: dict[str, float], generator: Any, detectors: list[Any]) -> float:
        waves = generator.frequency_domain_strain(binary)
        powers = [d.optimal_snr_squared(d.get_detector_response(waves, binary)) for d in detectors]
        return np.sqrt(sum(powers).real)

    return lambda: np.array([snr(*job) for job in jobs])


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def measure_speed(name: str, set_up: Callable[[], Route]) -> tuple[Route, float]:
    seconds, route = timed(set_up)
    compiling, _ = timed(route(Sample.draw(*PEER_REGION[:2], 100)))
    call = route(Sample.draw(*PEER_REGION[:2], N_TIMED))
    rate = N_TIMED / min(timed(call)[0] for _ in range(N_REPEATS))
    print(f"{name:<22}{rate:>12,.0f} SNRs/s  set-up {seconds:.1f} s, first call {compiling:.1f} s")
    return route, rate


def print_errors(campaign: Campaign, region: tuple, routes: dict[str, Route]) -> None:
    sample = Sample.draw(*region)
    exact = direct_snr(campaign, sample.binaries, sample.orientations, campaign.epochs[0].noise)
    (low, high), ratio, size = region
    for name, route in routes.items():
        quantiles = np.quantile(abs(route(sample)() / exact - 1), [0.5, 0.99, 1])
        where = f"M {low:g}-{high:g}, q > {ratio:g}, n = {size}"
        print(f"{name:<22}{where:<34}" + "".join(f"{error:>10.1e}" for error in quantiles))


def compare_precessing(default: Campaign) -> bool:
    bilby.core.utils.logger.setLevel("ERROR")
    ours = our_route(replace(default, waveform="IMRPhenomXPHM"))
    ours(Sample.draw(*PEER_REGION[:2], 2))()  # compiles
    print(f"{'IMRPhenomXPHM':<34}{'SNRs per CPU second':>24}{'ratio to':>16}{'relative error':>27}")
    columns = ("vamana", "bilby", "on 4 s", "bilby", "on 4 s")
    print(f"{'':<34}" + "".join(f"{c:>8}" for c in columns) + f"{'median':>9}{'99%':>9}{'max':>9}")
    passed = True
    for region in PRECESSING_REGIONS:
        sample, ((low, high), ratio, size) = Sample.draw(*region), region
        calls = (ours(sample), bilby_route(sample), bilby_route(sample, longest=SHORTEST))
        seconds, (snr, exact, _) = zip(*map(timed, calls), strict=True)
        if low >= RINGDOWN_MASS:
            exact = bilby_route(sample, RINGDOWN_DURATION)()
        errors = np.quantile(abs(snr / exact - 1), [0.5, 0.99, 1])
        passed &= errors[1] < 0.01
        print(
            f"{f'M {low:g}-{high:g}, q > {ratio:g}, n = {size}':<34}"
            + "".join(f"{size / each:>8,.0f}" for each in seconds)
            + "".join(f"{each / seconds[0]:>8.1f}" for each in seconds[1:])
            + "".join(f"{error:>9.1e}" for error in errors)
        )
    print("targets: a ratio of 10, and 99% of errors under 1e-2")
    return passed


def compare_aligned(default: Campaign) -> None:
    like_peer = replace(default, waveform="IMRPhenomD")

    peer, peer_rate = measure_speed("gwsnr IMRPhenomD", gwsnr_route)
    ours, our_rate = measure_speed("vamana IMRPhenomD", lambda: our_route(like_peer))
    ours_by_default, _ = measure_speed("vamana IMRPhenomXAS", lambda: our_route(default))
    print(f"ratio on IMRPhenomD: {our_rate / peer_rate:.1f} (target 10)\n")

    print(f"{'relative error':<56}{'median':>10}{'99%':>10}{'max':>10}")
    print_errors(like_peer, PEER_REGION, {"gwsnr IMRPhenomD": peer, "vamana IMRPhenomD": ours})
    for region in (PEER_REGION, *OTHER_REGIONS):
        print_errors(default, region, {"vamana IMRPhenomXAS": ours_by_default})
    print("targets: under 1e-3 for M of 10 to 235, and under 5e-3 elsewhere\n")


def main() -> int:
    parts = set(sys.argv[1:] or ("aligned", "precessing"))
    if parts - {"aligned", "precessing"}:
        sys.exit(__doc__)
    noise = {}
    for detector, name in CURVES.items():
        curve = bilby.gw.detector.PowerSpectralDensity(asd_file=name)
        noise[detector] = NoiseCurve(curve.frequency_array, curve.psd_array)
    default = Campaign((Epoch(1.0, noise),), named_cosmology("Planck15"))
    if "aligned" in parts:
        compare_aligned(default)
    return int("precessing" in parts and not compare_precessing(default))


if __name__ == "__main__":
    sys.exit(main())
