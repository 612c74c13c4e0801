"""Prior ranges of the chirp-mass mixture: the presets and overrides of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from vamana_core.errors import InputError
from vamana_core.models.ranges import Range, resolve_ranges
from vamana_core.points import MAX_SPIN
from vamana_core.reference import Reference

__all__ = ["MixturePrior", "Preset", "RedshiftEvolution", "mixture_prior"]

Preset = Literal["o1o2", "gwtc3", "auto"]
RedshiftEvolution = Literal["none", "shared", "per_component"]

# Every range lies within these. Narrower widths are beyond the kernel's float32 columns.
_LIMITS = {
    "chirp_mass_mean": (0.01, 1e4),
    "chirp_mass_relative_std": (0.002, 10.0),
    "spin_mean": (-MAX_SPIN, MAX_SPIN),
    "spin_std": (0.005, 10.0),
    "q_slope": (-50.0, 50.0),
    "q_min": (0.001, 0.999),
    "kappa": (-30.0, 30.0),
}


@dataclass(frozen=True)
class MixturePrior:
    """Weights are flat Dirichlet, ``chirp_mass_mean`` is log-uniform and the rest are uniform."""

    n_components: int
    redshift_evolution: RedshiftEvolution
    chirp_mass_mean: Range
    chirp_mass_relative_std: Range
    spin_mean: Range
    spin_std: Range
    q_slope: Range
    q_min: Range
    kappa: Range

    def ranges(self) -> dict[str, Range]:
        """The ranges in the order of a component's parameters."""
        return {name: getattr(self, name) for name in _LIMITS}


def mixture_prior(
    preset: Preset,
    overrides: Mapping[str, Range],
    *,
    n_components: int,
    reference: Reference,
    redshift_evolution: RedshiftEvolution | None = None,
) -> MixturePrior:
    """A preset's ranges for this many components, with some of them replaced."""
    widening = math.sqrt(15 / n_components)
    ranges = {
        "chirp_mass_mean": (0.9 * reference.chirp_mass_low, 1.05 * reference.chirp_mass_high),
        "chirp_mass_relative_std": (0.05, 0.15 * max(widening, 1)),
        "spin_mean": (-0.7, 0.7),
        "spin_std": (0.05, 0.5 * widening),
        "q_slope": (-7.0, 2.0),
        "q_min": (0.1, 0.95),
        "kappa": (-1.0, 6.0),
    }
    evolution: RedshiftEvolution = "shared"
    if preset == "o1o2":
        evolution = "none"
        ranges["chirp_mass_mean"] = (7.0, 40.0)
        ranges["chirp_mass_relative_std"] = (0.05, 0.15 * widening)
        ranges["spin_std"] = (0.05, 0.25 * widening)
        ranges["q_slope"] = (-7.0, 1.0)
    elif preset == "gwtc3":
        evolution = "per_component"
        ranges["chirp_mass_mean"] = (5.2, 67.0)
        ranges["chirp_mass_relative_std"] = (0.02, 0.15 * max(widening, 1))
        ranges["spin_mean"] = (-0.5, 0.5)
        ranges["kappa"] = (-1.0, 4.0)
    evolution = redshift_evolution or evolution
    ranges = resolve_ranges(ranges, overrides, _LIMITS)
    if evolution == "none":
        if any(overrides.get("kappa", ())):
            raise InputError(
                'kappa has a prior range, but redshift_evolution is "none", which fixes it at 0. '
                'Remove the range, or choose "shared" or "per_component".'
            )
        ranges["kappa"] = (0.0, 0.0)
    return MixturePrior(n_components, evolution, **ranges)
