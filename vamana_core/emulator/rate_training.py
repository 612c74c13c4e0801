"""Fitting the rate network to ln R(0) by Levenberg-Marquardt, in float64."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from scipy.linalg import cho_factor, cho_solve

from vamana_core.emulator.networks import initial_rate, log_rate
from vamana_core.emulator.simulations import Rates, Split
from vamana_core.emulator.space import Space
from vamana_core.points import Array

__all__ = ["RateTraining"]

_ROUND = 10  # iterations
_BLOCK = 1024  # rows of the Jacobian at a time
_DAMPING = (1e-13, 1e4)
_KNEE = (
    1e-3  # beyond which an error counts by its size, not its square, so that a cliff does no harm
)
_MAX_BEND = 0.75  # of the second-order term over the first


class RateTraining:
    """Like `FlowTraining`. A step bends with the residuals' second derivative along it."""

    def __init__(
        self, space: Space, rates: Rates, split: Split, iterations: int, rng: np.random.Generator
    ) -> None:
        scaled, targets = space.scaled(rates.parameters), np.log(rates.rate)
        self._training = scaled[split.training], targets[split.training]
        self._validation = scaled[split.validation], targets[split.validation]
        self._length = min(_ROUND, iterations)
        self.rounds = -(-iterations // self._length)
        with jax.enable_x64():
            flat, self._unravel = ravel_pytree(initial_rate(*self._training, rng))
        self._initial = np.array(flat)

        def residuals(flat: Any, scaled: Any, targets: Any) -> Any:
            return log_rate(jnp, self._unravel(flat), scaled.T) - targets

        def bend(flat: Any, step: Any, *data: Any) -> Any:
            def slope(at: Any) -> Any:
                return jax.jvp(lambda x: residuals(x, *data), (at,), (step,))[1]

            return jax.jvp(slope, (flat,), (step,))[1]

        def pull(flat: Any, vector: Any, scaled: Any) -> Any:
            return jax.grad(lambda at: vector @ residuals(at, scaled, 0.0))(flat)

        self._residuals, self._bend, self._pull = jax.jit(residuals), jax.jit(bend), jax.jit(pull)
        self._jacobian = jax.jit(jax.vmap(pull, (None, 0, 0)))

    def start(self) -> dict[str, Any]:
        return {"flat": self._initial, "damping": 1e-4, "best": {}, "loss": np.inf}

    def advance(self, state: Mapping[str, Any], _: np.random.Generator) -> dict[str, Any]:
        """The state one round later. Its ``loss`` is the mean error of ln R in validation."""
        later = dict(state)
        with jax.enable_x64():
            for _step in range(self._length):
                later["flat"], later["damping"] = self._step(later["flat"], later["damping"])
                errors = np.asarray(self._residuals(later["flat"], *self._validation))
                if (loss := float(np.mean(abs(errors)))) < later["loss"]:
                    later |= {"best": jax.device_get(self._unravel(later["flat"])), "loss": loss}
        return later

    def _step(self, flat: Array, damping: float) -> tuple[Array, float]:
        if damping >= _DAMPING[1]:  # no step helps
            return flat, damping
        data = self._training
        errors = np.asarray(self._residuals(flat, *data))
        weight = 1 / np.hypot(errors / _KNEE, 1) / len(errors)
        curvature = np.zeros((len(flat), len(flat)))
        for start in range(0, len(errors), _BLOCK):
            rows = slice(start, start + _BLOCK)
            part = np.asarray(self._jacobian(flat, weight[rows, None] ** 0.5, data[0][rows, None]))
            curvature += part.T @ part
        gradient = self._pull(flat, weight * errors, data[0])
        while damping < _DAMPING[1]:
            root = cho_factor(curvature + damping * np.eye(len(flat)), check_finite=False)
            step = -cho_solve(root, gradient)
            bend = weight * self._bend(flat, step, *data)
            second = -cho_solve(root, self._pull(flat, bend, data[0]))
            trial = flat + step + second / 2
            is_straight = np.linalg.norm(second) <= _MAX_BEND * np.linalg.norm(step)
            after = np.asarray(self._residuals(trial, *data))
            if is_straight and np.hypot(after, _KNEE).sum() < np.hypot(errors, _KNEE).sum():
                return trial, max(damping / 2, _DAMPING[0])
            damping *= 3
        return flat, damping
