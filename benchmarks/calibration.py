"""Simulation-based calibration, with selection effects and measurement error.

Each catalogue comes from a population drawn from the prior that then fits it. If the simulation,
the likelihood and the sampler are right, the truth's rank within the posterior is uniform.

    python benchmarks/calibration.py --figure docs/figures/calibration.png
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from vamana_core.cosmology import named_cosmology
from vamana_core.dataset import Dataset, Event, make_dataset
from vamana_core.detection.campaign import Campaign, Epoch, SnrTable, draw_block, tabulate
from vamana_core.detection.noise import lal_noise_curve
from vamana_core.detection.simulation import SIMULATED_PRIOR, simulate_events
from vamana_core.distributions import power_law_mean
from vamana_core.models.chirp_mass_mixture import ChirpMassMixture, Components
from vamana_core.models.mixture_prior import MixturePrior
from vamana_core.points import Array, Points
from vamana_core.reference import Reference
from vamana_core.sampling.constraint import draw_prior
from vamana_core.sampling.target import Target, Walker
from vamana_core.sampling_prior import weigh_samples
from vamana_workflow.configuration import SamplerSettings
from vamana_workflow.executors import open_executor
from vamana_workflow.fits import Fit, dataset_hash
from vamana_workflow.graph.fitting import run_fits, survey_fits
from vamana_workflow.jobs import Executor, Task, run_job
from vamana_workflow.kernel_cache import load_kernels
from vamana_workflow.progress import Progress

N_EVENTS, N_SAMPLES = 20, 1000
PRIOR = MixturePrior(
    n_components=2,
    redshift_evolution="shared",
    chirp_mass_mean=(8.0, 35.0),
    chirp_mass_relative_std=(0.1, 0.25),
    spin_mean=(-0.3, 0.3),
    spin_std=(0.12, 0.35),
    q_slope=(-4.0, 1.0),
    q_min=(0.15, 0.6),
    kappa=(-1.0, 4.0),
)
MODEL = ChirpMassMixture(PRIOR, Reference(8.0, 35.0, 1.0, -1.0, 0.0, 0.3, 0.0))
SAMPLER = SamplerSettings(chains=2, target_ess=300, evidence=False)
QUANTITIES = ("mean chirp mass", "mean q", "mean spin", "spin width", "κ", "ln L", "rate")
THRESHOLD = 0.01 / len(QUANTITIES)
CASES = ("intact", "no selection term", "no sampling prior")
BATCH = 10
RANKED_DRAWS = 300  # where each needs a VT of its own


def population_quantities(positions: Array) -> list[Array]:
    """The first five of the quantities."""
    mixture = Components.of(positions)
    spin = mixture.average(mixture.spin_mean)
    return [
        mixture.average(mixture.chirp_mass_mean),
        mixture.average(power_law_mean(mixture.q_slope, mixture.q_min, 1.0)),
        spin,
        np.sqrt(mixture.average(mixture.spin_std**2 + mixture.spin_mean**2) - spin**2),
        mixture.average(mixture.kappa),
    ]


def observe(campaign: Campaign, table: SnrTable, index: int) -> tuple[Array, list[Event]]:
    """A population from the prior, and its catalogue."""
    seeds = np.random.SeedSequence([1, index]).spawn(2)
    (truth,), _ = draw_prior(MODEL.kernel(), 1, np.random.default_rng(seeds[0]))
    simulated = simulate_events(
        Components.of(truth).draw,
        campaign,
        table,
        n_events=N_EVENTS,
        n_samples=N_SAMPLES,
        seed=seeds[1],
    )
    samples = (weigh_samples(e.samples, SIMULATED_PRIOR, campaign.cosmology) for e in simulated)
    return truth, [Event(str(number), points) for number, points in enumerate(samples)]


def dataset_for(case: str, events: list[Event], injections: Points, campaign: Campaign) -> Dataset:
    if case == "no sampling prior":
        prior = (SIMULATED_PRIOR.density(e.samples, campaign.cosmology) for e in events)
        events = [
            replace(e, samples=e.samples.reweighted(p)) for e, p in zip(events, prior, strict=True)
        ]
    return make_dataset(events, None if case == "no selection term" else injections)


def ranks_of(truth: Array, fit: Fit, groups: dict, volumes: Walker, index: int) -> list[float]:
    """The share of the posterior below the truth, for each quantity."""
    rng = np.random.default_rng([2, index])
    posterior = groups["posterior"]
    positions = np.stack([posterior[name] for name in Components.__annotations__], -1).reshape(
        -1, 2, 8
    )
    draws, true = population_quantities(positions), population_quantities(truth)
    draws.append(groups["sample_stats"]["log_likelihood_total"].values)
    true.append(Walker(Target(fit.dataset, MODEL)).evaluate(truth)["log_likelihood_total"])
    true.append(rng.gamma(N_EVENTS) / volumes.evaluate(truth)["sensitive_volume"])
    if "rate" in posterior:
        draws.append(posterior["rate"].values)
    else:
        some = positions[:: len(positions) // RANKED_DRAWS]
        volume = np.array([volumes.evaluate(position)["sensitive_volume"] for position in some])
        draws.append(rng.gamma(N_EVENTS, size=len(some)) / volume)
    return [float(np.mean(values < value)) for values, value in zip(draws, true, strict=True)]


def joined_blocks(campaign: Campaign, table: SnrTable, stream: int, count: int) -> Points:
    seeds = np.random.SeedSequence([3, stream]).spawn(count)
    return Points.concatenate([draw_block(campaign, table, s) for s in seeds]).reweighted(1 / count)


def calibrate(executor: Executor, counts: dict[str, int]) -> dict[str, Array]:
    """For each case, the ranks over (catalogue, quantity)."""
    noise = dict.fromkeys(("H1", "L1"), lal_noise_curve("aLIGOO3LowT1800545"))
    campaign = Campaign((Epoch(365.25, noise),), named_cosmology("Planck15"), observed_snr=True)
    table = tabulate(campaign)
    injections = joined_blocks(campaign, table, 0, 4)
    # The true rate's VT comes from other and more injections than the fits use.
    volumes = Walker(Target(Dataset((), joined_blocks(campaign, table, 1, 16)), MODEL))
    print(f"{len(injections):,} found injections", flush=True)
    ranks: dict[str, list] = {case: [] for case in counts}
    flags = {case: np.zeros(2, int) for case in counts}

    def batch(indices: range):
        shared = {"campaign": campaign, "table": table}
        catalogues = yield [Task(observe, (campaign, table, i), shared) for i in indices]
        fits = {}
        for index, (truth, events) in zip(indices, catalogues, strict=True):
            for case in (case for case in counts if index < counts[case]):
                dataset = dataset_for(case, events, injections, campaign)
                fits[Fit(case, dataset, dataset_hash(dataset), MODEL, SAMPLER, 1)] = index, truth
        surveys = yield from survey_fits(list(fits), None, Progress())
        finished = yield from run_fits(surveys, None, Progress(), workers=executor.width())
        for fit, (index, truth) in fits.items():
            row = finished[fit].row
            flags[fit.label] += not row["chains_agree"], row["variance_limited"]
            ranks[fit.label].append(ranks_of(truth, fit, finished[fit].groups, volumes, index))

    total = max(counts.values())
    for first in range(0, total, BATCH):
        run_job(batch(range(first, min(first + BATCH, total))), executor)
        print(f"{min(first + BATCH, total)} of {total} catalogues", file=sys.stderr, flush=True)
    for case, (unconverged, limited) in flags.items():
        print(f"{case}: {unconverged} unconverged and {limited} variance-limited fits, all kept")
    return {case: np.array(values) for case, values in ranks.items()}


def draw_ranks(ranks: dict[str, Array], p_values: dict[str, Array], path: Path) -> None:
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    axes = figure.subplots(len(ranks), len(QUANTITIES), sharex=True, sharey="row")
    for row, (case, values) in zip(axes, ranks.items(), strict=True):
        band = stats.binom.interval(0.99, len(values), 0.1)
        row[0].set_ylabel(f"{case}\n({len(values)} catalogues)")
        for panel, column, p in zip(row, values.T, p_values[case], strict=True):
            panel.axhspan(*band, color="0.88")
            panel.hist(column, 10, range=(0, 1), color="C0" if p > THRESHOLD else "C3", alpha=0.8)
            panel.text(0.5, 0.88, f"p = {p:.2g}", ha="center", transform=panel.transAxes)
        row[0].set_ylim(0, 1.2 * row[0].get_ylim()[1])
    for panel, name in zip(axes[0], QUANTITIES, strict=True):
        panel.set_title(name, fontsize="medium")
    figure.supxlabel("Rank of the truth within the posterior", fontsize="medium")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--catalogues", type=int, default=200)
    parser.add_argument("--broken", type=int, default=50, help="catalogues for each broken case")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--figure", type=Path)
    options = parser.parse_args()
    counts = dict(zip(CASES, (options.catalogues, options.broken, options.broken), strict=True))
    load_kernels()
    with open_executor(workers=options.workers) as executor:
        ranks = calibrate(executor, counts)
    p_values = {case: stats.kstest(ranks[case], "uniform", axis=0).pvalue for case in CASES}
    print(f"\nKolmogorov-Smirnov p-values; the smallest must exceed {THRESHOLD:.4f} if intact")
    print(f"{'':18}", *(f"{case:>18}" for case in CASES))
    for column, name in enumerate(QUANTITIES):
        print(f"{name:18}", *(f"{p_values[case][column]:18.2g}" for case in CASES))
    if options.figure:
        draw_ranks(ranks, p_values, options.figure)
    return int([p_values[case].min() > THRESHOLD for case in CASES] != [True, False, False])


if __name__ == "__main__":
    sys.exit(main())
