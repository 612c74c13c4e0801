"""Reads a campaign's noise curves."""

from functools import cache
from pathlib import Path
from typing import Literal

from vamana_core.cosmology import named_cosmology
from vamana_core.detection.campaign import Campaign, Epoch
from vamana_core.detection.noise import NoiseCurve, lal_noise_curve
from vamana_workflow.configuration import Study
from vamana_workflow.configuration.campaign import CampaignSettings
from vamana_workflow.readers.files import file_hash, naming
from vamana_workflow.readers.noise_text import read_noise

__all__ = ["read_campaign"]


def read_campaign(settings: CampaignSettings, study: Study) -> tuple[Campaign, dict[str, str]]:
    """The campaign, and the hashes of its noise files."""
    sources = {}

    @cache  # epochs often share a curve
    def curve(source: Path | str, kind: Literal["asd", "psd"]) -> NoiseCurve:
        if isinstance(source, str):
            with naming(f"{study.path}: no file is called {source!r}"):
                return lal_noise_curve(source)
        noise = read_noise(source, kind, settings.frequency_range)
        sources[study.source_name(source)] = file_hash(source)
        return noise

    epochs = []
    for epoch in settings.epochs:
        noise = {name.upper(): curve(source, "asd") for name, source in epoch.asd.items()}
        noise |= {name.upper(): curve(source, "psd") for name, source in epoch.psd.items()}
        epochs.append(Epoch(epoch.days, dict(sorted(noise.items()))))
    options = settings.model_dump(exclude={"epochs", "found"}, exclude_none=True)
    with naming(f"{study.path}: selection.campaign"):
        return Campaign(tuple(epochs), named_cosmology(study.cosmology), **options), sources
