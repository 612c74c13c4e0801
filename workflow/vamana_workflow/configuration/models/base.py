"""What the settings of every kind of model have in common."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from vamana_core.errors import InputError
from vamana_core.models.channel import Channel
from vamana_core.models.parametric import Parametric
from vamana_core.models.protocol import Model
from vamana_core.models.ranges import Range
from vamana_core.reference import Reference
from vamana_workflow.configuration.fields import Integer, Prior, Sweep, Table

__all__ = ["ChannelSettings", "ComponentCounts", "Context", "ModelSettings", "refuse_growth"]

ComponentCounts = Sweep[Annotated[Integer, Field(ge=1, le=50)]]


@dataclass(frozen=True)
class Context:
    """What a model may depend on besides its own table.

    Attributes
    ----------
    has_redshift
        False without selection effects.
    folder
        That of the study file. None for a study that a store gave: no file may then be read.
    """

    reference: Reference
    has_redshift: bool
    folder: Path | None


def refuse_growth(priors: Mapping[str, Range], *names: str) -> None:
    """For a study with no selection: these parameters of growth may only be fixed at zero."""
    for name in names:
        if any(priors.get(name, ())):
            raise InputError(
                f"{name} has a prior, but a study with no selection does not model redshift. "
                "Remove it."
            )


class ModelSettings(Table):
    """One ``[models.<label>]``."""

    home = "under [models.<label>]"

    kind: str

    def build(self, context: Context) -> list[Model]:
        """A model for each fit that it asks for."""
        raise NotImplementedError

    def notes(self, model: Model) -> list[str]:
        """What `check` says of one of them besides its kind and ranges."""
        return []


class ChannelSettings(ModelSettings):
    """A model of one channel, whose ``priors`` replace or fix some of the channel's own."""

    priors: dict[str, Prior] = {}

    def channel(self, priors: Mapping[str, Range], folder: Path | None) -> Channel:
        """The channel with these priors in place of its own."""
        raise NotImplementedError

    def build(self, context: Context) -> list[Model]:
        channel = self.channel(self.priors, context.folder)
        if not context.has_redshift and channel.has_standard_growth:
            refuse_growth(self.priors, "kappa")
            channel = self.channel(self.priors | {"kappa": (0.0, 0.0)}, context.folder)
        channels = (("population", channel),)
        return [Parametric(self.kind, channels, context.reference, context.has_redshift)]
