"""The study file as a whole."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    field_validator,
    model_validator,
)

from vamana_core.cosmology import named_cosmology
from vamana_workflow.configuration.catalog import CatalogSettings
from vamana_workflow.configuration.fields import Integer, Table
from vamana_workflow.configuration.loading import load_table
from vamana_workflow.configuration.models import AnyModel, ModelSettings
from vamana_workflow.configuration.sampler import SamplerSettings
from vamana_workflow.configuration.selection import SelectionSettings

__all__ = ["Study", "load_study"]


class Study(Table):
    """A study file with its defaults filled in and its paths made absolute."""

    home = "at the top, before any [table]"

    path: Path
    seed: Annotated[Integer, Field(ge=0, lt=2**63)] = 1
    cosmology: Annotated[str, AfterValidator(lambda name: named_cosmology(name).name)] = "Planck15"
    catalog: CatalogSettings
    selection: SelectionSettings = Field(default={}, validate_default=True)  # type: ignore[assignment]
    models: Annotated[dict[str, AnyModel], Field(min_length=1, max_length=100)]
    sampler: SamplerSettings = Field(default_factory=SamplerSettings)

    @property
    def folder(self) -> Path | None:
        """That of the study file. A study rebuilt from a store has none, and may read nothing."""
        return self.path and self.path.parent

    def source_name(self, path: Path) -> str:
        """How a store names an input file: relative to the study file, where it lies below it."""
        folder = self.path.parent
        return os.fspath(path.relative_to(folder) if path.is_relative_to(folder) else path)

    @field_validator("models", mode="before")
    @classmethod
    def _labelled(cls, models: Any) -> Any:
        for label, model in models.items() if isinstance(models, dict) else ():
            named = label.isprintable() and label == label.strip() != ""
            if not named or not isinstance(model, dict | ModelSettings):
                raise ValueError(f"{label!r} is no model. Give each a table like [models.mixture].")
        return models

    @model_validator(mode="after")
    def _evolution_needs_selection(self) -> Self:
        for label, model in self.models.items():
            evolution = getattr(model, "redshift_evolution", None)
            if not self.selection.has_effects and evolution not in (None, "none"):
                raise ValueError(
                    f"models.{label}.redshift_evolution is {evolution!r}, but a "
                    "study with no selection does not model redshift. Remove the key."
                )
        return self


def load_study(path: Path) -> Study:
    """Read and validate a study file. The files that it names are not opened."""
    return load_table(path, Study)
