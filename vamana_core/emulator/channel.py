"""An emulator as a channel.

masses ∝ p(m1)·p(q | m1)·p(z = 0 | m1, q), since a channel's masses are those at z = 0.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from vamana_core.emulator import networks
from vamana_core.emulator.space import Axis
from vamana_core.emulator.trained import Emulator
from vamana_core.fast_math import LOG2_E, LOG2_ZERO
from vamana_core.isotropic_spins import chi_eff_density
from vamana_core.models.channel import Binaries, Channel, Factor, SpinVariable, Values
from vamana_core.models.ranges import Range
from vamana_core.points import Array

__all__ = ["EmulatedChannel"]

_BLOCK = 4096  # binaries at a time, whose intermediate arrays then stay in the processor's cache
_MASSES = ("mass_1_source", "mass_ratio", "redshift")


@dataclass(frozen=True)
class EmulatedChannel(Channel):
    """The population that an emulator has learnt.

    Attributes
    ----------
    uses_chi_eff
        If not, spins are isotropic with sizes uniform up to 0.99, whatever the parameters.
    predicts_rate
        If not, the rate is marginalised.
    """

    emulator: Emulator
    uses_chi_eff: bool
    predicts_rate: bool

    @property
    def mass_range(self) -> Range:
        return self.emulator.space.mass_range

    @property
    def spin_variable(self) -> SpinVariable:
        return "chi_eff"

    @property
    def cost(self) -> tuple[float, float]:
        return 500_000, 110.0 + 60.0 * self.uses_chi_eff

    def _parameters(self, values: Values) -> Array:
        return np.array([values[name] for name in self.emulator.space.ranges])

    def _blocks(self, binaries: Binaries) -> Iterator[tuple[slice, list[Axis]]]:
        mergers = np.array([getattr(binaries, name) for name in self.emulator.space.coordinates])
        for start in range(0, len(binaries), _BLOCK):
            rows = slice(start, start + _BLOCK)
            yield rows, self.emulator.space.axes(mergers[:, rows])

    def _log_mixture(self, name: str, axis: Axis, *before: Axis) -> Callable[[Array], Array]:
        """ln of a coordinate's density at a block's binaries, given its mixing."""
        features = self.emulator.features(name, *(each.unit for each in before))
        probit, slope = _single(axis.probit), _single(axis.log_probit_slope)
        weights = self.emulator.weights
        return lambda mixing: (
            networks.log_mixture(np, weights, name, mixing @ features, probit) + slope
        )

    def masses(self, binaries: Binaries) -> Factor:
        emulator = self.emulator
        blocks = [
            (
                rows,
                self._log_mixture("mass_1_source", mass),
                self._log_mixture("mass_ratio", ratio, mass),
                emulator.features("redshift", mass.unit, ratio.unit),
            )
            for rows, (mass, ratio, *_) in self._blocks(binaries)
        ]

        def add(values: Values, out: Array) -> None:
            parameters = self._parameters(values)
            mixings = {name: emulator.mixing(name, parameters) for name in _MASSES}
            total = emulator.log_local_total(mixings)
            for rows, mass, ratio, features in blocks:
                local = emulator.log_local_share(mixings["redshift"] @ features) - total
                both = mass(mixings["mass_1_source"]) + ratio(mixings["mass_ratio"])
                _add_logarithm(both + local, out[rows])

        return add

    def spin(self, binaries: Binaries) -> Factor:
        if not self.uses_chi_eff:
            fixed = _single(np.log(chi_eff_density(binaries.chi_eff, binaries.mass_ratio)))
            return lambda _, out: _add_logarithm(fixed, out)
        blocks = [
            (rows, self._log_mixture("chi_eff", axes[3], *axes[:3]))
            for rows, axes in self._blocks(binaries)
        ]

        def add(values: Values, out: Array) -> None:
            mixing = self.emulator.mixing("chi_eff", self._parameters(values))
            for rows, spin in blocks:
                _add_logarithm(spin(mixing), out[rows])

        return add

    def growth(self, binaries: Binaries) -> Factor:
        blocks = [
            (
                rows,
                self.emulator.features("redshift", mass.unit, ratio.unit),
                self.emulator.space.growth_basis(redshift.unit),
                _single(np.where(np.isfinite(redshift.log_slope), 0, -np.inf)),
            )
            for rows, (mass, ratio, redshift, *_) in self._blocks(binaries)
        ]

        def add(values: Values, out: Array) -> None:
            mixing = self.emulator.mixing("redshift", self._parameters(values))
            for rows, features, basis, cut in blocks:
                _add_logarithm(np.einsum("kn,kn->n", mixing @ features, basis) + cut, out[rows])

        return add

    def rate(self, values: Values) -> float | None:
        if not self.predicts_rate:
            return None
        return self.emulator.rate(self._parameters(values)[None]).item()


def _single(values: Array) -> Array:
    return values.astype(np.float32)


def _add_logarithm(natural: Array, out: Array) -> None:
    out += np.maximum(natural * LOG2_E, LOG2_ZERO)
