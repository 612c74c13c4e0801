"""Reads the events that a study chooses."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from vamana_core.cosmology import named_cosmology
from vamana_core.dataset import Event
from vamana_core.errors import InputError
from vamana_core.sampling_prior import PosteriorSamples, SamplingPrior, weigh_samples
from vamana_workflow.configuration import Study
from vamana_workflow.configuration.catalog import SamplingPriorSettings
from vamana_workflow.readers.event_files import (
    Fingerprint,
    event_name,
    find_event_files,
    refuse_repeats,
)
from vamana_workflow.readers.files import file_hash, naming, suggestion
from vamana_workflow.readers.observations import read_observations
from vamana_workflow.readers.posteriors import read_posterior

__all__ = ["read_events"]

_MAX_TOTAL_SAMPLES = 50_000_000
# Released samples overshoot their nominal spin limit now and then; more shows a wrong prior.
_MAX_SHARE_OUTSIDE_PRIOR = 0.01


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
    files = sorted((event_name(path), path) for path in find_event_files(catalog.events or ()))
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


def read_events(study: Study) -> tuple[tuple[Event, ...], dict[str, SamplingPrior], dict[str, str]]:
    """The events, their sampling priors, and the hashes of their files."""
    cosmology = named_cosmology(study.cosmology)
    if path := study.catalog.observations:
        names, points = read_observations(path, with_redshift=study.selection.has_effects)
        if study.selection.has_effects:
            points = points.reweighted(cosmology.merger_volume(points.redshift))
        rows = sorted(range(len(names)), key=names.__getitem__)
        exact = tuple(Event(names[row], points[row : row + 1]) for row in rows)
        return exact, {}, {study.source_name(path): file_hash(path)}
    events, priors, fingerprints, sources = [], {}, {}, {}
    n_samples = 0
    for name, (path, declared) in _chosen_events(study).items():
        posterior = read_posterior(path)
        samples = posterior.samples
        fingerprints[name] = Fingerprint(path, samples)
        with naming(path):
            priors[name] = posterior.prior or _sampling_prior(declared, samples)
            points = weigh_samples(
                _subset(samples, name, study),
                priors[name],
                cosmology,
                with_volume=study.selection.has_effects,
            )
            if (n_samples := n_samples + len(points)) > _MAX_TOTAL_SAMPLES:
                raise InputError(
                    f"brings the samples over {_MAX_TOTAL_SAMPLES:,}. Set catalog.max_samples."
                )
            sources[study.source_name(path)] = file_hash(path)
        events.append(Event(name, points))
    refuse_repeats(fingerprints)
    return tuple(events), priors, sources
