"""Reads a campaign's noise curves, and checks that it reaches the events."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from vamana_core.cosmology import named_cosmology
from vamana_core.dataset import MIN_SHARE_COVERED, Event
from vamana_core.detection.campaign import Campaign, Epoch
from vamana_core.detection.noise import NoiseCurve, lal_noise_curve
from vamana_core.errors import InputError
from vamana_workflow.configuration import Study
from vamana_workflow.configuration.campaign import CampaignSettings
from vamana_workflow.readers.files import file_hash, naming
from vamana_workflow.readers.noise_text import read_noise
from vamana_workflow.store.checksums import intact_attributes

__all__ = ["cut_at_max_redshift", "read_campaign"]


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
    options = settings.model_dump(exclude={"epochs", "found", "target_variance"}, exclude_none=True)
    with naming(f"{study.path}: selection.campaign"):
        return Campaign(tuple(epochs), named_cosmology(study.cosmology), **options), sources


def cut_at_max_redshift(study: Study, events: Sequence[Event]) -> tuple[Event, ...]:
    """The events, with no weight beyond the end of the study's campaign, or of a stored one.

    Nothing merges there, so it must count neither in VT nor in the events' likelihoods.
    """
    own = study.selection.campaign
    ends = {"selection.campaign": own.max_redshift if own else None}
    for path in study.selection.injections or ():
        ends[f"the campaign in {path}"] = _stored_max_redshift(path)
    for campaign, end in ends.items():
        if end is None:
            continue
        for event in events:
            if (share := np.mean(event.samples.redshift <= end)) < MIN_SHARE_COVERED:
                raise InputError(
                    f"{study.path}: {campaign} ends at max_redshift = {end:g}, but only "
                    f"{share:.0%} of the samples of {event.name} lie within it. Raise "
                    "max_redshift, or leave it out."
                )
        events = [Event(e.name, e.samples.reweighted(e.samples.redshift <= end)) for e in events]
    return tuple(events)


def _stored_max_redshift(path: Path) -> float | None:
    described = intact_attributes(path / "study") if path.is_dir() else None
    campaign = json.loads(described["study"])["selection"].get("campaign") if described else None
    return campaign["max_redshift"] if campaign else None
