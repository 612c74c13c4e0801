"""The study's ``[catalog]`` table."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from vamana_core.cosmology import named_cosmology
from vamana_core.sampling_prior import DistancePrior, MassPrior, SamplingPrior, SpinPrior
from vamana_workflow.configuration.fields import (
    Integer,
    Names,
    Number,
    Paths,
    Positive,
    Table,
    choice,
    resolve_path,
)

__all__ = ["CatalogSettings", "EventOverride", "SamplingPriorSettings"]

_File = Annotated[Path, BeforeValidator(resolve_path)]
_Label = Annotated[str, Field(min_length=1)]


class SamplingPriorSettings(Table):
    """The prior under which posterior samples were drawn."""

    masses: Annotated[MassPrior, choice(MassPrior)]
    distance: Annotated[DistancePrior, choice(DistancePrior)]
    max_spin: Annotated[Positive, Field(le=1)] = 1.0
    spins: Annotated[SpinPrior, choice(SpinPrior)] = "isotropic"
    cosmology: Annotated[str, AfterValidator(lambda name: named_cosmology(name).name)] | None = None

    def sampling_prior(self) -> SamplingPrior:
        """The prior that these settings describe."""
        return SamplingPrior(**self.model_dump())


class EventOverride(Table):
    """What differs for one event."""

    label: _Label | None = None
    prior: SamplingPriorSettings | None = None


class CatalogSettings(Table):
    """The events: files of posterior samples or a table of exact values, and which to use."""

    home = "under [catalog]"

    events: Paths | None = None
    observations: _File | None = None
    include: Names | None = None
    exclude: Names = ()
    far_table: _File | None = None
    min_secondary_mass: Annotated[Number, Field(ge=0)] = 3.0
    label: _Label | None = None
    max_samples: Annotated[Integer, Field(ge=1)] | None = None
    prior: SamplingPriorSettings | None = None
    overrides: dict[str, EventOverride] = {}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.events is None) == (self.observations is None):
            raise ValueError(
                'needs exactly one of events = "PATTERN", for posterior samples, and '
                'observations = "FILE", for a table of exact values.'
            )
        for key in ("label", "max_samples", "prior", "overrides"):
            if self.observations and getattr(self, key):
                raise ValueError(f"has {key}, but exact observations have no samples. Remove it.")
        return self

    @model_validator(mode="after")
    def _one_filter(self) -> Self:
        if self.include is not None and self.exclude:
            raise ValueError("has both include and exclude. Keep one of them.")
        return self
