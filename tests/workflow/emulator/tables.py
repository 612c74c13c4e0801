"""Simulations of a population whose density is known, and emulators with random weights."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from vamana_core.cosmology import named_cosmology
from vamana_core.emulator import networks
from vamana_core.emulator.primordial import primordial_space
from vamana_core.emulator.trained import Emulator

REDSHIFTS = np.linspace(0, 1, 1001)
SPIN_STD = 0.1


def rate_of(peak, kappa):
    return 20 * (peak / 20) ** -1.5 * (1 + 0.1 * kappa**2)


def spin_mean_of(mass):
    return 0.2 * np.log(mass / 20)


def simulations(count, size, seed=0):
    """ln m1 is normal, p(q) = 3q², R ∝ (1 + z)^κ, and χ_eff is normal and follows the mass.

    The rows are drawn from p(q) = 2q, and their weights put that right.
    """
    rng, parts = np.random.default_rng(seed), []
    volume = named_cosmology("Planck15").merger_volume(REDSHIFTS)
    for peak, kappa in stats.qmc.Halton(2, seed=rng).random(count) * [20, 3] + [15, 0]:
        within = cumulative_trapezoid(volume * (1 + REDSHIFTS) ** kappa, initial=0)
        mass, ratio = peak * np.exp(0.3 * rng.standard_normal(size)), np.sqrt(rng.random(size))
        columns = {
            "peak": peak,
            "kappa": kappa,
            "m1": mass,
            "q": ratio,
            "z": np.interp(rng.random(size) * within[-1], within, REDSHIFTS),
            "chi_eff": rng.normal(spin_mean_of(mass), SPIN_STD),
            "weight": ratio * peak,
            "rate": rate_of(peak, kappa),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def random_emulator(seed=0, space=None, *, has_rate=True):
    """Every coordinate depends on all that it may."""
    rng, space = (
        np.random.default_rng(seed),
        space or replace(primordial_space(0.05), spin_evolves=True),
    )
    mergers = np.array(
        [
            np.exp(rng.normal(3, 0.6, 1000)),
            rng.uniform(0.1, 1, 1000),
            rng.uniform(0, 2, 1000),
            rng.normal(0, 0.2, 1000),
        ]
    )
    weights, fixed = networks.initial_flow(space, mergers[: len(space.coordinates)], rng)
    for name, array in weights.items():
        if name.endswith("_output"):
            array += rng.normal(0, 0.7 / np.sqrt(array[:, 0].size), array.shape)
    if has_rate:
        scaled = rng.uniform(-1, 1, (20, len(space.ranges)))
        weights |= networks.initial_rate(scaled, 3 + 0.3 * scaled[:, 0], rng)
    return Emulator(space, weights | fixed)
