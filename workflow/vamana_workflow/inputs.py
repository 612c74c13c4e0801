"""Reads every file that a study names, into the arrays that its fits use."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from vamana_core.cosmology import Cosmology, named_cosmology
from vamana_core.dataset import Event
from vamana_core.detection.campaign import Campaign, Epoch
from vamana_core.detection.noise import NoiseCurve, lal_noise_curve
from vamana_core.errors import InputError
from vamana_core.points import Points
from vamana_core.sampling_prior import PosteriorSamples, SamplingPrior, weigh_samples
from vamana_workflow.configuration import CampaignSettings, SamplingPriorSettings, Study
from vamana_workflow.readers.columns import MAX_INJECTIONS
from vamana_workflow.readers.event_files import (
    Fingerprint,
    event_name,
    find_event_files,
    refuse_repeats,
)
from vamana_workflow.readers.files import file_hash, naming, suggestion
from vamana_workflow.readers.layouts import read_injections, read_posterior
from vamana_workflow.readers.noise_text import read_noise

__all__ = ["Inputs", "read_inputs", "read_selection"]

_MAX_TOTAL_SAMPLES = 50_000_000
# Released samples overshoot their nominal spin limit now and then; more shows a wrong prior.
_MAX_SHARE_OUTSIDE_PRIOR = 0.01


@dataclass(frozen=True, eq=False)
class Inputs:
    """A study's data.

    Attributes
    ----------
    events
        Sorted by name, before any cut to the injections' coverage.
    priors
        Each event's sampling prior, by its name.
    selection
        Found injections, or the campaign that will find them.
    sources
        SHA-256 by path, relative to the study file. For a store it is that of the injections read.
    """

    cosmology: Cosmology
    events: tuple[Event, ...]
    priors: dict[str, SamplingPrior]
    selection: Points | Campaign
    sources: dict[str, str]


def _source_name(path: Path, study: Study) -> str:
    folder = study.path.parent
    return os.fspath(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _points_hash(points: Points) -> str:
    digest = hashlib.sha256()
    for column in points.columns().values():
        digest.update(column.tobytes())
    return digest.hexdigest()


def _named_events(key: str, wanted: Iterable[str], names: Iterable[str]) -> list[str]:
    """The events' own spelling of the names that a key lists."""
    spelling = {name.casefold(): name for name in names}
    for name in wanted:
        if name.casefold() not in spelling:
            raise InputError(
                f"catalog.{key} names {name!r}, but no file holds such an event. "
                + suggestion(name, spelling.values())
            )
    return [spelling[name.casefold()] for name in wanted]


def _chosen_events(study: Study) -> dict[str, tuple[Path, SamplingPriorSettings | None]]:
    """The file and the declared prior of each event to use, sorted by name."""
    catalog = study.catalog
    files = sorted((event_name(path), path) for path in find_event_files(catalog.events))
    names = [name for name, _ in files]
    with naming(study.path):
        kept = set(names)
        if catalog.include is not None:
            kept = set(_named_events("include", catalog.include, names))
        kept -= set(_named_events("exclude", catalog.exclude, names))
        if not kept:
            raise InputError("catalog.include or exclude leaves no event. Keep at least one.")
        overridden = _named_events("overrides", catalog.overrides, names)
        if len(set(overridden)) < len(overridden):
            raise InputError("catalog.overrides names an event twice. Keep one table for each.")
        priors = {
            name: o.prior for name, o in zip(overridden, catalog.overrides.values(), strict=True)
        }
        chosen: dict[str, tuple[Path, SamplingPriorSettings | None]] = {}
        for name, path in files:
            if name in chosen:
                raise InputError(
                    f"{name} is given twice, by {chosen[name][0]} and {path}. "
                    "Narrow catalog.events to one file for each event."
                )
            if name in kept:
                chosen[name] = path, priors.get(name, catalog.prior)
    return chosen


def _sampling_prior(
    declared: SamplingPriorSettings | None, samples: PosteriorSamples
) -> SamplingPrior:
    if declared is None:
        raise InputError(
            "does not record its sampling prior, which is never guessed. Declare it under "
            '[catalog]; GWTC-1\'s is prior = { masses = "detector_components", '
            'distance = "euclidean", max_spin = 1.0 }.'
        )
    spin = np.maximum(abs(samples.spin_1z), abs(samples.spin_2z))
    if (outside := np.mean(spin >= declared.max_spin)) > _MAX_SHARE_OUTSIDE_PRIOR:
        raise InputError(
            f"{outside:.1%} of its samples have a spin beyond the prior's max_spin of "
            f"{declared.max_spin:g} (up to {spin.max():.3g}). Declare their true prior."
        )
    return SamplingPrior(**declared.model_dump())


def _subset(samples: PosteriorSamples, name: str, study: Study) -> PosteriorSamples:
    """At most ``max_samples`` rows, the same whichever other events the study holds."""
    n_samples, limit = len(samples.mass_1), study.catalog.max_samples
    if limit is None or n_samples <= limit:
        return samples
    identity = int.from_bytes(hashlib.sha256(os.fsencode(name)).digest())
    rng = np.random.default_rng([identity, study.seed])
    rows = np.sort(rng.choice(n_samples, limit, replace=False))
    return PosteriorSamples(**{key: column[rows] for key, column in vars(samples).items()})


def _read_campaign(settings: CampaignSettings, study: Study) -> tuple[Campaign, dict[str, str]]:
    sources = {}

    @cache  # epochs often share a curve
    def curve(source: Path | str, kind: Literal["asd", "psd"]) -> NoiseCurve:
        if isinstance(source, str):
            with naming(f"{study.path}: no file is called {source!r}"):
                return lal_noise_curve(source)
        noise = read_noise(source, kind, settings.frequency_range)
        sources[_source_name(source, study)] = file_hash(source)
        return noise

    epochs = []
    for epoch in settings.epochs:
        noise = {name.upper(): curve(source, "asd") for name, source in epoch.asd.items()}
        noise |= {name.upper(): curve(source, "psd") for name, source in epoch.psd.items()}
        epochs.append(Epoch(epoch.days, dict(sorted(noise.items()))))
    options = settings.model_dump(exclude={"epochs", "found"}, exclude_none=True)
    with naming(f"{study.path}: selection.campaign"):
        return Campaign(tuple(epochs), named_cosmology(study.cosmology), **options), sources


def read_selection(study: Study) -> tuple[Points | Campaign, dict[str, str]]:
    """The found injections or the campaign, and the hashes of their sources. Reads no event."""
    if study.selection.campaign is not None:
        return _read_campaign(study.selection.campaign, study)
    runs: list[Points] = []
    paths: dict[str, Path] = {}
    sources = {}
    for path in study.selection.injections or ():
        runs.append(read_injections(path, named_cosmology(study.cosmology)))
        content = _points_hash(runs[-1])
        with naming(path):
            if content in paths:
                raise InputError(
                    f"holds the same injections as {paths[content]}, which would count that "
                    "observing time twice. List each run once."
                )
            if sum(map(len, runs)) > MAX_INJECTIONS:
                raise InputError(f"brings the injections over {MAX_INJECTIONS:,}. Use fewer.")
            paths[content] = path
            sources[_source_name(path, study)] = content if path.is_dir() else file_hash(path)
    return Points.concatenate(runs), sources


def read_inputs(study: Study) -> Inputs:
    """Read and validate all of a study's data.

    Raises
    ------
    InputError
        Naming the file, the cause and the remedy.
    """
    cosmology = named_cosmology(study.cosmology)
    events, priors, fingerprints, sources = [], {}, {}, {}
    n_samples = 0
    for name, (path, declared) in _chosen_events(study).items():
        samples = read_posterior(path)
        fingerprints[name] = Fingerprint(path, samples)
        with naming(path):
            priors[name] = _sampling_prior(declared, samples)
            points = weigh_samples(_subset(samples, name, study), priors[name], cosmology)
            if (n_samples := n_samples + len(points)) > _MAX_TOTAL_SAMPLES:
                raise InputError(
                    f"brings the samples over {_MAX_TOTAL_SAMPLES:,}. Set catalog.max_samples."
                )
            sources[_source_name(path, study)] = file_hash(path)
        events.append(Event(name, points))
    refuse_repeats(fingerprints)
    selection, selection_sources = read_selection(study)
    return Inputs(cosmology, tuple(events), priors, selection, sources | selection_sources)
