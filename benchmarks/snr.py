"""Network SNRs per CPU second, and their errors, against gwsnr in the same run.

    python benchmarks/snr.py

Both get the same binaries and gwsnr's default set-up, for which it ships a table: H1, L1 and V1,
IMRPhenomD, 20 to 1024 Hz. Each is given detector-frame masses and a distance. Errors are against
one LAL waveform for each binary on a 1/32 Hz grid, with LAL's antenna patterns.
"""

import contextlib
import io
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

for _library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
    os.environ[f"{_library}_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))  # the tests hold the direct integration

import bilby  # noqa: E402
import lal  # noqa: E402
import numpy as np  # noqa: E402
from gwsnr import GWSNR  # noqa: E402

from tests.core.detection.direct import direct_snr, random_binaries  # noqa: E402
from vamana_core.cosmology import named_cosmology  # noqa: E402
from vamana_core.detection.antenna import Orientations  # noqa: E402
from vamana_core.detection.campaign import Campaign, Epoch, snr_at_one_gpc, tabulate  # noqa: E402
from vamana_core.detection.noise import NoiseCurve  # noqa: E402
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


@dataclass(frozen=True)
class Sample:
    """Binaries at 1 Gpc."""

    binaries: Points
    orientations: Orientations

    @classmethod
    def draw(cls, masses: tuple[float, float], min_mass_ratio: float, size: int) -> "Sample":
        rng = np.random.default_rng(size)
        binaries = random_binaries(rng, size, masses, min_mass_ratio)
        return cls(binaries, Orientations.isotropic(rng, size))


# A route turns a sample into its own arguments, untimed, and returns the call to time.
Route = Callable[[Sample], Callable[[], Array]]


def our_route(campaign: Campaign) -> Route:
    table = tabulate(campaign)

    def prepare(sample: Sample) -> Callable[[], Array]:
        epoch = np.zeros(len(sample.binaries), dtype=int)
        return lambda: snr_at_one_gpc(campaign, table, sample.binaries, sample.orientations, epoch)

    return prepare


def gwsnr_route() -> Route:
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


def main() -> None:
    noise = {}
    for detector, name in CURVES.items():
        curve = bilby.gw.detector.PowerSpectralDensity(asd_file=name)
        noise[detector] = NoiseCurve(curve.frequency_array, curve.psd_array)
    default = Campaign((Epoch(1.0, noise),), named_cosmology("Planck15"))
    like_peer = replace(default, waveform="IMRPhenomD")

    peer, peer_rate = measure_speed("gwsnr IMRPhenomD", gwsnr_route)
    ours, our_rate = measure_speed("vamana IMRPhenomD", lambda: our_route(like_peer))
    ours_by_default, _ = measure_speed("vamana IMRPhenomXAS", lambda: our_route(default))
    print(f"ratio on IMRPhenomD: {our_rate / peer_rate:.1f} (target 10)\n")

    print(f"{'relative error':<56}{'median':>10}{'99%':>10}{'max':>10}")
    print_errors(like_peer, PEER_REGION, {"gwsnr IMRPhenomD": peer, "vamana IMRPhenomD": ours})
    for region in (PEER_REGION, *OTHER_REGIONS):
        print_errors(default, region, {"vamana IMRPhenomXAS": ours_by_default})
    print("targets: under 1e-3 for M of 10 to 235, and under 5e-3 elsewhere")


if __name__ == "__main__":
    main()
