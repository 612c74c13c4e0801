"""With a flat likelihood the sampler returns the prior, but only with every Hastings term."""

import math

import numpy as np
import pytest
from scipy import stats

from tests.core import plain, solved
from vamana_core.compiled import compiled, lean
from vamana_core.dataset import Dataset
from vamana_core.models.chirp_mass_kernel import MixtureKernel
from vamana_core.sampling import target, updates
from vamana_core.sampling.constraint import draw_prior
from vamana_core.sampling.proposals import dirichlet_step
from vamana_core.sampling.target import Target, Walker
from vamana_core.sampling.weight_moves import hand_over, normalise, trade

# About sixty comparisons are made, so a correct sampler fails one run in two thousand.
SMALLEST_P_VALUE = 1e-5
NAMES = ["weight", "mean", "relative_std", "spin_mean", "spin_std", "q_slope", "q_min", "kappa"]


def prior_p_values(walker, beta=1.0, n_draws=3000, thin=10):
    rng = np.random.default_rng(5)
    (start,), _ = draw_prior(walker.kernel, 1, rng)
    recorded = thin * np.arange(1, n_draws + 1)
    first = walker.walk(start, np.full(recorded[-1], beta), rng, recorded=recorded).draws
    first = first["position"][:, 0].T
    first[2] /= first[1]
    prior = walker.target.model.prior
    laws = [stats.beta(1, prior.n_components - 1), stats.loguniform(*prior.chirp_mass_mean)]
    laws += [
        stats.uniform(low, high - low) for low, high in [*prior.ranges().values()][1:] if low < high
    ]
    return {
        name: stats.kstest(values, law.cdf).pvalue
        for name, values, law in zip(NAMES, first, laws, strict=False)
    }


@pytest.mark.parametrize("evolution", ["none", "shared", "per_component"])
def test_the_chain_returns_the_prior(evolution):
    p_values = prior_p_values(Walker(Target(Dataset(()), plain.mixture(3, evolution=evolution))))
    assert min(p_values.values()) > SMALLEST_P_VALUE, p_values


@pytest.mark.parametrize(("leg", "walk", "thin"), [(0, 0, 150), (6, 30, 6)])
def test_plain_updates_and_walks_in_legs_return_the_prior(leg, walk, thin):
    dataset = plain.toy_dataset(masses=(10, 25), n_samples=64, n_injections=256, width=0.5)
    walker = Walker(Target(dataset, plain.mixture(3, preset="auto"), max_variance=np.inf))
    p_values = prior_p_values(solved.paced(walker, leg, walk), beta=1e-12, n_draws=2000, thin=thin)
    assert min(p_values.values()) > SMALLEST_P_VALUE, p_values


def test_moves_that_follow_the_detections_return_the_prior():
    """With injections and no event L is flat, but the terms' VTs differ a hundredfold."""
    dataset = Dataset((), plain.toy_dataset(n_injections=2000).injections)
    p_values = prior_p_values(Walker(Target(dataset, plain.mixture(3, preset="auto"))))
    assert min(p_values.values()) > SMALLEST_P_VALUE, p_values


def test_the_chain_returns_the_prior_cut_by_r_eff():
    walker, rng = Walker(Target(Dataset(()), plain.mixture(3, 0.3))), np.random.default_rng(6)
    direct, _ = draw_prior(walker.kernel, 2000, rng)
    recorded = 10 * np.arange(1, 2001)
    chain = walker.walk(direct[0], np.ones(recorded[-1]), rng, recorded=recorded).draws["position"]
    for column in range(3):
        assert stats.ks_2samp(chain[:, 0, column], direct[:, 0, column]).pvalue > SMALLEST_P_VALUE


correct_proposal = lean(MixtureKernel.propose)


dirichlet = compiled(dirichlet_step.py_func)
VOLUMES = np.array([1.0, 3.0, 0.3, 2.0])


class CarelessKernel(MixtureKernel):
    def propose(self, row, step, beta, rng):
        return 0.0 if correct_proposal(self, row, step, beta, rng) > -math.inf else -math.inf


@pytest.mark.slow  # it compiles a sampler of its own
def test_the_check_fails_without_the_hastings_terms(monkeypatch):
    # A copy of the entry point, so that this kernel stays out of the disk cache.
    monkeypatch.setattr(target, "run_updates", compiled(updates.run_updates.py_func))
    walker = Walker(Target(Dataset(()), plain.mixture(3)))
    walker.kernel = CarelessKernel(*walker.kernel)
    p_values = prior_p_values(walker, n_draws=40_000, thin=3)
    for asymmetric in ("mean", "relative_std", "spin_mean", "spin_std"):
        assert p_values[asymmetric] < SMALLEST_P_VALUE, p_values


@pytest.mark.parametrize("hastings", [True, False])
@pytest.mark.parametrize("move", ["dirichlet", "trade", "hand over"])
def test_weight_moves_keep_the_flat_dirichlet_only_with_their_ratios(move, hastings):
    rng = np.random.default_rng(7)
    positions = rng.dirichlet(np.ones(4), 3000)[..., None]
    for position in positions:
        for _ in range(4):
            trial = position.copy()
            if move == "dirichlet":
                log_ratio = dirichlet(trial, np.empty(4), 1.0, rng)
            elif move == "trade":
                log_ratio = trade.py_func(trial, VOLUMES, 0, rng.integers(1, 4), rng.normal())
            else:
                log_ratio = hand_over.py_func(
                    trial, VOLUMES, 0, *rng.integers(1, 4, 2), rng.random()
                )
            log_ratio += normalise.py_func(trial)
            if not hastings or np.log(rng.random()) < log_ratio:
                position[:] = trial
    p_value = stats.kstest(positions[:, 0, 0], stats.beta(1, 3).cdf).pvalue
    assert (p_value > SMALLEST_P_VALUE) == hastings
