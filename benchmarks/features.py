"""Are known peaks found and scored as published, and is a chance bump left alone?

    python benchmarks/features.py [GWTC3_STORE] [--nulls 19] [--workers N] [--work FOLDER]

The toys are those of arXiv:2006.15047: 1,000 exact observations, fitted with 9 components. The
store is that of a finished GWTC-3 study. Give --work a folder to resume.
"""

import argparse
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from vamana_core.distributions import power_law_pdf
from vamana_core.populations import TOYS
from vamana_workflow.feature_tables import format_cells, peak_cells
from vamana_workflow.placement import Placement
from vamana_workflow.results import open_results
from vamana_workflow.running import run_study
from vamana_workflow.significance import peak_significance
from vamana_workflow.simulating import simulate

# The windows of toy Ib's peaks, the paper's scores, and its power law.
WINDOWS, PUBLISHED, POWER_LAW = [(16.0, 24.0), (24.0, 36.0)], [98, 43], (6.0, 46.0, 2.0)
GWTC3_PEAKS = [8, 14, 27]
SAMPLER = {"chains": 2, "target_ess": 100, "evidence": False}


def fit_toy(name: str, work: Path, where: Placement) -> Path:
    study = work / name / "study.toml"
    if not study.exists():
        simulate(name, study.parent, serial=True)
        study.write_text(tomli_w.dumps(tomllib.loads(study.read_text()) | {"sampler": SAMPLER}))
    run_study(study, work / f"{name}.zarr", **where)
    return work / f"{name}.zarr"


def check_toy_ib(work: Path, where: Placement) -> bool:
    fit = open_results(fit_toy("toy_ib", work, where)).fit()
    peaks = fit.peaks(windows=WINDOWS, power_law=POWER_LAW)
    mass = pd.read_csv(work / "toy_ib" / "truth.csv")["chirp_mass_source"].to_numpy()
    gain = np.log(TOYS["toy_ib"].chirp_mass_pdf(mass) / power_law_pdf(mass, 2.0, 6.0, 46.0))
    passed = not fit.marks
    for (low, high), score, paper in zip(
        WINDOWS, peaks["score_parametric"], PUBLISHED, strict=True
    ):
        within = gain * (low <= mass) * (mass <= high)
        # A fit follows the catalogue's own excess, which doubles the true density's scatter.
        error = 2 * within.std() * np.sqrt(len(mass))
        print(
            f"toy Ib, {low:g} to {high:g}: {float(score):.1f} against the paper's {paper}; the "
            f"true density gives {within.sum():.1f}, and catalogues scatter by {error:.0f}"
        )
        passed &= bool(abs(score - paper) < 3 * error)
    searched = fit.peaks()
    print(format_cells(peak_cells(searched), searched, "peak", "text"), end="\n\n")
    return passed and bool(18 < searched["position_median"][searched["score"].argmax("peak")] < 22)


def check_toy_ia(work: Path, nulls: int, where: Placement) -> bool:
    peaks = peak_significance(fit_toy("toy_ia", work, where), catalogues=nulls, **where)
    print(format_cells(peak_cells(peaks), peaks, "peak", "text"), end="\n\n")
    return not peaks.attrs["marks"] and bool((peaks["louder"] > 0).all())


def check_gwtc3(store: Path) -> bool:
    peaks = open_results(store).fit().peaks()
    print(format_cells(peak_cells(peaks), peaks, "peak", "text"), end="\n\n")
    clear = (peaks["probability"] > 0.9) & (peaks["position_95"] < 1.5 * peaks["position_05"])
    return all(
        (clear & (peaks["position_05"] < mass) & (mass < peaks["position_95"])).any()
        for mass in GWTC3_PEAKS
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, nargs="?")
    parser.add_argument("--nulls", type=int, default=19)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    where: Placement = {"workers": options.workers, "serial": options.workers is None}
    checks = {"GWTC-3 peaks": check_gwtc3(options.store)} if options.store else {}
    with tempfile.TemporaryDirectory() as scratch:
        work = options.work or Path(scratch)
        checks["toy Ib scores"] = check_toy_ib(work, where)
        checks["toy Ia has no significant peak"] = check_toy_ia(work, options.nulls, where)
    for name, passed in checks.items():
        print(f"{name}: {'pass' if passed else 'FAIL'}")
    print(f"{time.process_time() / 60:.1f} CPU minutes in this process")
    return int(not all(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
