"""Simulation-based calibration of the PBH fit; `python benchmarks/pbh.py calibration` runs it.

The truth comes from the prior, and its rate sets the number of events. Catalogues of other sizes
than 10 to 30 are dropped, which depends on the data alone and so leaves the ranks uniform.
"""

import sys
from dataclasses import replace

import numpy as np
from calibration import MODEL as MIXTURE
from calibration import N_SAMPLES, joined_blocks
from scipy import stats

from vamana_core.cosmology import named_cosmology
from vamana_core.dataset import Event, make_dataset
from vamana_core.detection.campaign import Campaign, Epoch, SnrTable, tabulate
from vamana_core.detection.noise import lal_noise_curve
from vamana_core.detection.simulation import SIMULATED_PRIOR, simulate_events
from vamana_core.models.parametric import Parametric
from vamana_core.pbh.channel import Primordial
from vamana_core.points import Points
from vamana_core.populations import FixedModel
from vamana_core.reference import fit_reference
from vamana_core.sampling.convergence import stack
from vamana_core.sampling_prior import weigh_samples
from vamana_workflow.configuration import SamplerSettings
from vamana_workflow.executors import open_executor
from vamana_workflow.fits import Fit, dataset_hash
from vamana_workflow.graph.chains import run_chains
from vamana_workflow.graph.checkpoints import Workspace
from vamana_workflow.graph.fitting import piloted, survey_fits
from vamana_workflow.jobs import run_job
from vamana_workflow.progress import Progress

# Narrower mass functions would need more samples and injections than a quick fit can have.
CHANNEL = Primordial.with_ranges({"mass_width": (0.3, 1.1)})
MODEL = Parametric("pbh", (("population", CHANNEL),), MIXTURE.reference)
SAMPLER = SamplerSettings(
    chains=2, target_ess=150, evidence=False, max_variance=4, max_updates=2000
)
SIZES = range(10, 31)
QUANTITIES = (*CHANNEL.priors, "rate")
THRESHOLD = 0.01 / len(QUANTITIES)


def observe(
    campaign: Campaign, table: SnrTable, volumes: Points, index: int
) -> tuple[dict[str, float], list[Event]]:
    """Parameters from the prior with their rate, and their catalogue."""
    seeds = np.random.SeedSequence([4, index]).spawn(2)
    rng, density, count = np.random.default_rng(seeds[0]), MODEL.prepare(volumes), 0
    while count not in SIZES:
        truth = {name: rng.uniform(*ends) for name, ends in CHANNEL.priors.items()}
        density(truth, logarithm := np.empty(len(volumes), np.float32))
        count = int(rng.poisson(np.exp2(logarithm) @ volumes.weight))
    channel = Primordial.with_ranges({name: (value, value) for name, value in truth.items()})
    population = FixedModel(replace(MODEL, channels=(("population", channel),)))
    simulated = simulate_events(
        population.draw, campaign, table, n_events=count, n_samples=N_SAMPLES, seed=seeds[1]
    )
    samples = (weigh_samples(e.samples, SIMULATED_PRIOR, campaign.cosmology) for e in simulated)
    events = [Event(str(number), points) for number, points in enumerate(samples)]
    return truth | {"rate": CHANNEL.rate(truth)}, events


def calibration(count: int, placement: dict) -> bool:
    """Whether the truth's ranks within so many posteriors are uniform."""
    noise = dict.fromkeys(("H1", "L1"), lal_noise_curve("aLIGOO3LowT1800545"))
    campaign = Campaign((Epoch(365.25, noise),), named_cosmology("Planck15"), observed_snr=True)
    table = tabulate(campaign)
    # The true number of events comes from other and more injections than the fits use.
    injections, volumes = (joined_blocks(campaign, table, i, n) for i, n in enumerate((2, 8)))
    print(f"{len(injections):,} found injections", flush=True)
    ranks, flags = [], np.zeros(2, int)
    with open_executor(**placement) as executor:
        for index in range(count):
            truth, events = observe(campaign, table, volumes, index)
            dataset = make_dataset(events, injections)
            model = replace(MODEL, reference=fit_reference(dataset))  # which guides the sampler
            fit = Fit("pbh", dataset, dataset_hash(dataset), model, SAMPLER, 1)
            survey = run_job(survey_fits([fit], None, Progress()), executor)[fit]
            survey = run_job(piloted(fit, survey, None), executor)
            # The chains alone, since tabulating the population would cost as much again.
            job = run_chains(fit, survey, [], Workspace(None, fit.workspace), lambda row: None)
            chains, row = run_job(job, executor)
            draws = [chain["draws"] for chain in chains]
            variance = np.mean(stack(draws, "likelihood_variance") > 0.9 * SAMPLER.max_variance)
            flags += not row["chains_agree"], variance > 0.1
            posterior = MODEL.parameters(stack(draws, "position")) | {"rate": stack(draws, "rate")}
            ranks.append([np.mean(posterior[name] < truth[name]) for name in QUANTITIES])
            shown = (
                f"{truth[n]:.3g} at {r:.3f}" for n, r in zip(QUANTITIES, ranks[-1], strict=True)
            )
            quality = f"ESS {row['ess']:.0f}, R-hat {row['r_hat']:.3f};"
            print(f"{index + 1}: {len(events)} events,", quality, ", ".join(shown), file=sys.stderr)
    print("{} unconverged and {} variance-limited fits, all kept".format(*flags))
    p_values = stats.kstest(ranks, "uniform", axis=0).pvalue
    covered = (abs(np.array(ranks) - 0.5) < 0.45).sum(0)
    print(f"Kolmogorov-Smirnov p-values, of which the smallest must exceed {THRESHOLD:.4f}")
    for name, p, inside in zip(QUANTITIES, p_values, covered, strict=True):
        print(f"  {name:16} {p:5.2g}; {inside} of {count} truths lie within the 90% interval")
    # With so few catalogues, the coverage is the keener test of intervals that are too narrow.
    by_coverage = min(stats.binomtest(int(inside), count, 0.9).pvalue for inside in covered)
    print(f"The smallest binomial p-value of those counts is {by_coverage:.2g}")
    return bool(min(p_values.min(), by_coverage) > THRESHOLD)
