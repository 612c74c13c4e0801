"""Are false-alarm probabilities uniform when there is no peak?

    python benchmarks/significance.py [--catalogues 50] [--nulls 200] [--events 200] [--workers N]

The catalogues are simulated independently of the null machinery: a power law in chirp mass, found
on its observed SNR, and measured with mock posteriors. Each yields an equal share of the null
catalogues, as `vamana significance` would make them, and each is set against all of these.

The probabilities share their null catalogues, so they are not independent. They are uniform if and
only if both sets of scores have one distribution, which two-sample tests decide. For speed the fits
are short and have no variance limit, alike for both sets. Give --work a folder to resume.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats

from vamana_core.cosmology import named_cosmology
from vamana_core.dataset import Coverage, Dataset, Event, make_dataset
from vamana_core.detection.campaign import Campaign, Epoch, SnrTable, draw_block, tabulate
from vamana_core.detection.noise import lal_noise_curve
from vamana_core.detection.simulation import SIMULATED_PRIOR, simulate_events
from vamana_core.points import Points
from vamana_core.populations import TOYS
from vamana_core.reference import Reference, fit_reference
from vamana_core.sampling_prior import weigh_samples
from vamana_core.summaries.featureless import featureless_population
from vamana_core.summaries.peaks import false_alarm_probability
from vamana_workflow.configuration import SamplerSettings, Study
from vamana_workflow.configuration.models.chirp_mass_mixture import Settings
from vamana_workflow.executors import open_executor
from vamana_workflow.fits import dataset_hash
from vamana_workflow.jobs import Job, Task, as_workers_allow, run_job
from vamana_workflow.refits import Derivation, NullCatalogue, Recipe, Unchanged
from vamana_workflow.significance import largest_score, score_catalogue
from vamana_workflow.store import Record, WritableStore, open_for_writing

POPULATION = replace(TOYS["toy_ia"], kappa=2.0)
N_SAMPLES = 100
N_FOUND = 20_000
LEAST_P = 0.005  # for each of two tests
STUDY = Study.model_construct(
    path=None,
    seed=1,
    models={"mixture": Settings.model_validate({"n_components": 5})},
    sampler=SamplerSettings(
        chains=2, target_ess=100, evidence=False, max_variance=np.inf, max_updates=300
    ),
)


def observing_run() -> tuple[Campaign, SnrTable, Points]:
    curve = lal_noise_curve("aLIGOO3LowT1800545")
    campaign = Campaign(
        (Epoch(365.0, {"H1": curve, "L1": curve}),),
        named_cosmology("Planck15"),
        chirp_mass_range=(5.0, 80.0),
        min_mass_ratio=0.1,
        observed_snr=True,
    )
    table = tabulate(campaign)
    found = Points.concatenate(
        [draw_block(campaign, table, np.random.SeedSequence([0, block])) for block in range(12)]
    )
    # Thinned towards where the population lies, so that few injections count for many.
    wanted = found.mass_ratio**2 * np.exp(-((found.spin_1z - 0.1) ** 2) / 0.18)
    wanted *= np.exp(-((found.spin_2z - 0.1) ** 2) / 0.18) * found.chirp_mass_source**-2.5
    wanted *= found.weight * (1 + found.redshift) ** 2
    kept = np.minimum(1, N_FOUND * (0.9 * wanted / wanted.sum() + 0.1 / len(found)))
    chosen = np.random.default_rng(0).random(len(found)) < kept
    return campaign, table, found[chosen].reweighted(1 / (12 * kept[chosen]))


def simulate(
    campaign: Campaign, table: SnrTable, found: Points, n_events: int, number: int
) -> tuple[Dataset, Reference]:
    seed = np.random.SeedSequence([1, number])
    events = simulate_events(
        POPULATION.draw, campaign, table, n_events=n_events, n_samples=N_SAMPLES, seed=seed
    )
    weighed = [
        Event(f"{row:04}", weigh_samples(event.samples, SIMULATED_PRIOR, campaign.cosmology))
        for row, event in enumerate(events)
    ]
    # A study refuses the rare event measured far outside the injections, and its user excludes it.
    coverage = Coverage.spanned_by(found)
    dataset = make_dataset(
        [e for e in weighed if coverage.contains(e.samples).mean() >= 0.1], found
    )
    return dataset, featureless_population(dataset, fit_reference(dataset))


def score_all(options: argparse.Namespace, store: WritableStore) -> Job[list[list[Record]]]:
    run = observing_run()

    def family(number: int) -> Job[list[Record]]:
        ((dataset, reference),) = yield [Task(simulate, (*run, options.events, number))]
        nulls = range(number, options.nulls, options.catalogues)
        recipes: list[Recipe] = [Unchanged()]
        recipes += [NullCatalogue(reference, STUDY.seed, null) for null in nulls]
        key, records = dataset_hash(dataset), []
        for recipe in recipes:
            derivation = Derivation(dataset, key, recipe)
            records.append((yield from score_catalogue(STUDY, derivation, store)))
        scores = np.round([largest_score(record) for record in records], 2)
        print(f"catalogue {number}: {scores[0]}; its nulls: {scores[1:]}", file=sys.stderr)
        return records

    jobs = [family(number) for number in range(options.catalogues)]
    return (yield from as_workers_allow(jobs))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("catalogues", 50), ("nulls", 200), ("events", 200), ("workers", None)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_for_writing(options.work or Path(scratch)) as store,
        open_executor(workers=options.workers, serial=options.workers is None) as executor,
    ):
        store.provisional = False
        families = run_job(score_all(options, store), executor)
    real = np.array([largest_score(family[0]) for family in families])
    null = np.array([largest_score(record) for family in families for record in family[1:]])
    probabilities = false_alarm_probability(real, null)
    print(f"{len(real)} catalogues of {options.events} events against {len(null)} null ones")
    for name, scores in (("simulated", real), ("null", null)):
        quantiles = np.quantile(scores, [0.1, 0.5, 0.9], method="nearest").round(2)
        print(f"{name} scores at 10%, 50%, 90%: {quantiles}; no peak: {np.isinf(scores).sum()}")
    for level in (0.05, 0.1, 0.25, 0.5):
        error = np.sqrt(level * (1 - level) * (1 / len(real) + 1 / len(null)))
        print(f"share at or below {level}: {np.mean(probabilities <= level):.2f} ± {error:.2f}")
    tests = {
        "Kolmogorov-Smirnov": stats.ks_2samp(real, null).pvalue,
        "Mann-Whitney": stats.mannwhitneyu(real, null).pvalue,
    }
    print(", ".join(f"{name} p = {p:.3f}" for name, p in tests.items()))
    print(f"{time.process_time() / 60:.1f} CPU minutes in this process")
    return int(min(tests.values()) < LEAST_P)


if __name__ == "__main__":
    sys.exit(main())
