"""``kind = "module:Class"``."""

from collections.abc import Mapping
from pathlib import Path

from vamana_core.models.channel import Channel
from vamana_core.models.normalisation import check_normalisation
from vamana_core.models.own_channel import own_channel
from vamana_core.models.parametric import Parametric
from vamana_core.models.protocol import Model
from vamana_core.models.ranges import Range
from vamana_workflow.configuration.models.base import ChannelSettings
from vamana_workflow.readers.own_class import read_class

__all__ = ["Settings"]


class Settings(ChannelSettings):
    """The user's own model."""

    def channel(self, priors: Mapping[str, Range], folder: Path | None) -> Channel:
        channel = own_channel(read_class(self.kind, folder), priors)
        check_normalisation(channel, self.kind)
        return channel

    def notes(self, model: Model) -> list[str]:
        assert isinstance(model, Parametric)
        worst = check_normalisation(model.channels[0][1], self.kind)
        return [f"normalised to {worst:.2%} or better at draws from its prior"]
