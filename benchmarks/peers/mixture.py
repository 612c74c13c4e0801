"""The chirp-mass mixture as a gwpopulation model, for NUTS and for nautilus."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from gwpopulation.hyperpe import HyperparameterLikelihood
from gwpopulation.utils import ln_powerlaw, ln_truncnorm

from peers.nuts import likelihood_of, observe
from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.points import MAX_SPIN, Array, Points
from vamana_core.sampling.target import Target

__all__ = ["TUNED", "nautilus_evidence", "posterior"]

TUNED = {"edge_width": 0.1, "max_tree_depth": 5, "target_accept_prob": 0.5}
"""What gave the most effective draws per second in short trials on O1+O2.

The target acceptance is low because crossing the edge at ``q_min`` changes the energy however
small the step, so a high one only shrinks the step.
"""

_FLOOR = 1e-30  # keeps the logarithm's gradient finite where no component reaches
_PIVOT = 20.0  # M☉: powers of the chirp mass about it keep their float32 digits


def _forward(edge_width: float, forms: Any, q_min: Any, columns: Any, q: Any) -> tuple[Any, Any]:
    """The masked sum over components. Its gradient is written out, to add the edge cheaply."""
    terms = jnp.exp(forms @ columns)
    density = sum(jnp.where(q >= low, term, 0) for term, low in zip(terms, q_min, strict=True))
    return density, (terms, q_min, columns, q)


def _backward(edge_width: float, saved: Any, cotangent: Any) -> tuple[Any, ...]:
    terms, q_min, columns, q = saved
    above = q - q_min[:, None]
    by_forms = jnp.where(above >= 0, terms * cotangent, 0) @ columns.T
    if not edge_width:
        return by_forms, None, None, None
    by_q_min = -(jnp.where(abs(above) < edge_width / 2, terms, 0) @ cotangent) / edge_width
    return by_forms, by_q_min, None, None


_sum_terms = jax.custom_vjp(lambda *arguments: _forward(*arguments)[0], nondiff_argnums=(0,))
_sum_terms.defvjp(_forward, _backward)


class _Mixture:
    """The mixture's log density: for each component, a quadratic form in `_columns`.

    The edge at ``q_min`` is hard, and automatic differentiation cannot see samples cross it.
    With ``edge_width`` above zero the gradient is that of a ramp so wide, while the density stays
    exact. NUTS is then still exact, as leapfrog steps keep volume under any force.
    """

    variable_names = tuple(Components.__annotations__)

    def __init__(self, edge_width: float) -> None:
        self.edge_width = edge_width

    def __call__(self, data: Mapping[str, Any], **parameters: Any) -> Any:
        weight, mass, mass_std, spin, spin_std, slope, q_min, kappa = (
            parameters[name] for name in self.variable_names
        )
        log_peak = (
            jnp.log(weight)
            + ln_truncnorm(mass, mu=mass, sigma=mass_std, high=1e4, low=0.0)
            + 2 * ln_truncnorm(spin, mu=spin, sigma=spin_std, high=MAX_SPIN, low=-MAX_SPIN)
            + ln_powerlaw(1.0, alpha=-slope, high=1.0, low=q_min)
        )
        offset = mass - _PIVOT
        coefficients = {
            "one": log_peak - 0.5 * (offset / mass_std) ** 2 - (spin / spin_std) ** 2,
            "mass": offset / mass_std**2,
            "mass_squared": -0.5 / mass_std**2,
            "spin_sum": spin / spin_std**2,
            "spin_squares": -0.5 / spin_std**2,
            "log_q": -slope,
        } | ({"log_scale": kappa} if "log_scale" in data else {})
        columns = jnp.stack([data[name].ravel() for name in coefficients])
        forms = jnp.stack(list(coefficients.values()), axis=1)
        density = _sum_terms(self.edge_width, forms, q_min, columns, data["q"].ravel())
        return (density + _FLOOR).reshape(data["q"].shape)


def _columns(has_growth: bool, points: Points) -> dict[str, Array]:
    spins = np.array([points.spin_1z, points.spin_2z])
    return {
        "one": np.ones(len(points)),
        "mass": points.chirp_mass_source - _PIVOT,
        "mass_squared": (points.chirp_mass_source - _PIVOT) ** 2,
        "spin_sum": spins.sum(axis=0),
        "spin_squares": (spins**2).sum(axis=0),
        "log_q": np.log(points.mass_ratio),
        "q": points.mass_ratio,
    } | ({"log_scale": np.log1p(points.redshift)} if has_growth else {})


def _likelihood(target: Target, edge_width: float) -> HyperparameterLikelihood:
    columns = partial(_columns, any(target.model.ranges["kappa"]))
    return likelihood_of(target.dataset, columns, lambda: [_Mixture(edge_width)])


def posterior(target: Target, edge_width: float) -> Callable[[], None]:
    """The numpyro model, whose κ is each component's own or else zero.

    ``edge_width=0`` gives NUTS the plain gradient, which is blind to the edge at ``q_min``.
    """
    likelihood, count = _likelihood(target, edge_width), target.model.n_components

    def model() -> None:
        values = {"weight": numpyro.sample("weight", dist.Dirichlet(jnp.ones(count)))}
        with numpyro.plate("component", count):
            for name, (low, high) in target.model.ranges.items():
                prior = dist.LogUniform if name == "chirp_mass_mean" else dist.Uniform
                if low < high:
                    values[name] = numpyro.sample(name, prior(low, high))
                else:
                    values[name] = numpyro.deterministic(name, jnp.full(count, low))
        std = values["chirp_mass_mean"] * values.pop("chirp_mass_relative_std")
        values["chirp_mass_std"] = numpyro.deterministic("chirp_mass_std", std)
        observe(likelihood, values, target.max_variance)

    return model


def nautilus_evidence(target: Target, error: float, cpu_seconds: float) -> tuple[float, float]:
    """ln Z and the CPU seconds that it took; ln Z is NaN if ``cpu_seconds`` did not suffice."""
    from nautilus import Sampler

    likelihood, count = _likelihood(target, 0), target.model.n_components
    ranges = target.model.ranges
    free = [name for name, (low, high) in ranges.items() if low < high]

    @jax.jit
    def log_likelihood(cube: Any) -> Any:
        unit = dict(zip(free, cube[count - 1 :].reshape(len(free), count), strict=True))
        values = {n: a + (b - a) * unit.get(n, jnp.zeros(count)) for n, (a, b) in ranges.items()}
        low, high = ranges["chirp_mass_mean"]
        # Sorted masses spare it the N! copies of each mode, and leave Z as it is.
        shrinking = unit["chirp_mass_mean"] ** (1 / jnp.arange(count, 0, -1))
        values["chirp_mass_mean"] = low * (high / low) ** jnp.cumprod(shrinking)
        values["chirp_mass_std"] = values["chirp_mass_mean"] * values.pop("chirp_mass_relative_std")
        left = jnp.cumprod(cube[: count - 1] ** (1 / jnp.arange(count - 1, 0, -1)))
        values["weight"] = -jnp.diff(left, prepend=1.0, append=0.0)
        value, variance = likelihood.ln_likelihood_and_variance(values)
        return jnp.where(variance <= target.max_variance, value, -jnp.inf)

    size = count * (len(free) + 1) - 1
    log_likelihood(np.full(size, 0.5)).block_until_ready()
    began = time.process_time()
    sampler = Sampler(lambda x: x, lambda x: float(log_likelihood(x)), size, n_live=500, seed=1)
    finished = sampler.run(n_eff=error**-2, timeout=cpu_seconds)
    return sampler.log_z if finished else np.nan, time.process_time() - began
