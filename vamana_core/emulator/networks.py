"""The flow and the rate network, written once: ``xp`` is JAX in training and numpy in a fit.

The flow is autoregressive, in the order m1, q, z, χ_eff. Each coordinate is carried to a uniform
number by its CDF given the earlier ones and the parameters θ, and a mask hides the later ones.

- For m1, q and χ_eff that CDF is a mixture of normals' in the coordinate's probit.
- For z the density is the space's measure times R(z)/R(0), whose logarithm is a polynomial in
  ln(1 + z) that vanishes at z = 0.

A CDF's coefficients are ``mixing(θ) @ features(earlier coordinates)``. A fit therefore works out
the features of its points once, and each new θ costs one small product at each point.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from vamana_core.emulator.space import Space
from vamana_core.points import Array

__all__ = [
    "Weights",
    "features",
    "initial_flow",
    "initial_rate",
    "log_mixture",
    "log_rate",
    "log_sum",
    "mixing",
    "mixture",
    "redshift_log_shares",
]

Weights = Mapping[str, Any]


class _Block(NamedTuple):
    """The sizes of one coordinate's share of the flow."""

    normals: int
    feature_layers: tuple[int, ...]
    sharpness: float  # the first features' slope, for each standard deviation of a coordinate
    parameter_layers: tuple[int, ...]


_BLOCKS = {
    "mass_1_source": _Block(12, (), 0.0, (64, 64, 64)),
    "mass_ratio": _Block(6, (32, 16), 3.0, (64, 64, 32)),
    "redshift": _Block(0, (16, 8), 0.7, (16, 8)),
    "chi_eff": _Block(6, (48, 32), 3.0, (48, 24)),
}
_RATE_LAYERS = (20, 20, 20)
_MAX_LOG_PRECISION = 7.0  # which keeps a coordinate that never varies finite
_LOG_ROOT_TWO_PI = float(np.log(2 * np.pi) / 2)


def _layers(xp: Any, weights: Weights, name: str, values: Any) -> Any:
    """Tanh layers on values over (input, point). A layer's last column is its bias."""
    depth = 0
    while (layer := weights.get(f"{name}_{depth}")) is not None:
        values = xp.tanh(layer[:, :-1] @ values + layer[:, -1:])
        depth += 1
    return values


def features(xp: Any, weights: Weights, name: str, units: Sequence[Any]) -> Any:
    """Over (feature, point), from the ``unit`` of each coordinate before this one."""
    if name == "mass_1_source":
        return xp.ones((1, 1), xp.float32)
    mean, std = weights[f"{name}_inputs"][..., None]
    values = _layers(xp, weights, f"{name}_features", (xp.stack(units[: len(mean)]) - mean) / std)
    return xp.concatenate([values, xp.ones_like(values[:1])])


def mixing(xp: Any, weights: Weights, name: str, scaled: Any) -> Any:
    """Over (coefficient, feature), for one θ as `Space.scaled` gives it."""
    hidden = _layers(xp, weights, f"{name}_parameters", scaled[:, None])[:, 0]
    return weights[f"{name}_offset"] + xp.tensordot(hidden, weights[f"{name}_output"], 1)


def log_sum(xp: Any, logarithms: Any) -> Any:
    """ln Σ exp over the first axis."""
    top = logarithms.max(0)
    return top + xp.log(xp.exp(logarithms - top).sum(0))


def mixture(xp: Any, weights: Weights, name: str, coefficients: Any) -> tuple[Any, Any, Any]:
    """Each normal's ln weight, up to a constant, its mean, and the inverse of its width.

    No width exceeds 1, so that the density stays bounded at the ends of the coordinate's range.
    """
    mean, std = weights[f"{name}_probit"]
    log_weight, place, log_precision = coefficients.reshape(3, -1, coefficients.shape[-1])
    precision = 1 + xp.exp(xp.minimum(log_precision, _MAX_LOG_PRECISION)) / std
    return log_weight, mean + std * place, precision


def log_mixture(xp: Any, weights: Weights, name: str, coefficients: Any, probit: Any) -> Any:
    """ln of the density per unit probit."""
    log_weight, mean, precision = mixture(xp, weights, name, coefficients)
    distance = (probit - mean) * precision
    exponent = log_weight - 0.5 * distance * distance
    top = exponent.max(0)
    height = xp.log((precision * xp.exp(exponent - top)).sum(0))
    return top + height - log_sum(xp, log_weight) - _LOG_ROOT_TWO_PI


def redshift_log_shares(space: Space, coefficients: Any) -> Any:
    """ln of the measure times R(z)/R(0), over (node, point). Their sum normalises p(z)."""
    measure = np.log(space.redshift_measure).astype(np.float32)
    return space.node_basis @ coefficients + measure[:, None]


def log_rate(xp: Any, weights: Weights, scaled: Any) -> Any:
    """ln R(0) for θ over (parameter, simulation)."""
    hidden = _layers(xp, weights, "rate", scaled)
    last = weights["rate_output"]
    return last[:-1] @ xp.concatenate([hidden, scaled]) + last[-1]


def _initial_layers(
    name: str, widths: Sequence[int], sharpness: float, rng: np.random.Generator
) -> dict[str, Array]:
    layers = {}
    for depth, (before, after) in enumerate(pairwise(widths)):
        slopes = rng.standard_normal((after, before)) / np.sqrt(before)
        bias = np.zeros(after)
        if not depth:  # each unit turns somewhere among the inputs
            slopes *= sharpness
            bias = (slopes * rng.uniform(-1.5, 1.5, slopes.shape)).sum(1)
        layers[f"{name}_{depth}"] = np.c_[slopes, bias]
    return layers


def initial_flow(
    space: Space, mergers: Array, rng: np.random.Generator
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The weights to train, and the fixed ones that standardise mergers like these."""
    free: dict[str, Array] = {}
    axes, fixed = space.axes(mergers), {}

    def moments(values: Array) -> tuple[float, float]:
        return values.mean(), max(values.std(), 1e-3)

    for place, name in enumerate(space.coordinates):
        block = _BLOCKS[name]
        widths = (len(space.ranges), *block.parameter_layers)
        free |= _initial_layers(f"{name}_parameters", widths, 1.5, rng)
        outputs = space.growth_degree if name == "redshift" else 3 * block.normals
        offset = np.zeros((outputs, 1 + sum(block.feature_layers[-1:])))
        if seen := axes[: place if space.spin_evolves else min(place, 2)]:
            layers = (len(seen), *block.feature_layers)
            free |= _initial_layers(f"{name}_features", layers, block.sharpness, rng)
            fixed[f"{name}_inputs"] = np.array([moments(axis.unit) for axis in seen]).T
        if name != "redshift":
            _, means, log_precisions = offset[:, -1].reshape(3, -1)
            means[:], log_precisions[:] = np.linspace(-1.2, 1.2, len(means)), 0.5
            fixed[f"{name}_probit"] = np.array(moments(axes[place].probit))
        free[f"{name}_offset"] = offset
        free[f"{name}_output"] = np.zeros((widths[-1], *offset.shape))
    return _single(free), _single(fixed)


def _single(weights: Weights) -> dict[str, Array]:
    return {name: array.astype(np.float32) for name, array in weights.items()}


def initial_rate(scaled: Array, log_rates: Array, rng: np.random.Generator) -> dict[str, Array]:
    """Weights that give the best plane through these rates, for θ over (simulation, parameter)."""
    plane = np.linalg.lstsq(np.c_[scaled, np.ones(len(scaled))], log_rates)[0]
    layers = _initial_layers("rate", (scaled.shape[1], *_RATE_LAYERS), 0.7, rng)
    return layers | {"rate_output": np.r_[np.zeros(_RATE_LAYERS[-1]), plane]}
