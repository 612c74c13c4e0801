"""Time and memory to load a catalogue as large as GWTC-5, beside reading its tables whole.

    python benchmarks/loading.py [--events 260] [--injections 1000000] [--folder DIR]

Each event is a PESummary file as in GWTC-4: 130 columns, 11,000 to 67,000 samples under the label
that is read, and its prior under a sibling label. The injections are in the layout of O4 alone,
and about as many as asked for are found. The default takes 12 GB of disk, in a temporary folder.

The peer reads each table whole, as most analysis scripts do, and keeps five columns; it neither
checks nor weighs them. Exits with 1 if the two disagree, or if ours takes 30 s or 2 GB.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import h5py
import injection_loading
import numpy as np

from vamana_core.cosmology import named_cosmology
from vamana_core.points import Points
from vamana_workflow.configuration import load_study
from vamana_workflow.inputs import read_inputs

WIDTH, TIME_LIMIT, MEMORY_LIMIT = 130, 30, 2e9
LABEL, SIBLING = "C00:Mixed", "C00:IMRPhenomXPHM-SpinTaylor"
COLUMNS = ("mass_1", "mass_2", "luminosity_distance", "spin_1z", "spin_2z")
PRIORS = {
    "chirp_mass": "bilby.gw.prior.UniformInComponentsChirpMass(minimum=5, maximum=200)",
    "mass_ratio": "bilby.gw.prior.UniformInComponentsMassRatio(minimum=0.05, maximum=1)",
    "luminosity_distance": "bilby.gw.prior.UniformSourceFrame(cosmology='Planck15_LAL')",
    **dict.fromkeys(["a_1", "a_2"], "Uniform(minimum=0, maximum=0.99)"),
    **dict.fromkeys(["tilt_1", "tilt_2"], "Sine(minimum=0, maximum=3.141592653589793)"),
}
STUDY = """\
[catalog]
events = "*.hdf5"
[selection]
injections = "injections.hdf"
far_threshold = 1.0
[models.mixture]
kind = "chirp_mass_mixture"
"""
Summary = tuple[list[tuple[int, float]], int]
"""Each event's number of samples and median mass ratio, and the number of injections found."""


def write_events(folder: Path, count: int) -> None:
    """The columns that are read lie scattered among the others."""
    names = [f"other_{number}" for number in range(WIDTH)]
    names[::22] = [*COLUMNS, "redshift"]
    rng, blank = np.random.default_rng(1), np.ones(67_000, [(name, "f8") for name in names])
    for number in range(count):
        table = blank[: (size := rng.integers(11_000, 67_001))]
        table["mass_1"] = rng.uniform(20, 90) * rng.lognormal(0, 0.1, size)
        table["mass_2"] = table["mass_1"] * rng.uniform(0.4, 1, size)
        table["redshift"] = redshift = rng.uniform(0.1, 0.8) * rng.lognormal(0, 0.2, size)
        distance = named_cosmology("Planck15_LAL").luminosity_distance(redshift)
        table["luminosity_distance"] = 1000 * distance
        table["spin_1z"], table["spin_2z"] = rng.uniform(-0.8, 0.8, (2, size))
        event = f"GW230601_{number // 60:02}{number % 60:02}00"
        name = f"IGWN-GWTC4p0-{event}-combined_PEDataRelease.hdf5"
        with h5py.File(folder / name, "w") as file:
            file[f"{LABEL}/posterior_samples"] = table
            file[f"{SIBLING}/posterior_samples"] = table[:100]
            for key, text in PRIORS.items():
                file[f"{SIBLING}/priors/analytic/{key}"] = [text.encode()]


def ours(folder: Path) -> Summary:
    """All that `vamana run` does with its files."""
    inputs = read_inputs(load_study(folder / "study.toml"))
    assert isinstance(inputs.selection, Points)
    events = [(len(e.samples), float(np.median(e.samples.mass_ratio))) for e in inputs.events]
    return events, len(inputs.selection)


def whole(folder: Path) -> Summary:
    """The same columns and rows, with no priors, weights or checks."""
    events = []
    for path in sorted(folder.glob("*.hdf5")):
        with h5py.File(path) as file:
            table = file[f"{LABEL}/posterior_samples"][:]
        events.append({name: table[name].copy() for name in COLUMNS})
    ratios = (event["mass_2"] / event["mass_1"] for event in events)
    found = injection_loading.whole(folder / "injections.hdf")
    return [(len(ratio), float(np.median(ratio))) for ratio in ratios], len(found)


def measure(reader: Callable[[Path], Summary], folder: Path) -> tuple[float, float, float, Summary]:
    """Seconds by the clock and of CPU, the process's peak memory in bytes, and the result."""
    clock, cpu = time.perf_counter(), time.process_time()
    summary = reader(folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - clock, time.process_time() - cpu, peak, summary


def main() -> int:
    """Measure each reader in a process of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=260)
    parser.add_argument("--injections", type=int, default=1_000_000)
    parser.add_argument("--folder", help="where to write the files; by default a temporary folder")
    options = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        write_events(folder := Path(name), options.events)
        injection_loading.write(folder / "injections.hdf", options.injections * 3 // 2)
        (folder / "study.toml").write_text(STUDY)
        for reader in (ours, whole):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                results.append(pool.apply(measure, (reader, folder)))
            clock, cpu, peak, (events, found) = results[-1]
            print(
                f"{reader.__name__}: {len(events)} events, {sum(n for n, _ in events):,} samples, "
                f"{found:,} injections: {clock:.1f} s ({cpu:.1f} of CPU), {peak / 1e9:.2f} GB"
            )
    (clock, cpu, peak, summary), (_, peer_cpu, peer_peak, expected) = results
    print(f"ours / whole: CPU time {cpu / peer_cpu:.2f}, memory {peak / peer_peak:.2f}")
    return int(summary != expected or clock >= TIME_LIMIT or peak >= MEMORY_LIMIT)


if __name__ == "__main__":
    sys.exit(main())
