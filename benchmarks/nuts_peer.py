"""The peer for sampling speed: the same mixture in gwpopulation on JAX, under numpyro's NUTS.

The prior is the ``o1o2`` preset, which has no redshift evolution, and the variance limit is 1.
Importing this module switches gwpopulation to its JAX backend, in float32.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gwpopulation
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from gwpopulation.hyperpe import HyperparameterLikelihood, Model
from gwpopulation.utils import ln_powerlaw, ln_truncnorm
from gwpopulation.vt import ResamplingVT
from numpyro.infer import NUTS

from vamana_core.distributions import MAX_SPIN
from vamana_core.points import Array, Points

__all__ = ["PeerResult", "peer_log_likelihood", "run_peer"]

gwpopulation.set_backend("jax")
jax.config.update("jax_enable_x64", False)

_MAX_VARIANCE = 1.0
_EDGE_WIDTH = 0.1
# gwpopulation divides by the number drawn, which our weights hold already. Any large one serves.
_N_DRAWN = 1e9
_FLOOR = 1e-30  # keeps the logarithm's gradient finite where no component reaches
_PIVOT = 20.0  # M☉: powers of the chirp mass about it keep their float32 digits


@dataclass(frozen=True, eq=False)
class PeerResult:
    """One chain after its warm-up, and the CPU time that it took, compilation excluded.

    ``draws`` holds arrays of shape (draw, component), by the names of the mixture's parameters.
    """

    draws: dict[str, Array]
    log_likelihood_total: Array
    sensitive_volume: Array
    warmup_seconds: float
    sampling_seconds: float
    steps_per_draw: float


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

    variable_names = (
        "weight",
        "chirp_mass_mean",
        "chirp_mass_std",
        "spin_mean",
        "spin_std",
        "q_slope",
        "q_min",
    )

    def __init__(self, edge_width: float) -> None:
        self.edge_width = edge_width

    def __call__(self, data: Mapping[str, Any], **parameters: Any) -> Any:
        weight, mass, mass_std, spin, spin_std, slope, q_min = (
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
        }
        columns = jnp.stack([data[name].ravel() for name in coefficients])
        forms = jnp.stack(list(coefficients.values()), axis=1)
        density = _sum_terms(self.edge_width, forms, q_min, columns, data["q"].ravel())
        return (density + _FLOOR).reshape(data["q"].shape)


def _columns(points: Points, count: float) -> dict[str, Array]:
    """The points as gwpopulation takes them: it averages p/prior over ``count``."""
    spins = np.array([points.spin_1z, points.spin_2z])
    weight = points.weight * (abs(spins) <= MAX_SPIN).all(axis=0)
    with np.errstate(divide="ignore"):
        ln_prior = -np.log(weight * count)
    return {
        "one": np.ones(len(points)),
        "mass": points.chirp_mass_source - _PIVOT,
        "mass_squared": (points.chirp_mass_source - _PIVOT) ** 2,
        "spin_sum": spins.sum(axis=0),
        "spin_squares": (spins**2).sum(axis=0),
        "log_q": np.log(points.mass_ratio),
        "q": points.mass_ratio,
        "ln_prior": ln_prior,
    }


def _likelihood(
    events: Sequence[Points], n_samples: int, injections: Points, edge_width: float
) -> HyperparameterLikelihood:
    if any(len(event) != n_samples for event in events):
        raise ValueError(f"every event must have {n_samples} samples")
    model = Model([_Mixture(edge_width)], cache=False)
    found = _columns(injections, _N_DRAWN) | {"total_generated": _N_DRAWN}
    np.random.seed(0)  # noqa: NPY002, as gwpopulation shuffles samples with the global generator
    return HyperparameterLikelihood(
        [pd.DataFrame(_columns(event, n_samples)) for event in events],
        model,
        selection_function=ResamplingVT(model, found, len(events), enforce_convergence=False),
        require_equal_samples=True,
    )


def peer_log_likelihood(
    events: Sequence[Points], n_samples: int, injections: Points, parameters: Mapping[str, Array]
) -> tuple[float, float]:
    """The peer's ln L before the variance limit, and its variance.

    ``parameters`` holds one value for each component, by name, as a row of `PeerResult.draws`.
    """
    if np.any(parameters.get("kappa", 0)):
        raise ValueError("the peer has no redshift evolution: kappa must be 0")
    likelihood = _likelihood(events, n_samples, injections, _EDGE_WIDTH)
    values = {name: jnp.asarray(value, float) for name, value in parameters.items()}
    log_likelihood, variance = jax.jit(likelihood.ln_likelihood_and_variance)(values)
    return float(log_likelihood), float(variance)


def _posterior(likelihood: HyperparameterLikelihood, n_components: int) -> None:
    widening = (15 / n_components) ** 0.5
    weight = numpyro.sample("weight", dist.Dirichlet(jnp.ones(n_components)))
    with numpyro.plate("component", n_components):
        mean = numpyro.sample("chirp_mass_mean", dist.LogUniform(7.0, 40.0))
        relative_std = numpyro.sample("relative_std", dist.Uniform(0.05, 0.15 * widening))
        parameters = {
            "weight": weight,
            "chirp_mass_mean": mean,
            "chirp_mass_std": numpyro.deterministic("chirp_mass_std", mean * relative_std),
            "spin_mean": numpyro.sample("spin_mean", dist.Uniform(-0.7, 0.7)),
            "spin_std": numpyro.sample("spin_std", dist.Uniform(0.05, 0.25 * widening)),
            "q_slope": numpyro.sample("q_slope", dist.Uniform(-7.0, 1.0)),
            "q_min": numpyro.sample("q_min", dist.Uniform(0.1, 0.95)),
        }
    log_likelihood, variance = likelihood.ln_likelihood_and_variance(parameters)
    numpyro.deterministic("log_likelihood_total", log_likelihood)
    numpyro.deterministic("sensitive_volume", likelihood.selection_function(parameters)[0])
    numpyro.factor("likelihood", jnp.where(variance <= _MAX_VARIANCE, log_likelihood, -jnp.inf))


def run_peer(
    events: Sequence[Points],
    n_samples: int,
    injections: Points,
    *,
    n_components: int,
    cpu_seconds: float,
    seed: int,
    edge_width: float = _EDGE_WIDTH,
    n_warmup: int = 150,
    max_tree_depth: int = 5,
    target_acceptance: float = 0.5,
) -> PeerResult:
    """Run one chain until its warm-up and sampling have used ``cpu_seconds``.

    Weights are such that L_i and VT are Σ weight·p. ``edge_width=0`` gives NUTS the plain
    gradient, which is blind to the edge at ``q_min``. The defaults gave the most effective draws
    per second in short trials on O1+O2. The target acceptance is low because crossing the edge
    changes the energy however small the step, so a high one only shrinks the step.
    """
    likelihood = _likelihood(events, n_samples, injections, edge_width)
    arguments = (likelihood, n_components)
    kernel = NUTS(_posterior, target_accept_prob=target_acceptance, max_tree_depth=max_tree_depth)
    state = kernel.init(jax.random.key(seed), n_warmup, None, arguments, {})
    step = jax.jit(lambda state: kernel.sample(state, arguments, {})).lower(state).compile()

    positions, n_steps, warmup_seconds = [], [], 0.0
    start = time.process_time()
    while (elapsed := time.process_time() - start) < cpu_seconds:
        if int(state.i) == n_warmup:
            warmup_seconds = elapsed
        state = jax.block_until_ready(step(state))
        if int(state.i) > n_warmup:
            positions.append(state.z)
            n_steps.append(int(state.num_steps))
    if not positions:
        raise ValueError(f"{cpu_seconds} CPU seconds ended in warm-up. Give it longer.")

    # Off the clock: the peer is not charged for the quantities that only this comparison needs.
    stacked = {name: np.array([z[name] for z in positions]) for name in positions[0]}
    values = jax.lax.map(kernel.postprocess_fn(arguments, {}), stacked)
    values = {name: np.asarray(value, np.float64) for name, value in values.items()}
    draws = {name: values[name] for name in _Mixture.variable_names}
    return PeerResult(
        draws | {"kappa": np.zeros_like(draws["weight"])},
        values["log_likelihood_total"],
        values["sensitive_volume"],
        warmup_seconds,
        elapsed - warmup_seconds,
        float(np.mean(n_steps)),
    )
