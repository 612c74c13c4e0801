"""Every built-in model and a user's on GWTC-3, in one table and against published results.

On O1+O2 it also fits Power Law + Peak as a user's class, whose ln Z must be the built-in's.

    python benchmarks/models.py --output gwtc3-models --published GWTC3_PLPP.h5
"""

import argparse
import shutil
import sys
import tomllib
from pathlib import Path

import h5py
import numpy as np
import tomli_w

from vamana_workflow import format_table, open_results, run_study
from vamana_workflow.posterior import Posterior
from vamana_workflow.results import Results

EXAMPLES = Path(__file__).resolve().parents[1] / "workflow" / "examples"
AUTHORS_RATE = 17.3, 10.3, 26.9  # the component-mass mixture's mean and 90% interval
# The published curves: their grid, their name, and the range in which the data constrain them.
CURVES = {
    "mass_1_source": ("ms", "Rm", 6, 75),
    "mass_ratio": ("qs", "Rq", 0.3, 1),
    "redshift": ("zs", "Rz", 0, 1),
}
BUDGET = {"target_ess": 200, "max_updates": 1000}  # enough for ln Z, which needs no chain
COPY = """
import numpy as np
from scipy.special import expit, ndtr

class PowerLawPeak:
    priors = dict(alpha=(-4, 12), beta=(-2, 7), min_mass=(2, 10), max_mass=(30, 100),
                  peak_share=(0, 1), peak_mean=(20, 50), peak_std=(1, 10), taper_width=(0, 10))
    mass_range = (2, 100)

    def masses(self, mass_1_source, mass_2_source, alpha, beta, min_mass, max_mass, peak_share,
               peak_mean, peak_std, taper_width):
        def taper(mass):
            x = np.clip((mass - min_mass) / taper_width, 1e-3, 1 - 1e-3)
            return expit(1 / (1 - x) - 1 / x)

        def primary(mass):
            law = (1 - alpha) / (max_mass ** (1 - alpha) - min_mass ** (1 - alpha))
            peak = ndtr((100 - peak_mean) / peak_std) - ndtr((min_mass - peak_mean) / peak_std)
            normal = np.exp(-0.5 * ((mass - peak_mean) / peak_std) ** 2) / (2.5066283 * peak_std)
            power = (mass <= max_mass) * law * mass**-alpha
            return ((1 - peak_share) * power + peak_share * normal / peak) * taper(mass)

        edges = min_mass + (100 - min_mass) * np.linspace(0, 1, 1501) ** 3
        middle, width = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        below = np.cumsum(np.r_[1e-200, middle**beta * taper(middle) * width])
        secondary = mass_1_source * mass_2_source**beta * taper(mass_2_source)
        area = (primary(middle) @ width) * np.interp(mass_1_source, edges, below)
        return primary(mass_1_source) * secondary / area
"""


def run(example: str, folder: Path, workers: int | None, **changes: dict) -> Results:
    study = tomllib.loads((EXAMPLES / f"{example}.toml").read_text()) | changes
    study["catalog"] |= {"events": str(EXAMPLES / study["catalog"]["events"]), "max_samples": 5000}
    study["selection"]["injections"] = str(EXAMPLES / study["selection"]["injections"])
    shutil.copy(EXAMPLES / "broken.py", folder)
    (folder / "own_peak.py").write_text(COPY)
    path, store = folder / f"{example}.toml", folder / f"{example}.zarr"
    path.write_text(tomli_w.dumps(study))
    print(format_table(run_study(path, store, workers=workers, progress=True)), flush=True)
    return open_results(store)


def copy_agrees(folder: Path, workers: int | None) -> bool:
    models = {"peak": {"kind": "power_law_peak"}, "copy": {"kind": "own_peak:PowerLawPeak"}}
    table = run("o1o2-paper", folder, workers, models=models, sampler=BUDGET).table
    gap, error = (
        np.diff(table["log_evidence"]).item(),
        np.hypot(*table["log_evidence_error"].values),
    )
    print(f"As a user's class, ln Z differs by {gap:.2f} ± {error:.2f}")
    return bool(abs(gap) < 3 * error and table["evidence_reliable"].all())


def agrees_with_published(fit: Posterior, path: Path) -> bool:
    """Whether our median lies within the published 90% band, wherever the data constrain it."""
    passed = True
    for quantity, (axis, name, low, high) in CURVES.items():
        with h5py.File(path) as file:
            grid, band = (
                file[axis][:],
                np.array([file[f"{name}_{s}"][:] for s in ("5", "med", "95")]),
            )
        inside = (low <= grid) & (grid <= high)
        grid, band = grid[inside], band[:, inside] / (grid[inside] if axis == "ms" else 1)
        curve = (
            fit.rate_evolution(grid=grid) if axis == "zs" else fit.distribution(quantity, grid=grid)
        )
        ours = curve["rate_band"].sel(quantile=[0.05, 0.5, 0.95]).values
        within = np.mean((band[0] <= ours[1]) & (ours[1] <= band[2]))
        ratio, widths = ours[1] / band[1], (ours[2] - ours[0]) / (band[2] - band[0])
        print(
            f"  {quantity} from {low} to {high}: our median is in the band on {within:.0%}, at "
            f"{ratio.min():.2f} to {ratio.max():.2f} times theirs; "
            f"widths {np.nanmedian(widths):.2f}×"
        )
        passed &= within == 1
    return bool(passed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, required=True, help="a folder; a run resumes in it")
    parser.add_argument(
        "--published", type=Path, default=EXAMPLES / "data/lvk-population/GWTC3_PLPP.h5"
    )
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    results = run("gwtc3-models", options.output, options.workers)
    peak = results.row("peak")
    rates = (
        f"{peak[f'rate_z02_{q}']:.1f} ± {peak[f'rate_z02_{q}_error']:.1f}"
        for q in ("median", "05", "95")
    )
    print("Power Law + Peak at z = 0.2: {} ({} to {}), against 28.4 (19.5 to 41.8)".format(*rates))
    passed = agrees_with_published(results.fit("peak"), options.published)
    rate, row = results.fit("masses").rate()["rate"], results.row("masses")
    print(
        f"Component masses: mean rate {rate.mean():.1f} ± {rate.std() / row['ess'] ** 0.5:.1f} "
        f"({row['rate_05']:.1f} to {row['rate_95']:.1f}), against {AUTHORS_RATE}"
    )
    passed &= abs(rate.mean() - AUTHORS_RATE[0]) < rate.std() / 2
    passed &= copy_agrees(options.output, options.workers)
    return int(not (passed and results.table["converged"].all()))


if __name__ == "__main__":
    sys.exit(main())
