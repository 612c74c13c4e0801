"""Primordial black holes as a formation channel, alone or beside an astrophysical one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from vamana_core.isotropic_spins import chi_eff_density
from vamana_core.likelihood.table import RATE_PRIOR
from vamana_core.models.channel import Binaries, Channel, Factor, SpinVariable, Values
from vamana_core.models.ranges import Range, resolve_ranges
from vamana_core.pbh.accretion import CUTOFF_LIMITS
from vamana_core.pbh.laws import BONDI_HOYLE, AccretionLaw
from vamana_core.pbh.mass_density import mass_factor, merger_rate
from vamana_core.pbh.mergers import MASS_RANGE, PRIORS, rate_growth
from vamana_core.pbh.spin_density import chi_eff_factor
from vamana_core.points import Array

__all__ = ["ASTROPHYSICAL_RATE", "LIMITS", "Primordial", "WithFreeRate"]

LIMITS = {
    "mass_scale": (2.0, 100.0),
    "mass_width": (0.1, 1.5),
    "log10_fraction": (-7.0, -1.0),
    "cutoff_redshift": CUTOFF_LIMITS,
}
"""Within which the priors must lie."""

ASTROPHYSICAL_RATE = "log10_astrophysical_rate"


def _fixed(density: Array) -> Factor:
    logarithm = np.log2(density).astype(np.float32)

    def add(values: Values, out: Array) -> None:
        out += logarithm

    return add


@dataclass(frozen=True)
class Primordial(Channel):
    """A lognormal mass function at formation, changed by accretion until a cut-off redshift.

    Attributes
    ----------
    chi_eff_width
        h, by which the predicted χ_eff is smoothed. With None the spins are not predicted, but
        isotropic with sizes uniform up to 0.99, so that they say nothing of the parameters.
    has_rate
        Whether the predicted rate is used. If not, f acts through the masses' shape alone.
    """

    law: AccretionLaw = BONDI_HOYLE
    chi_eff_width: float | None = 0.05
    has_rate: bool = True

    @classmethod
    def with_ranges(
        cls,
        overrides: Mapping[str, Range],
        *,
        law: AccretionLaw = BONDI_HOYLE,
        chi_eff_width: float | None = 0.05,
        has_rate: bool = True,
    ) -> Self:
        """The channel under its default priors, with some of them replaced."""
        return cls(resolve_ranges(PRIORS, overrides, LIMITS), law, chi_eff_width, has_rate)

    @property
    def mass_range(self) -> Range:
        return MASS_RANGE

    @property
    def spin_variable(self) -> SpinVariable:
        return "chi_eff"

    @property
    def cost(self) -> tuple[float, float]:
        return (50_000, 3.5) if self.chi_eff_width is None else (60_000, 9.5)

    def masses(self, binaries: Binaries) -> Factor:
        return mass_factor(binaries.mass_1_source, binaries.mass_ratio, self.law)

    def spin(self, binaries: Binaries) -> Factor:
        if self.chi_eff_width is None:
            return _fixed(chi_eff_density(binaries.chi_eff, binaries.mass_ratio))
        masses = binaries.mass_1_source, binaries.mass_ratio
        return chi_eff_factor(*masses, binaries.chi_eff, self.chi_eff_width, self.law)

    def growth(self, binaries: Binaries) -> Factor:
        return _fixed(rate_growth(binaries.redshift))

    def rate(self, values: Values) -> float | None:
        return merger_rate(values, self.law) if self.has_rate else None


@dataclass(frozen=True)
class WithFreeRate(Channel):
    """Another channel, with log10 of its rate at z = 0 as one more parameter."""

    shape: Channel

    @classmethod
    def of(cls, shape: Channel, log10_rate: Range | None = None) -> Self:
        """By default the rate's prior is the one under which other models marginalise theirs."""
        default = math.log10(RATE_PRIOR[0]), math.log10(RATE_PRIOR[1])
        prior = {ASTROPHYSICAL_RATE: log10_rate or default}
        limits = {ASTROPHYSICAL_RATE: (-6.0, 6.0)}
        return cls({**shape.priors, **resolve_ranges(prior, {}, limits)}, shape)

    @property
    def mass_range(self) -> Range:
        return self.shape.mass_range

    @property
    def spin_variable(self) -> SpinVariable:
        return self.shape.spin_variable

    @property
    def cost(self) -> tuple[float, float]:
        return self.shape.cost

    def masses(self, binaries: Binaries) -> Factor:
        return self.shape.masses(binaries)

    def spin(self, binaries: Binaries) -> Factor:
        return self.shape.spin(binaries)

    def growth(self, binaries: Binaries) -> Factor:
        return self.shape.growth(binaries)

    def rate(self, values: Values) -> float | None:
        return 10 ** values[ASTROPHYSICAL_RATE]
