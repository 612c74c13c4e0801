"""A trained emulator, evaluated with numpy alone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr, softmax

from vamana_core.emulator import networks
from vamana_core.emulator.space import Axis, Space, redshift_cdf
from vamana_core.points import Array

__all__ = ["Emulator", "Mixings", "log_terms"]

Mixings = Mapping[str, Array]
"""`networks.mixing` of each coordinate, at one θ."""

_QUADRATURES = {"mass_1_source": hermegauss(8), "mass_ratio": hermegauss(4)}


def log_terms(
    xp: Any, space: Space, weights: networks.Weights, scaled: Any, inputs: Mapping[str, Any]
) -> Any:
    """Over (coordinate, merger), ln of each density given the earlier coordinates.

    They are per unit probit, but for z, whose density is relative to the space's measure.
    ``inputs`` is from `Emulator.inputs`.
    """
    terms = []
    for name in space.coordinates:
        coefficients = networks.mixing(xp, weights, name, scaled) @ networks.features(
            xp, weights, name, inputs["units"]
        )
        if name == "redshift":
            total = networks.log_sum(xp, networks.redshift_log_shares(space, coefficients))
            terms.append((coefficients * inputs[name]).sum(0) - total)
        else:
            terms.append(networks.log_mixture(xp, weights, name, coefficients, inputs[name]))
    return xp.stack(terms)


@dataclass(frozen=True, eq=False, repr=False)
class Emulator:
    """The weights of a flow over a space, and of a rate network if the simulations had rates."""

    space: Space
    weights: Mapping[str, Array]

    def __repr__(self) -> str:
        return f"Emulator({self._digest})"

    @cached_property
    def _digest(self) -> str:
        digest = sha256(repr(self.space).encode())
        for name, array in sorted(self.weights.items()):
            digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()[:16]

    @property
    def has_rate(self) -> bool:
        return "rate_output" in self.weights

    @staticmethod
    def inputs(space: Space, mergers: Array) -> dict[str, Array]:
        """What the flow needs of mergers over (coordinate, ..., merger), in float32."""
        axes = space.axes(mergers)
        inputs = {
            name: space.growth_basis(axis.unit) if name == "redshift" else axis.probit
            for name, axis in zip(space.coordinates, axes, strict=True)
        } | {"units": np.array([axis.unit for axis in axes[:3]])}
        return {name: array.astype(np.float32) for name, array in inputs.items()}

    def rate(self, parameters: Array) -> Array:
        """R(0) in Gpc⁻³ yr⁻¹, for parameters over (simulation, parameter)."""
        return np.exp(networks.log_rate(np, self.weights, self.space.scaled(parameters).T))

    def mixing(self, name: str, parameters: Array) -> Array:
        scaled = self.space.scaled(parameters).astype(np.float32)
        return networks.mixing(np, self.weights, name, scaled)

    def features(self, name: str, *units: Array) -> Array:
        return networks.features(np, self.weights, name, [u.astype(np.float32) for u in units])

    def log_density(self, parameters: Array, mergers: Array) -> Array:
        """ln p per unit m1, q and any χ_eff, and relative to the space's measure in z."""
        scaled = self.space.scaled(parameters).astype(np.float32)
        terms = log_terms(np, self.space, self.weights, scaled, self.inputs(self.space, mergers))
        axes = self.space.axes(mergers)
        return terms.sum(0) + sum(axis.log_probit_slope for axis in axes[:2] + axes[3:])

    def uniforms(self, parameters: Array, mergers: Array) -> Iterator[Array]:
        """The flow's image of each coordinate: uniform, if the mergers follow its density."""
        axes = self.space.axes(mergers)
        units = [axis.unit for axis in axes]
        for name, axis in zip(self.space.coordinates, axes, strict=True):
            coefficients = self.mixing(name, parameters) @ self.features(name, *units)
            if name == "redshift":
                shares = softmax(networks.redshift_log_shares(self.space, coefficients), 0)
                yield redshift_cdf(shares, axis.unit)
            else:
                log_weight, mean, precision = networks.mixture(np, self.weights, name, coefficients)
                yield (softmax(log_weight, 0) * ndtr((axis.probit - mean) * precision)).sum(0)

    def log_local_share(self, coefficients: Array) -> Array:
        """ln p(z = 0 | m1, q) relative to the measure, from the coefficients of z."""
        return -networks.log_sum(np, networks.redshift_log_shares(self.space, coefficients))

    def log_local_total(self, mixings: Mixings) -> float:
        """ln of its mean over p(m1, q), by Gauss-Hermite quadrature within each normal."""
        units: list[Array] = []
        weight = np.ones(1)
        for name, (nodes, node_weights) in _QUADRATURES.items():
            coefficients = mixings[name] @ self.features(name, *units)
            log_weight, mean, precision = networks.mixture(np, self.weights, name, coefficients)
            unit = Axis.unit_at(mean + nodes[:, None, None] / precision)
            units = [np.broadcast_to(each, unit.shape).ravel() for each in (*units, unit)]
            weight = (node_weights[:, None, None] * softmax(log_weight, 0) * weight).ravel()
        shares = self.log_local_share(mixings["redshift"] @ self.features("redshift", *units))
        return float(np.log(weight @ np.exp(shares, dtype=float) / weight.sum()))
