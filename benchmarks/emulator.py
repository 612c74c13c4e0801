"""The default emulator of primordial black holes against their exact density.

It is trained first, unless the folder has it. Then come its KL divergence, its rate's error,
and the shift of the posterior medians on the 42 events of workflow/examples/pbh.toml.

    python benchmarks/emulator.py --output emulator-checks [--fit without_spins]
"""

import argparse
import sys
import time
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import tomli_w
from scipy.special import ndtri

from vamana_core.emulator.channel import EmulatedChannel
from vamana_core.emulator.primordial import exact_rates, simulate_block
from vamana_core.emulator.space import redshift_nodes
from vamana_core.emulator.trained import Emulator
from vamana_core.models.channel import Binaries, Factor
from vamana_core.models.parametric import Parametric
from vamana_core.pbh.channel import Primordial
from vamana_core.pbh.mergers import PRIORS, rate_growth
from vamana_core.points import Array
from vamana_core.sampling.target import Target, Walker
from vamana_workflow import emulate, format_table, open_results, read_emulator, run_study
from vamana_workflow.kernel_cache import cache_kernels, load_kernels
from vamana_workflow.results import Results
from vamana_workflow.stored_chains import stored_chains

EXAMPLE = Path(__file__).resolve().parents[1] / "workflow" / "examples" / "pbh.toml"
LOW, HIGH = np.array(list(PRIORS.values())).T
VARIANTS = {"with_spins": True, "without_spins": False}
RATE_TARGET, SHIFT_TARGET, DRAWS = 1e-3, 0.5, 500


def logarithm(factor: Factor, values: dict[str, float], size: int) -> Array:
    factor(values, out := np.zeros(size, np.float32))
    return np.log(2) * out.astype(float)


def divergences(emulator: Emulator, parameters: Array, rng: np.random.Generator) -> None:
    """The mean of ln(exact/emulated) over fresh simulated mergers, at each row of parameters."""
    space, size = emulator.space, 4000
    exact = Primordial(PRIORS, chi_eff_width=space.chi_eff_width)
    emulated = EmulatedChannel(PRIORS, emulator, uses_chi_eff=True, predicts_rate=True)
    log_total = np.log(space.redshift_measure @ rate_growth(redshift_nodes(space.max_redshift)[0]))
    rows, dropped = [], 0
    for row in parameters:
        values = dict(zip(PRIORS, row.tolist(), strict=True))
        mergers = simulate_block(row[None], size, rng.bit_generator.seed_seq.spawn(1)[0])["mergers"]
        mergers = mergers.astype(float)
        mergers[3] += space.chi_eff_width * rng.standard_normal(size)
        at = Binaries(mergers[0], mergers[1], mergers[3], mergers[3], mergers[2])
        true, learnt = (
            np.array(
                [logarithm(f(at), values, size) for f in (each.masses, each.spin, each.growth)]
            )
            for each in (exact, emulated)
        )
        # The simulator's cells reach a little beyond the exact density's edges.
        kept = (abs(mergers[3]) < 0.99) & (true[0] > learnt[0] - 20)
        dropped += (~kept).sum()
        whole = true.sum(0) - log_total - emulator.log_density(row, mergers)
        masses, spin, growth = (true - learnt)[:, kept]
        rows.append([whole[kept].mean(), masses.mean(), spin.mean(), abs(growth).mean()])
    titles = "KL, all four", "KL, m1 and q at z = 0", "KL, χ_eff given the rest", "|Δ ln R(z)/R(0)|"
    for title, column in zip(titles, np.transpose(rows), strict=True):
        error = column.std(ddof=1) / np.sqrt(len(column))
        print(
            f"  {title:25} mean {column.mean():.4f} ± {error:.4f}, "
            f"median {np.median(column):.4f}, worst {column.max():.4f}"
        )
    print(f"  {dropped} of {size * len(parameters):,} mergers lay beyond the exact density's edges")


def rate_errors(emulator: Emulator, parameters: Array) -> Array:
    errors = abs(emulator.rate(parameters) / exact_rates(parameters)["rate"] - 1)
    print(
        f"  rate error, {len(errors):,} draws   median {np.median(errors):.3%}, worst "
        f"{errors.max():.3%}; {np.mean(errors < RATE_TARGET):.1%} are within {RATE_TARGET:.1%}"
    )
    return errors


def fit(folder: Path, name: str, model: dict[str, str], labels: list[str], ess: int) -> Results:
    study = tomllib.loads(EXAMPLE.read_text())
    study["catalog"]["events"] = [str(EXAMPLE.parent / each) for each in study["catalog"]["events"]]
    study["models"] = {label: model | {"chi_eff": VARIANTS[label]} for label in labels}
    study["sampler"] = {"evidence": False, "target_ess": ess}
    (folder / f"{name}.toml").write_text(tomli_w.dumps(study))
    start = time.process_time()
    table = run_study(folder / f"{name}.toml", folder / f"{name}.zarr", serial=True, progress=True)
    print(f"\nThe {name} fits, in {time.process_time() - start:.0f} CPU s\n{format_table(table)}")
    return open_results(folder / f"{name}.zarr")


def draws_of(results: Results, label: str) -> Array:
    posterior = stored_chains(results.store, results.row(label)["group"]).posterior
    return np.column_stack([posterior[name].values.ravel() for name in PRIORS])


def reweight(
    emulator: Emulator, results: Results, label: str, draws: Array, rng: np.random.Generator
) -> bool:
    """Weigh exact draws by the emulator's likelihood, with its variance limit, over their own."""
    spins = VARIANTS[label]
    exact = Primordial(PRIORS, chi_eff_width=emulator.space.chi_eff_width if spins else None)
    model = Parametric("pbh", (("population", exact),), results.fit(label).reference)
    emulated = EmulatedChannel(PRIORS, emulator, uses_chi_eff=spins, predicts_rate=True)
    positions = np.c_[np.ones(len(draws)), ndtri((draws - LOW) / (HIGH - LOW))][:, None]
    found = []
    for each in (model, replace(model, channels=(("population", emulated),))):
        walker = Walker(Target(results.dataset, each))
        walker.evaluate(positions[0])
        start = time.process_time()
        found.append([walker.evaluate(position) for position in positions])
        milliseconds = 1e3 * (time.process_time() - start) / len(draws)
        print(f"  {type(each.channels[0][1]).__name__}: {milliseconds:.1f} CPU ms an evaluation")
    true, learnt = (np.array([row["log_likelihood_total"] for row in rows]) for rows in found)
    passes = np.array([row["likelihood_variance"] <= 1 for row in found[1]])
    weight = np.exp(learnt - true - (learnt - true).max()) * passes
    print(
        f"  Δ ln L {np.mean(learnt - true):+.2f} with a spread of {np.std(learnt - true):.2f}; "
        f"{passes.mean():.0%} pass its variance limit; "
        f"effective size {weight.sum() ** 2 / (weight @ weight):.0f} of {len(draws)}"
    )

    def shifts(rows: Array) -> Array:
        def median(weights: Array) -> Array:
            return np.quantile(draws[rows], 0.5, 0, weights=weights, method="inverted_cdf")

        return (median(weight[rows]) - median(np.ones(len(rows)))) / draws.std(0)

    shift = shifts(np.arange(len(draws)))
    error = np.std([shifts(rng.integers(len(draws), size=len(draws))) for _ in range(200)], 0)
    for name, column, by, spread in zip(PRIORS, draws.T, shift, error, strict=True):
        print(
            f"  {name:16} exact {np.median(column):7.3f}, standard deviation {column.std():.3f}; "
            f"moved by {by:+.2f} ± {spread:.2f} of that"
        )
    return bool((abs(shift) < SHIFT_TARGET).all())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, required=True, help="a folder; reruns resume")
    parser.add_argument("--fit", nargs="+", choices=VARIANTS, help="also sample with the emulator")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    folder = options.output.resolve()
    print(emulate(folder / "emulator", serial=True, progress=True))
    emulator, _ = read_emulator(folder / "emulator")
    cache_kernels()
    load_kernels()

    print("\nOver the prior")
    divergences(emulator, rng.uniform(LOW, HIGH, (200, 4)), rng)
    passed = [np.median(rate_errors(emulator, rng.uniform(LOW, HIGH, (10_000, 4)))) < RATE_TARGET]
    exact = fit(folder, "exact", {"kind": "pbh"}, list(VARIANTS), 1000)
    for label in VARIANTS:
        print(f"\nOver the posterior {label.replace('_', ' ')}")
        draws = draws_of(exact, label)
        draws = draws[np.linspace(0, len(draws) - 1, DRAWS).astype(int)]
        divergences(emulator, draws[::10], rng)
        passed.append(np.median(rate_errors(emulator, draws)) < RATE_TARGET)
        passed.append(reweight(emulator, exact, label, draws, rng))
    if options.fit:
        emulated = fit(
            folder, "emulated", {"kind": "emulator", "emulator": "emulator"}, options.fit, 200
        )
        for label in options.fit:
            true, learnt = draws_of(exact, label), draws_of(emulated, label)
            shift = (np.median(learnt, 0) - np.median(true, 0)) / true.std(0)
            error = 1.25 * np.sqrt(sum(1 / each.row(label)["ess"] for each in (exact, emulated)))
            print(f"  {label}: medians moved by {shift.round(2)} ± {error:.2f} standard deviations")
            passed.append((abs(shift) < SHIFT_TARGET).all())
    print("\nAll targets are met." if all(passed) else "\nA target is missed.")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
