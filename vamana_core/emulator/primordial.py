"""The simulations from which primordial black holes are emulated."""

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.stats import qmc

from vamana_core.emulator.space import Space, redshift_nodes
from vamana_core.pbh.laws import BONDI_HOYLE
from vamana_core.pbh.mass_density import merger_rate
from vamana_core.pbh.mergers import MASS_RANGE, MAX_REDSHIFT, MIN_MASS_RATIO, PRIORS, rate_growth
from vamana_core.pbh.simulation import simulate
from vamana_core.points import Array

__all__ = ["design", "exact_rates", "primordial_space", "simulate_block"]

_OVERSHOOT = 1.04  # which puts some simulations on each face, where a network errs most


def primordial_space(chi_eff_width: float) -> Space:
    """The default priors. The measure is even in ln(1 + z), as `simulate_block` draws."""
    redshift, weights = redshift_nodes(MAX_REDSHIFT)
    measure = weights / (1 + redshift) / np.log1p(MAX_REDSHIFT)
    limits = MASS_RANGE, MIN_MASS_RATIO, MAX_REDSHIFT
    return Space(PRIORS, *limits, measure, chi_eff_width, spin_evolves=False)


def design(space: Space, count: int, crowding: float, rng: np.random.Generator) -> Array:
    """Parameters over (simulation, parameter), spread evenly as the networks see them.

    But the population changes fastest at low cut-offs, towards which ``crowding`` above 1 leans.
    """
    even = qmc.Halton(len(space.ranges), seed=rng).random(count)
    even[:, list(space.ranges).index("cutoff_redshift")] **= crowding
    return space.unscaled(_OVERSHOOT * (2 * even - 1))


def exact_rates(parameters: Array) -> dict[str, Array]:
    """The ``rate`` at each row, by quadrature, which is quicker and smoother than a simulation."""
    rows = (dict(zip(PRIORS, row, strict=True)) for row in parameters.tolist())
    return {"rate": np.array([merger_rate(values, BONDI_HOYLE) for values in rows])}


def simulate_block(parameters: Array, size: int, seed: np.random.SeedSequence) -> dict[str, Array]:
    """The ``mergers`` of these simulations end to end.

    Under 2% of the mergers that reach Earth lie within z = 0.3, too few to fix R(z)/R(0). Their
    redshifts depend on nothing else, so they are drawn again without the volume.
    """
    rng = np.random.default_rng(seed)
    log_scale = np.linspace(0, np.log1p(MAX_REDSHIFT), 2001)
    within = cumulative_trapezoid(rate_growth(np.expm1(log_scale)), initial=0)
    mergers = []
    for row in parameters:
        found = simulate(dict(zip(PRIORS, row.tolist(), strict=True)), size, rng)
        quantiles = (rng.permutation(size) + rng.random(size)) / size
        redshift = np.expm1(np.interp(quantiles * within[-1], within, log_scale))
        columns = np.array([found.mass_1_source, found.mass_ratio, redshift, found.chi_eff])
        mergers.append(columns[:, np.argsort(columns[0])])  # so that a batch is stratified in mass
    return {"mergers": np.hstack(mergers).astype(np.float32)}
