"""``kind = "power_law_peak"``."""

from collections.abc import Mapping
from pathlib import Path

from vamana_core.models.channel import Channel
from vamana_core.models.power_law_peak import PowerLawPeak
from vamana_core.models.ranges import Range
from vamana_workflow.configuration.models.base import ChannelSettings

__all__ = ["Settings"]


class Settings(ChannelSettings):
    """Power Law + Peak."""

    def channel(self, priors: Mapping[str, Range], folder: Path | None) -> Channel:
        return PowerLawPeak.with_ranges(priors)
