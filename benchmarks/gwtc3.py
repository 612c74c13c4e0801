"""GWTC-3 with N = 11 at variance limits 4 and 1, against an independent implementation's figures.

The chains run first and alone, which gives their ESS per CPU second; then the evidence is added.

    python benchmarks/gwtc3.py --output gwtc3-checks
"""

import argparse
import sys
import time
import tomllib
from pathlib import Path

import numpy as np
import tomli_w
import xarray as xr
from scipy.signal import find_peaks

from vamana_workflow import format_table, run_study
from vamana_workflow.kernel_cache import load_kernels

EXAMPLE = Path(__file__).resolve().parents[1] / "workflow" / "examples" / "gwtc3-extracts.toml"
KNOWN_RATES = {
    4: {"rate_median": 18.1, "rate_05": 12.0, "rate_95": 27.3, "rate_z02_median": 26.4},
    1: {"rate_median": 16.7, "rate_05": 11.3, "rate_95": 24.8},
}
KNOWN_PEAKS = {4: (8.3, 13.9, 26.5), 1: ()}


def write_study(folder: Path, limit: int, *, evidence: bool) -> Path:
    study = tomllib.loads(EXAMPLE.read_text())
    study["catalog"]["events"] = str(EXAMPLE.parent / study["catalog"]["events"])
    study["selection"]["injections"] = str(EXAMPLE.parent / study["selection"]["injections"])
    study["sampler"] |= {"max_variance": limit, "evidence": evidence}
    (folder / f"limit-{limit}.toml").write_text(tomli_w.dumps(study))
    return folder / f"limit-{limit}.toml"


def agrees(name: str, found: float, error: float, known: float, tolerance: float) -> bool:
    print(f"  {name:16} {found:6.2f} ± {error:.2f}, against {known} ({found / known - 1:+.1%})")
    return abs(found / known - 1) <= tolerance


def check_chains(folder: Path, limit: int) -> bool:
    store, start = folder / f"limit-{limit}.zarr", time.process_time()
    is_new = not store.exists()
    row = run_study(write_study(folder, limit, evidence=False), store, serial=True).isel(fit=0)
    seconds = time.process_time() - start
    speed = f" in {seconds:.0f} CPU s: {row.ess / seconds:.1f} a second" if is_new else ""
    print(f"max_variance {limit}: ESS {row.ess:.0f}{speed}")
    passed = [bool(row.converged)]
    for name, known in KNOWN_RATES[limit].items():
        tolerance = 0.05 if name.endswith("median") else 0.1
        passed.append(agrees(name, float(row[name]), float(row[f"{name}_error"]), known, tolerance))
    summaries = xr.open_zarr(store / row.group.item() / "summaries", consolidated=False)
    median = summaries["chirp_mass_source_density"].sel(quantile=0.5)
    grid = median["chirp_mass_source"].values
    maxima = grid[find_peaks(median.values)[0]]
    print(f"  maxima of the median density: {maxima.round(1).tolist()}")
    for known in KNOWN_PEAKS[limit]:
        nearest = maxima[np.argmin(abs(maxima - known))]
        passed.append(agrees("maximum", nearest, nearest * (grid[1] / grid[0] - 1), known, 0.05))
    sys.stdout.flush()
    return all(passed)


def check_evidence(folder: Path, limit: int, workers: int | None) -> bool:
    study, store = write_study(folder, limit, evidence=True), folder / f"limit-{limit}.zarr"
    table = run_study(study, store, workers=workers, progress=True)
    row = table.isel(fit=0)
    print(format_table(table))
    print(f"P_pass {row.variance_share:.4f} ± {row.variance_share_error:.4f}", flush=True)
    return bool(row.converged and row.log_evidence_error <= 0.2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, required=True, help="a folder; a run resumes in it")
    parser.add_argument("--limits", type=int, nargs="+", choices=KNOWN_RATES, default=[4, 1])
    parser.add_argument("--no-evidence", action="store_true")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    load_kernels()
    passed = [check_chains(options.output, limit) for limit in options.limits]
    if not options.no_evidence:
        passed += [check_evidence(options.output, n, options.workers) for n in options.limits]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
