"""The study's ``[catalog]`` table."""

from typing import Annotated, Self

from pydantic import (
    Field,
    model_validator,
)

from vamana_core.sampling_prior import DistancePrior, MassPrior
from vamana_workflow.configuration.fields import Integer, Names, Paths, Positive, Table, choice

__all__ = ["CatalogSettings", "EventOverride", "SamplingPriorSettings"]


class SamplingPriorSettings(Table):
    """The prior under which posterior samples were drawn."""

    masses: Annotated[MassPrior, choice(MassPrior)]
    distance: Annotated[DistancePrior, choice(DistancePrior)]
    max_spin: Annotated[Positive, Field(le=1)] = 1.0


class EventOverride(Table):
    """What differs for one event."""

    prior: SamplingPriorSettings


class CatalogSettings(Table):
    """The events: files, folders or patterns, and which of their samples to use."""

    home = "under [catalog]"

    events: Paths
    include: Names | None = None
    exclude: Names = ()
    max_samples: Annotated[Integer, Field(ge=1)] | None = None
    prior: SamplingPriorSettings | None = None
    overrides: dict[str, EventOverride] = {}

    @model_validator(mode="after")
    def _one_filter(self) -> Self:
        if self.include is not None and self.exclude:
            raise ValueError("has both include and exclude. Keep one of them.")
        return self
