"""Time and memory to load a wide table of injections, beside reading the table whole.

    python benchmarks/injection_loading.py [--rows 1500000] [--folder DIR]

The file is as wide as the O4a release (120 columns; 1.4 GB by default), and two thirds of its
rows are found. The peer reads `file["events"][:]` and cuts it, as most analysis scripts do. Exits
with 1 if the two find different injections, or if ours takes 2 GB.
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
import numpy as np

from vamana_core.cosmology import named_cosmology
from vamana_workflow.readers.injections import read_injections

SEARCHES = ["cwb-bbh", "gstlal", "mbta", "pycbc"]
WIDTH, SLAB, MEMORY_LIMIT = 120, 20_000, 2e9


def write(path: Path, rows: int) -> None:
    """Uniform draws, in the layout of O4 alone."""
    ranges = {"mass1_source": (30, 60), "mass2_source": (10, 30), "z": (0.01, 1)}
    for spin in ("spin1", "spin2"):
        ranges |= {f"{spin}_magnitude": (0, 1), f"{spin}_polar_angle": (0, np.pi)}
        ranges[f"{spin}_azimuthal_angle"] = (0, 2 * np.pi)
    for name, (low, high) in list(ranges.items()):
        given = "_GIVEN_mass1_source" if name == "mass2_source" else ""
        ranges[f"lnpdraw_{name}{given}"] = (-np.log(high - low),) * 2
    ranges |= {"weights": (1, 1), "time_geocenter": (1.37e9, 1.38e9)}
    ranges |= {f"{search}_far": (0, 4.16) for search in SEARCHES}
    names = [*ranges, *(f"other_{number}" for number in range(WIDTH - len(ranges)))]
    rng = np.random.default_rng(1)
    with h5py.File(path, "w") as file:
        file.attrs.update(searches=SEARCHES, total_generated=300 * rows, total_analysis_time=2e7)
        events = file.create_dataset("events", (rows,), [(name, "f8") for name in names])
        for start in range(0, rows, SLAB):
            slab = np.zeros(min(SLAB, rows - start), events.dtype)
            for name, ends in ranges.items():
                slab[name] = rng.uniform(*ends, len(slab))
            events[start : start + len(slab)] = slab


def ours(path: Path) -> np.ndarray:
    """The found redshifts, by way of the weighted points."""
    return read_injections(path, named_cosmology("Planck15_LAL"), far_threshold=1).redshift


def whole(path: Path) -> np.ndarray:
    """The found redshifts, with no weights."""
    with h5py.File(path) as file:
        events = file["events"][:]
    return events["z"][np.min([events[f"{search}_far"] for search in SEARCHES], axis=0) < 1]


def measure(reader: Callable[[Path], np.ndarray], path: Path) -> tuple[float, float, np.ndarray]:
    """CPU seconds, the process's peak memory in bytes, and the result."""
    named_cosmology("Planck15_LAL")
    start = time.process_time()
    found = reader(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak * (1 if sys.platform == "darwin" else 1024), found


def main() -> int:
    """Measure each reader in a process of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_500_000)
    parser.add_argument("--folder", help="where to write the file; by default a temporary folder")
    options = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        write(path := Path(folder) / "injections.hdf", options.rows)
        for reader in (ours, whole):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, peak, found = pool.apply(measure, (reader, path))
            print(f"{reader.__name__}: {len(found):,} found, {seconds:.2f} s, {peak / 1e9:.2f} GB")
            results.append((seconds, peak, found))
    (seconds, peak, found), (peer_seconds, peer_peak, expected) = results
    print(f"ours / whole: time {seconds / peer_seconds:.2f}, memory {peak / peer_peak:.2f}")
    return int(not np.array_equal(found, expected) or peak >= MEMORY_LIMIT)


if __name__ == "__main__":
    sys.exit(main())
