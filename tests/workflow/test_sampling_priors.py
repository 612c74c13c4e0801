"""One simulated catalogue, sampled under each prior, is one likelihood and gives one fit.

The priors are written here as densities in what a sampler would draw, (m1, m2, dL, s1z, s2z) in
the detector frame, with astropy's distances and numerical Jacobians, and share no code with ours.
"""

from functools import cache
from itertools import product

import numpy as np
import pytest
from astropy import cosmology as astropy_cosmology

from tests.workflow.small_study import open_tree, write_inputs, write_study
from vamana_core.cosmology import named_cosmology
from vamana_core.sampling_prior import PosteriorSamples, SamplingPrior, weigh_samples
from vamana_workflow import run_study
from vamana_workflow.readers.posteriors import read_posterior
from vamana_workflow.readers.posteriors.flat import write_flat_posterior

MASSES = ("detector_components", "source_components", "detector_chirp_mass_ratio")
DISTANCES = ("euclidean", "source_frame", "comoving_volume")
PRIORS = [
    *(SamplingPrior(masses, distance, 0.99) for masses, distance in product(MASSES, DISTANCES)),
    SamplingPrior("detector_components", "euclidean", 0.9, "uniform_aligned"),
    SamplingPrior("source_components", "source_frame", 1.0, cosmology="WMAP1"),
]
POOL = 200_000


@cache
def tabulated(name):
    model, z = getattr(astropy_cosmology, name or "Planck15"), np.geomspace(1e-3, 10, 3000)
    distance = model.luminosity_distance(z).value
    return distance, z, np.gradient(model.comoving_volume(z).value, distance)


def density(prior, samples):
    m1, m2, distance, *spins = vars(samples).values()
    grid, *columns = tabulated(prior.cosmology)
    z, volume = (np.interp(distance, grid, column) for column in columns)

    def chirp_and_ratio(a, b):
        return np.array([(a * b) ** 0.6 / (a + b) ** 0.2, b / a])

    by_m1, by_m2 = (
        chirp_and_ratio(m1 + a, m2 + b) - chirp_and_ratio(m1 - a, m2 - b)
        for a, b in 1e-4 * np.eye(2)
    )
    jacobian = abs(by_m1[0] * by_m2[1] - by_m1[1] * by_m2[0])
    result = dict(zip(MASSES, [1, (1 + z) ** -2, jacobian], strict=True))[prior.masses]
    result *= dict(zip(DISTANCES, [distance**2, volume / (1 + z), volume], strict=True))[
        prior.distance
    ]
    return result * (
        np.log(prior.max_spin / np.abs(spins)).prod(0) if prior.spins == "isotropic" else 1
    )


@cache
def likelihood_draws(seed, mass=30.0, distance=3000.0):
    """Draws from a broad likelihood, on which the prior has a strong say."""
    rng = np.random.default_rng(seed)
    m1 = mass * rng.lognormal(0, 0.2, POOL)
    return PosteriorSamples(
        m1,
        m1 * rng.uniform(0.4, 1, POOL),
        distance * np.exp(rng.uniform(-0.7, 0.7, POOL)),
        *rng.uniform(-0.5, 0.6, (2, POOL)),
    )


def posterior_under(prior, draws, size, rng):
    weights = density(prior, draws)
    rows = rng.choice(POOL, size, p=weights / weights.sum())
    return PosteriorSamples(*(column[rows] for column in vars(draws).values()))


@pytest.mark.parametrize("prior", PRIORS)
def test_the_prior_cancels_sample_by_sample(prior):
    draws = PosteriorSamples(*(column[:500] for column in vars(likelihood_draws(0)).values()))
    first, this = (
        weigh_samples(draws, p, named_cosmology("Planck15")).weight * density(p, draws)
        for p in (PRIORS[0], prior)
    )
    assert np.ptp(np.log(this / first)) < 1e-4  # the error of the tables above


def weighted_means(samples, prior):
    points = weigh_samples(samples, prior, named_cosmology("Planck15"))
    values = np.array(
        [points.chirp_mass_source, points.mass_ratio, points.chi_eff, points.redshift]
    )
    shares = points.weight / points.weight.sum()
    mean = values @ shares
    return mean, np.sqrt((values - mean[:, None]) ** 2 @ shares**2)


def test_files_under_each_prior_agree_and_a_wrong_prior_shows(tmp_path):
    rng, estimates = np.random.default_rng(1), []
    for prior in PRIORS:
        write_flat_posterior(
            tmp_path / "e.h5", posterior_under(prior, likelihood_draws(0), 10_000, rng), prior
        )
        found = read_posterior(tmp_path / "e.h5")
        estimates.append(weighted_means(found.samples, found.prior))
    means, errors = np.moveaxis(estimates, 1, 0)
    assert (abs(means - means.mean(0)) < 4 * errors).all()  # 44 comparisons
    wrong, error = weighted_means(found.samples, PRIORS[0])
    assert (abs(wrong - means.mean(0)) > 20 * error).any()


def fit(folder, prior, recorded):
    write_inputs(folder)
    rng = np.random.default_rng(2)
    for old in (folder / "events").iterdir():
        old.unlink()
    for seed, mass in enumerate([20, 22, 24, 26, 40, 44]):
        samples = posterior_under(prior, likelihood_draws(seed, mass), 3000, rng)
        write_flat_posterior(folder / "events" / f"{seed}.hdf5", samples, recorded)
    ranges = {"preset": "o1o2", "chirp_mass_mean": [7.0, 40.0]}
    study = write_study(
        folder,
        catalog={"prior": None},
        selection={"injections": "none"},
        models={"mixture": {"priors": ranges}},
        sampler={"chains": 4, "target_ess": 2000, "evidence": False},
    )
    table = run_study(study, folder / "store", serial=True)
    draws = open_tree(folder / "store" / table["group"].item())["posterior"]
    mean = (draws["weight"] * draws["chirp_mass_mean"]).sum("component")
    return mean.median().item(), mean.std().item()


@pytest.mark.slow
def test_the_fit_is_the_same_under_each_prior(tmp_path):
    medians, widths = np.transpose([fit(tmp_path / str(n), p, p) for n, p in enumerate(PRIORS)])
    wrong, _ = fit(tmp_path / "wrong", PRIORS[4], PRIORS[0])
    # A median of 2,000 effective draws errs by 0.03 widths, and the events' samples add as much.
    tolerance = 0.15 * widths.mean()
    assert abs(medians - medians.mean()).max() < tolerance < abs(wrong - medians.mean())
