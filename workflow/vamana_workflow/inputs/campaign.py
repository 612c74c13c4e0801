"""Reads a campaign's noise curves, and checks that it reaches the events."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from vamana_core.cosmology import named_cosmology
from vamana_core.dataset import Event
from vamana_core.detection.campaign import Campaign, Epoch
from vamana_core.detection.noise import NoiseCurve, lal_noise_curve
from vamana_core.errors import InputError
from vamana_workflow.configuration import Study
from vamana_workflow.configuration.campaign import CampaignSettings
from vamana_workflow.readers.files import file_hash, naming
from vamana_workflow.readers.noise_text import read_noise
from vamana_workflow.store.checksums import intact_attributes

__all__ = ["check_max_redshift", "read_campaign"]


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


def check_max_redshift(study: Study, events: Sequence[Event]) -> None:
    """Refuse events with samples beyond the end of the study's campaign, or of a stored one.

    Mergers there would count in the events' likelihoods but not in VT, which biases a fit.
    """
    own = study.selection.campaign
    ends = {"selection.campaign": own.max_redshift if own else None}
    for path in study.selection.injections or ():
        ends[f"the campaign in {path}"] = _stored_max_redshift(path)
    for campaign, end in ends.items():
        beyond = [event for event in events if end and event.samples.redshift.max() > end]
        if beyond:
            furthest = max(beyond, key=lambda event: event.samples.redshift.max())
            raise InputError(
                f"{campaign} ends at max_redshift = {end:g}, but {len(beyond)} of the "
                f"{len(events)} events reach beyond it, {furthest.name} to redshift "
                f"{furthest.samples.redshift.max():.4g}. That would bias the fit. "
                "Raise max_redshift above this, or leave it out."
            )


def _stored_max_redshift(path: Path) -> float | None:
    described = intact_attributes(path / "study") if path.is_dir() else None
    campaign = json.loads(described["study"])["selection"].get("campaign") if described else None
    return campaign["max_redshift"] if campaign else None
