"""Training the flow by maximum likelihood, in rounds that each depend on a state and a seed."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from vamana_core.emulator.networks import Weights, initial_flow
from vamana_core.emulator.simulations import Simulations, Split
from vamana_core.emulator.trained import Emulator, log_terms
from vamana_core.points import Array

__all__ = ["BATCH", "FlowTraining"]

BATCH = (64, 32)
"""The simulations in a step, and the mergers of each."""

_ROUND = 250  # steps
_VALIDATION = 2**17  # mergers
_PEAK_RATE = 3e-3


class FlowTraining:
    """Adam under a cosine schedule, on JAX's default device. A state is a dict of plain arrays.

    Its ``best`` are the weights after the round that did best on the validation simulations.
    """

    def __init__(
        self, simulations: Simulations, split: Split, steps: int, rng: np.random.Generator
    ) -> None:
        self._simulations, self._training = simulations, split.training
        self._length = min(_ROUND, steps)
        self.rounds = -(-steps // self._length)
        typical = simulations.draw(rng.choice(split.training, 1024), 16, rng)
        self._initial, self._fixed = initial_flow(simulations.space, typical, rng)
        each = max(_VALIDATION // len(split.validation), 1)
        self._validation = self._batch(split.validation, each, rng)
        total = self.rounds * self._length
        schedule = optax.warmup_cosine_decay_schedule(0, _PEAK_RATE, total // 50 + 1, total + 1)
        self._optimiser = optax.chain(optax.clip_by_global_norm(2.0), optax.adam(schedule, b2=0.99))
        self._score, self._descend = jax.jit(self._loss), jax.jit(partial(jax.lax.scan, self._step))

    @property
    def device(self) -> str:
        return str(jax.devices()[0].device_kind)

    def _batch(self, chosen: Array, size: int, rng: np.random.Generator) -> tuple[Array, Any]:
        """θ and the flow's inputs, both with the axes of ``chosen`` first."""
        space = self._simulations.space
        inputs = Emulator.inputs(space, self._simulations.draw(chosen, size, rng))
        for name in ("units", "redshift"):
            inputs[name] = np.moveaxis(inputs[name], 0, -2)
        return space.scaled(self._simulations.parameters[chosen]).astype(np.float32), inputs

    def _loss(self, free: Weights, batch: tuple[Array, Any]) -> Any:
        terms = partial(log_terms, jnp, self._simulations.space, {**free, **self._fixed})
        return -jax.vmap(terms)(*batch).sum(1).mean()

    def _step(self, carried: tuple[Any, Any], batch: tuple[Array, Any]) -> tuple[Any, None]:
        free, moments = carried
        updates, moments = self._optimiser.update(jax.grad(self._loss)(free, batch), moments, free)
        return (optax.apply_updates(free, updates), moments), None

    def start(self) -> dict[str, Any]:
        moments = jax.device_get(jax.tree.leaves(self._optimiser.init(self._initial)))
        best = {"best": self._initial | self._fixed, "loss": np.inf}
        return {"free": self._initial, "moments": moments} | best

    def advance(self, state: Mapping[str, Any], rng: np.random.Generator) -> dict[str, Any]:
        """The state one round later."""
        batches = self._batch(rng.choice(self._training, (self._length, BATCH[0])), BATCH[1], rng)
        layout = jax.tree.structure(jax.eval_shape(self._optimiser.init, self._initial))
        carried = state["free"], jax.tree.unflatten(layout, state["moments"])
        with jax.default_matmul_precision("highest"):  # a GPU would otherwise keep three digits
            free, moments = jax.device_get(self._descend(carried, batches)[0])
            loss = float(self._score(free, self._validation))
        if not np.isfinite(loss):
            raise FloatingPointError(f"the flow's validation loss became {loss}")
        best = {"best": free | self._fixed, "loss": loss} if loss < state["loss"] else {}
        return {**state, "free": free, "moments": jax.tree.leaves(moments), **best}
