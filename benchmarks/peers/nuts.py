"""Any model in gwpopulation on JAX, under numpyro's NUTS.

Importing this module switches gwpopulation to its JAX backend, in float32.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gwpopulation
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
from gwpopulation.hyperpe import HyperparameterLikelihood, Model
from gwpopulation.vt import ResamplingVT
from numpyro.infer import NUTS, init_to_value

from vamana_core.dataset import Dataset
from vamana_core.points import Array, Points

__all__ = ["Chain", "likelihood_of", "observe", "run_nuts"]

gwpopulation.set_backend("jax")
jax.config.update("jax_enable_x64", False)

# gwpopulation divides by the number drawn, which our weights hold already. Any large one serves.
_N_DRAWN = 1e9


@dataclass(frozen=True, eq=False)
class Chain:
    """One chain after its warm-up, and the CPU time that it took, compilation excluded."""

    draws: dict[str, Array]
    warmup_seconds: float
    seconds: float
    steps_per_draw: float


def likelihood_of(
    dataset: Dataset,
    columns: Callable[[Points], dict[str, Array]],
    densities: Callable[[], Sequence[Any]],
) -> HyperparameterLikelihood:
    """Our ln L and its variance. Every event has the same number of samples."""

    def table(points: Points, count: float) -> dict[str, Array]:
        weight = points.weight * points.has_allowed_spins
        with np.errstate(divide="ignore"):  # gwpopulation averages p/prior over the count
            return columns(points) | {"ln_prior": -np.log(weight * count)}

    found = table(dataset.injections, _N_DRAWN) | {"total_generated": _N_DRAWN}
    np.random.seed(0)  # noqa: NPY002, as gwpopulation shuffles samples with the global generator
    return HyperparameterLikelihood(
        [pd.DataFrame(table(event.samples, len(event.samples))) for event in dataset.events],
        Model(list(densities()), cache=False),
        selection_function=ResamplingVT(
            Model(list(densities()), cache=False),
            found,
            len(dataset.events),
            enforce_convergence=False,
        ),
        require_equal_samples=True,
    )


def observe(
    likelihood: HyperparameterLikelihood, parameters: Mapping[str, Any], limit: float
) -> None:
    """Within a numpyro model, add the likelihood under the variance limit."""
    value, variance = likelihood.ln_likelihood_and_variance(dict(parameters))
    numpyro.deterministic("log_likelihood_total", value)
    numpyro.deterministic("sensitive_volume", likelihood.selection_function(dict(parameters))[0])
    numpyro.factor("likelihood", jnp.where(variance <= limit, value, -jnp.inf))


def run_nuts(
    posterior: Callable[[], None],
    start: Mapping[str, Any],
    *,
    cpu_seconds: float,
    seed: int,
    n_warmup: int = 150,
    **settings: Any,
) -> Chain | None:
    """Run a chain from a posterior draw for ``cpu_seconds``; None if that ends in warm-up."""
    start = {name: jnp.asarray(value, float) for name, value in start.items()}
    kernel = NUTS(posterior, init_strategy=init_to_value(values=start), **settings)
    state = kernel.init(jax.random.key(seed), n_warmup, None, (), {})
    step = jax.jit(lambda state: kernel.sample(state, (), {})).lower(state).compile()

    positions, n_steps, warmup_seconds = [], [], 0.0
    began = time.process_time()
    while (elapsed := time.process_time() - began) < cpu_seconds:
        if int(state.i) == n_warmup:
            warmup_seconds = elapsed
        state = jax.block_until_ready(step(state))
        if int(state.i) > n_warmup:
            positions.append(state.z)
            n_steps.append(int(state.num_steps))
    if len(positions) < 8:
        return None

    # Off the clock: the peer is not charged for the quantities that only this comparison needs.
    stacked = {name: np.array([z[name] for z in positions]) for name in positions[0]}
    values = jax.lax.map(kernel.postprocess_fn((), {}), stacked)
    draws = {name: np.asarray(value, np.float64) for name, value in values.items()}
    return Chain(draws, warmup_seconds, elapsed, float(np.mean(n_steps)))
