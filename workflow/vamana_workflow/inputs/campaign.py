"""Reads the noise curves of a campaign or a semi-analytic selection, and cuts events to them."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from vamana_core.cosmology import named_cosmology
from vamana_core.dataset import MIN_SHARE_COVERED, Event
from vamana_core.detection.campaign import Campaign, Epoch
from vamana_core.detection.noise import NoiseCurve, lal_noise_curve
from vamana_core.detection.semi_analytic import MAX_REDSHIFT, SemiAnalytic
from vamana_core.errors import InputError
from vamana_core.points import Points
from vamana_workflow.configuration import Study
from vamana_workflow.configuration.campaign import CampaignSettings
from vamana_workflow.configuration.semi_analytic import SemiAnalyticSettings
from vamana_workflow.readers.files import file_hash, naming
from vamana_workflow.readers.noise_text import read_noise
from vamana_workflow.store.checksums import intact_attributes

__all__ = ["cut_at_max_redshift", "read_campaign", "read_semi_analytic"]


def _curve_reader(
    study: Study, band: tuple[float, float], sources: dict[str, str]
) -> Callable[[Path | str, Literal["asd", "psd"]], NoiseCurve]:
    """A reader of files and LAL names, which puts each file's hash in ``sources``."""

    @cache  # epochs often share a curve
    def curve(source: Path | str, kind: Literal["asd", "psd"]) -> NoiseCurve:
        if isinstance(source, str):
            with naming(f"{study.path}: no file is called {source!r}"):
                return lal_noise_curve(source)
        noise = read_noise(source, kind, band)
        sources[study.source_name(source)] = file_hash(source)
        return noise

    return curve


def read_campaign(settings: CampaignSettings, study: Study) -> tuple[Campaign, dict[str, str]]:
    """The campaign, and the hashes of its noise files."""
    sources: dict[str, str] = {}
    curve = _curve_reader(study, settings.frequency_range, sources)
    epochs = []
    for epoch in settings.epochs:
        noise = {name.upper(): curve(source, "asd") for name, source in epoch.asd.items()}
        noise |= {name.upper(): curve(source, "psd") for name, source in epoch.psd.items()}
        epochs.append(Epoch(epoch.days, dict(sorted(noise.items()))))
    options = settings.model_dump(exclude={"epochs", "found", "target_variance"}, exclude_none=True)
    with naming(f"{study.path}: selection.campaign"):
        return Campaign(tuple(epochs), named_cosmology(study.cosmology), **options), sources


def read_semi_analytic(
    settings: SemiAnalyticSettings, study: Study
) -> tuple[Points, dict[str, str]]:
    """The selection's weighted points, and the hashes of its noise files."""
    sources: dict[str, str] = {}
    band, cosmology = settings.frequency_range, named_cosmology(study.cosmology)
    curve = _curve_reader(study, band, sources)
    epochs = tuple((epoch.days, curve(*epoch.noise)) for epoch in settings.epochs)
    with naming(f"{study.path}: selection.semi_analytic"):
        selection = SemiAnalytic(epochs, cosmology, settings.snr_threshold, band)
        return selection.points(settings.n_points), sources


def cut_at_max_redshift(study: Study, events: Sequence[Event]) -> tuple[Event, ...]:
    """The events, with no weight beyond the end of the study's campaign, or of a stored one.

    Nothing merges there, so it must count neither in VT nor in the events' likelihoods.
    """
    own = study.selection.campaign
    ends = {"selection.campaign": own.max_redshift if own else None}
    if study.selection.semi_analytic:
        ends["selection.semi_analytic"] = MAX_REDSHIFT
    for path in study.selection.injections or ():
        ends[f"the campaign in {path}"] = _stored_max_redshift(path)
    for campaign, end in ends.items():
        if end is None:
            continue
        for event in events:
            if (share := np.mean(event.samples.redshift <= end)) < MIN_SHARE_COVERED:
                raise InputError(
                    f"{study.path}: {campaign} ends at max_redshift = {end:g}, but only "
                    f"{share:.0%} of the samples of {event.name} lie within it. Exclude the "
                    "event, or use a campaign with a higher max_redshift or none."
                )
        events = [Event(e.name, e.samples.reweighted(e.samples.redshift <= end)) for e in events]
    return tuple(events)


def _stored_max_redshift(path: Path) -> float | None:
    described = intact_attributes(path / "study") if path.is_dir() else None
    selection = json.loads(described["study"])["selection"] if described else {}
    if selection.get("semi_analytic"):
        return MAX_REDSHIFT
    return (selection.get("campaign") or {}).get("max_redshift")
