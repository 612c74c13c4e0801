"""Events and their selection, cut to the one region that the injections cover."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vamana_core.errors import InputError
from vamana_core.points import Array, Points, component_masses

__all__ = ["MIN_SHARE_COVERED", "Coverage", "Dataset", "Event", "make_dataset"]

MIN_SHARE_COVERED = 0.1
_MUST_REACH = ("spin_1z", "spin_2z", "redshift")
_MAX_SHARE_UNREACHED = 0.2


@dataclass(frozen=True, eq=False)
class Event:
    """One merger. Its likelihood is Σ weight·p(θ) over its posterior samples."""

    name: str
    samples: Points


@dataclass(frozen=True)
class Coverage:
    """The source-frame masses that the found injections span.

    Where nothing was injected, mergers would seem undetectable while events' samples still
    counted, and a fit would pile up there.
    """

    chirp_mass: tuple[float, float]
    mass_1: tuple[float, float]
    mass_2: tuple[float, float]
    min_mass_ratio: float

    @classmethod
    def spanned_by(cls, injections: Points) -> "Coverage":
        """The region of these injections."""
        chirp_mass = injections.chirp_mass_source
        masses = (chirp_mass, *component_masses(chirp_mass, injections.mass_ratio))
        chirp, heavier, lighter = map(_span, masses)
        return cls(chirp, heavier, lighter, float(injections.mass_ratio.min()))

    def ranges(self) -> dict[str, tuple[float, float]]:
        """The region, by the name of each quantity that bounds it."""
        return {
            "chirp_mass_source": self.chirp_mass,
            "mass_1_source": self.mass_1,
            "mass_2_source": self.mass_2,
            "mass_ratio": (self.min_mass_ratio, 1.0),
        }

    def chirp_mass_limits(self, mass_ratio: Array) -> tuple[Array, Array]:
        """The covered interval of chirp mass at each mass ratio. Where empty, its ends meet."""
        per_chirp_mass = np.stack(
            [np.ones_like(mass_ratio), *component_masses(1.0, mass_ratio)], -1
        )
        lows, highs = np.transpose([self.chirp_mass, self.mass_1, self.mass_2])
        low, high = (lows / per_chirp_mass).max(-1), (highs / per_chirp_mass).min(-1)
        return low, np.where(mass_ratio >= self.min_mass_ratio, np.maximum(low, high), low)

    def contains(self, points: Points) -> Array:
        """Which of the points lie inside."""
        low, high = self.chirp_mass_limits(points.mass_ratio)
        return (low <= points.chirp_mass_source) & (points.chirp_mass_source < high)


@dataclass(frozen=True, eq=False)
class Dataset:
    """All that the likelihood needs. Made by `make_dataset`.

    With no injections there are no selection effects: VT = 1, and there is no rate. With no events
    either, the likelihood is flat.
    """

    events: tuple[Event, ...]
    injections: Points | None = None
    coverage: Coverage | None = None

    def groups(self) -> list[tuple[str, Points]]:
        """The named groups of points that the likelihood sums over; any injections come last."""
        events = [(event.name, event.samples) for event in self.events]
        return events if self.injections is None else [*events, ("injections", self.injections)]


def _span(values: Array) -> tuple[float, float]:
    return float(values.min()), float(values.max())


def _require_reach(event: Event, reach: dict[str, tuple[float, float]]) -> None:
    """Refuse injections that stop short in spin or redshift, where no sample is cut."""
    for name, (low, high) in reach.items():
        values = getattr(event.samples, name)
        beyond = (values > high) | ((values < low) & (name != "redshift"))
        share = np.mean(beyond & (event.samples.weight > 0))
        if share > _MAX_SHARE_UNREACHED:
            raise InputError(
                f"{event.name}: {share:.0%} of its samples lie beyond the found injections, whose "
                f"{name} runs from {low:.3g} to {high:.3g}. Mergers there would seem undetectable. "
                "Use wider injections, or exclude the event."
            )


def make_dataset(events: Sequence[Event], injections: Points | None) -> Dataset:
    """Join events to their found injections; samples outside the coverage get weight zero."""
    if injections is None:
        return Dataset(tuple(events))
    injections = injections[injections.weight > 0]
    if not events or not len(injections):
        raise InputError(
            f"{len(events)} events and {len(injections)} found injections. Give some of each."
        )
    coverage = Coverage.spanned_by(injections)
    reach = {name: _span(getattr(injections, name)) for name in _MUST_REACH}
    covered = []
    for event in events:
        _require_reach(event, reach)
        inside = coverage.contains(event.samples)
        if inside.mean() < MIN_SHARE_COVERED:
            low, high = coverage.chirp_mass
            raise InputError(
                f"{event.name}: {inside.mean():.1%} of its samples lie where injections were found "
                f"(chirp mass {low:.3g} to {high:.3g}, m2 above {coverage.mass_2[0]:.3g}, m1 below "
                f"{coverage.mass_1[1]:.3g}, q above {coverage.min_mass_ratio:.2g}), but "
                f"{MIN_SHARE_COVERED:.0%} must. Exclude the event or use wider injections."
            )
        covered.append(Event(event.name, event.samples.reweighted(inside)))
    return Dataset(tuple(covered), injections, coverage)
