"""The primordial-black-hole model on 42 events of GWTC-2, and on simulated catalogues.

    python benchmarks/pbh.py fit --output pbh-checks   # the example: f, evidences, the mixed fit
    python benchmarks/pbh.py likelihood                # its maxima at fixed cut-offs
    python benchmarks/pbh.py cutoff                    # how the cut-off's posterior moves
    python benchmarks/pbh.py calibration
    python benchmarks/pbh.py time

The real events are those of workflow/examples/pbh.toml.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import tomli_w
from pbh_calibration import calibration
from scipy import optimize, stats

from vamana_core.dataset import Dataset
from vamana_core.models.parametric import Parametric
from vamana_core.pbh.channel import Primordial
from vamana_core.pbh.mergers import PRIORS
from vamana_core.points import Array, Points
from vamana_workflow import format_table, open_results, run_study
from vamana_workflow.configuration import SamplerSettings, load_study
from vamana_workflow.executors import open_executor
from vamana_workflow.fits import Fit, dataset_hash
from vamana_workflow.graph.fitting import run_fits, survey_fits
from vamana_workflow.graph.planning import Plan, plan_study
from vamana_workflow.inputs import read_inputs
from vamana_workflow.jobs import run_job
from vamana_workflow.kernel_cache import cache_kernels
from vamana_workflow.progress import Progress

EXAMPLE = Path(__file__).resolve().parents[1] / "workflow" / "examples" / "pbh.toml"
SPINNING = "S190517h"  # GW190517, the event of highest χ_eff
LEVELS = (0.05, 0.5, 0.95)
# Mc, σ, f and Δln L without and with χ_eff, from a separate implementation of the same equations.
KNOWN_MAXIMA = {
    17: (16.4, 0.44, 2.7e-3, -4.1, 0),
    23: (21.0, 0.62, 3.3e-3, -1.6, -7),
    30: (24.9, 0.75, 3.9e-3, 0, -8),
}
IMPORTANCE_DRAWS = 4096


def write_study(folder: Path, models: list[str] | None) -> Path:
    study = tomllib.loads(EXAMPLE.read_text())
    study["catalog"]["events"] = [str(EXAMPLE.parent / each) for each in study["catalog"]["events"]]
    study["models"] = {label: study["models"][label] for label in models or study["models"]}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pbh.toml").write_text(tomli_w.dumps(study))
    return folder / "pbh.toml"


def interval(values: Array, form: str = ".3g") -> str:
    low, median, high = np.quantile(values, LEVELS)
    return f"{median:{form}} ({low:{form}} to {high:{form}})"


def fit(options: argparse.Namespace) -> bool:
    """Run the example. The paper's f of 3e-3 must lie within each lone PBH fit's 90% interval."""
    study, store = write_study(options.output, options.models), options.output / "pbh.zarr"
    print(format_table(run_study(study, store, progress=True, **placement(options))))
    results, passed = open_results(store), True
    for row in (row for row in results.rows if row["kind"] == "pbh"):
        posterior = results.posterior(row).parts[0][0].posterior
        fraction = 10 ** posterior["log10_fraction"].values
        print(f"\n{row['model']}: median and 90% interval\n  {'f':26}{interval(fraction, '.2e')}")
        for name in (name for name in (*PRIORS, "primordial_share") if name in posterior):
            print(f"  {name:26}{interval(posterior[name].values)}")
        if "primordial_share" not in posterior:
            low, high = np.quantile(fraction, LEVELS[::2])
            passed &= row["converged"] and low < 3e-3 < high
    return passed


def placement(options: argparse.Namespace) -> dict:
    return {"serial": True} if options.workers == 1 else {"workers": options.workers}


def read_plan() -> Plan:
    study = load_study(EXAMPLE)
    with open_executor(serial=True) as executor:
        return run_job(plan_study(study, read_inputs(study), None, Progress()), executor)


def model_of(plan: Plan, width: float | None) -> Parametric:
    channel = Primordial.with_ranges({}, chi_eff_width=width)
    return Parametric("pbh", (("population", channel),), plan.reference)


class PlainLikelihood:
    """The Poisson likelihood in numpy, with no variance limit and none of the sampler's code."""

    def __init__(self, dataset: Dataset, model: Parametric) -> None:
        groups = [points for _, points in dataset.groups()]
        points, self.sizes = Points.concatenate(groups), np.array([len(each) for each in groups])
        self.density, self.weight = model.prepare(points), points.weight

    def parts(self, numbers: Array) -> tuple[Array, Array]:
        """Each group's term of ln L, and its effective number of points. Injections come last."""
        values = dict(zip(PRIORS, numbers, strict=True))
        self.density(values, logarithm := np.empty(len(self.weight), np.float32))
        terms = np.exp2(np.maximum(logarithm, -400), dtype=float) * self.weight
        sums, squares = (
            np.add.reduceat(each, np.cumsum(self.sizes) - self.sizes) for each in (terms, terms**2)
        )
        return np.r_[np.log(sums[:-1]), -sums[-1]], sums**2 / squares

    def maximum(self, cutoff: float) -> tuple[Array, float]:
        """The best parameters at a fixed cut-off, and their ln L."""
        best = optimize.minimize(
            lambda x: -self.parts([np.exp(x[0]), *x[1:], cutoff])[0].sum(),
            [np.log(0.9 * cutoff), 0.5, -2.5],
            method="SLSQP",
            bounds=[np.log(PRIORS["mass_scale"]), PRIORS["mass_width"], PRIORS["log10_fraction"]],
            options={"eps": 1e-3, "ftol": 1e-3},  # the density is good to float32
        )
        return np.array([np.exp(best.x[0]), *best.x[1:], cutoff]), -best.fun


def likelihood(options: argparse.Namespace) -> bool:
    """Mc, σ and f at the maxima must be within 10% of the known ones."""
    plan, passed = read_plan(), True
    for column, width in enumerate((None, 0.05, 0.1)):
        plain = PlainLikelihood(plan.dataset, model_of(plan, width))
        maxima = {cutoff: plain.maximum(cutoff) for cutoff in (13, 15, 17, 20, 23, 30)}
        top = max(maxima[cutoff][1] for cutoff in KNOWN_MAXIMA)
        print(f"\n{f'h = {width}' if width else 'Without χ_eff'}")
        print("z_c     Mc      σ         f  Δln L  fewest effective samples   known")
        for cutoff, (best, value) in maxima.items():
            found, effective = (*best[:2], 10 ** best[2]), plain.parts(best)[1][:-1]
            worst = f"{effective.min():7.1f} {plan.dataset.events[effective.argmin()].name:17}"
            known = KNOWN_MAXIMA.get(cutoff, ())
            shown = (*known[:3], *known[3 + column : 4 + column]) or ""
            print("{:3} {:6.2f} {:6.3f} {:9.2e}".format(cutoff, *found), end="")
            print(f" {value - top:6.1f} {worst} {shown}", flush=True)
            passed &= not known or np.allclose(found, known[:3], rtol=0.1, atol=0)
    return passed


def importance_draws(plan: Plan) -> tuple[Array, Array]:
    """Parameters, even in the cut-off and about the masses' ridge, and ln(prior/their density)."""
    plain, cutoffs = PlainLikelihood(plan.dataset, model_of(plan, None)), (10, 13, 17, 23, 30)
    ridge = np.array([plain.maximum(cutoff)[0] for cutoff in cutoffs])
    uniform = stats.qmc.Sobol(4, seed=1).random(IMPORTANCE_DRAWS)
    cutoff, offsets = 10 + 20 * uniform[:, 3], stats.t.ppf(uniform[:, :3], 5)
    centre = np.transpose([np.interp(cutoff, cutoffs, column) for column in ridge.T[:3]])
    scale = np.c_[0.16 * centre[:, 0] * centre[:, 1], 0.13 * centre[:, 1], 0.07 + 0 * cutoff]
    draws = np.c_[centre + scale * offsets, cutoff]
    low, high = np.transpose(list(PRIORS.values()))
    inside = ((low < draws) & (draws < high)).all(1)
    return draws[inside], (np.log(scale) - stats.t.logpdf(offsets, 5)).sum(1)[inside]


def cutoff(options: argparse.Namespace) -> bool:
    """Chains for each choice, against importance sampling, which cannot miss a mode in z_c."""
    plan, fits, expected = read_plan(), {}, {}
    draws, log_prior = importance_draws(plan)
    is_spinning = np.array([event.name == SPINNING for event in plan.dataset.events])
    others = tuple(event for event in plan.dataset.events if event.name != SPINNING)
    datasets = {"in": plan.dataset, "out": replace(plan.dataset, events=others)}
    for width in (0.05, 0.1):
        model = model_of(plan, width)
        plain = PlainLikelihood(plan.dataset, model)
        terms, effective = np.moveaxis([plain.parts(numbers) for numbers in draws], 1, 0)
        for limit, (case, dataset) in product((1, 4), datasets.items()):
            used = np.r_[~is_spinning | (case == "in"), False]
            variance = (1 / effective - 1 / plain.sizes) @ used + used.sum() ** 2 / effective[:, -1]
            log_weight = terms @ used + terms[:, -1] + log_prior
            weight = np.exp(log_weight - log_weight.max()) * (variance <= limit)
            settings = SamplerSettings(target_ess=400, evidence=False, max_variance=limit)
            label = f"{width:<5} {limit:5} {case:>8}"
            fits[label] = Fit(label, dataset, dataset_hash(dataset), model, settings, 1)
            expected[label] = weight / weight.sum()

    heading = "h     limit GW190517  z_c: median (90%)    P(z_c > 20)"
    print(f"By importance sampling\n{heading}      ESS")
    late, shares = draws[:, 3] > 20, {}
    for label, weight in expected.items():
        low, median, high = np.quantile(draws[:, 3], LEVELS, weights=weight, method="inverted_cdf")
        known = weight @ late
        shares[label] = known, np.sqrt(weight**2 @ (late - known) ** 2)
        print(f"{label}  {median:.1f} ({low:.1f} to {high:.1f})", end="")
        print("  {:.4f} ± {:.4f} {:6.0f}".format(*shares[label], 1 / (weight @ weight)), flush=True)
    if options.no_chains:
        return True
    print(f"\nBy the sampler\n{heading}  ESS  R-hat")
    passed = True
    with open_executor(**placement(options)) as executor:
        for label, each in fits.items():
            surveys = run_job(survey_fits([each], None, Progress()), executor)
            finished = run_job(run_fits(surveys, None, Progress()), executor)[each]
            row, values = finished.row, finished.groups["posterior"]["cutoff_redshift"].values
            share, (known, error) = np.mean(values > 20), shares[label]
            marks = " variance-limited" * row["variance_limited"]
            print(f"{label}  {interval(values, '.1f')} {share:12.3f} {row['ess']:4.0f}", end="")
            print(f" {row['r_hat']:6.3f}{marks}", flush=True)
            spread = np.sqrt(error**2 + share * (1 - share) / row["ess"])
            passed &= row["chains_agree"] and abs(share - known) <= 4 * spread + 1 / row["ess"]
    return passed


def timing(options: argparse.Namespace) -> bool:
    """`vamana run` of the default fit, with its evidence and report: compiling first, then not."""
    with tempfile.TemporaryDirectory() as scratch:
        study = write_study(Path(scratch), ["pbh"])
        command = [sys.executable, "-m", "vamana_workflow", "run", study, "--workers", "2", "-o"]
        environment = os.environ | {"NUMBA_CACHE_DIR": scratch}
        for store in ("first", "second"):
            start = time.perf_counter()
            subprocess.run([*command, f"{store}.zarr"], cwd=scratch, env=environment, check=True)
            seconds = time.perf_counter() - start
            print(f"{store} run: {seconds:.0f} s (target 300)", flush=True)
    return seconds < 300


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    checks = {"fit": fit, "likelihood": likelihood, "cutoff": cutoff, "time": timing}
    checks["calibration"] = lambda options: calibration(options.catalogues, placement(options))
    parsers = {
        name: commands.add_parser(name, help=check.__doc__) for name, check in checks.items()
    }
    for name, check in checks.items():
        parsers[name].set_defaults(check=check)
    for name in ("fit", "cutoff", "calibration"):
        parsers[name].add_argument("--workers", type=int, help="1 runs in this process")
    parsers["fit"].add_argument("--output", type=Path, required=True, help="a run resumes in it")
    parsers["fit"].add_argument("--models", nargs="+", help="of the example; by default all")
    parsers["cutoff"].add_argument("--no-chains", action="store_true")
    parsers["calibration"].add_argument("--catalogues", type=int, default=50)
    options = parser.parse_args()
    cache_kernels()
    passed = options.check(options)
    print(f"\n{'Passed' if passed else 'FAILED'}; {time.process_time():.0f} CPU s in this process")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
