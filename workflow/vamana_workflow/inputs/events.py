"""Reads the events that a study chooses."""

import hashlib
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vamana_core.cosmology import named_cosmology
from vamana_core.dataset import Event
from vamana_core.errors import InputError
from vamana_core.points import component_masses
from vamana_core.sampling_prior import PosteriorSamples, SamplingPrior, weigh_samples
from vamana_workflow.configuration import Study
from vamana_workflow.configuration.catalog import EventOverride
from vamana_workflow.inputs.campaign import cut_at_max_redshift
from vamana_workflow.inputs.choosing import Choice, choose_events, listed_keys
from vamana_workflow.progress import Progress
from vamana_workflow.readers.event_files import Fingerprint, find_event_files, refuse_repeats
from vamana_workflow.readers.event_names import event_key, event_name
from vamana_workflow.readers.files import file_hash, naming
from vamana_workflow.readers.observations import read_observations
from vamana_workflow.readers.posteriors import Posterior, read_posterior

__all__ = ["Catalog", "Origin", "read_events"]

_MAX_TOTAL_SAMPLES = 50_000_000
# Released samples overshoot their nominal spin limit now and then; more shows a wrong prior.
_MAX_SHARE_OUTSIDE_PRIOR = 0.01
# A release's files add up to tens of GB, of which the samples read are a hundredth.
_MAX_BYTES_HASHED = 10**7
_DECLARED, _OVERRIDDEN = "declared", "overridden"


@dataclass(frozen=True)
class Origin:
    """Where an event's samples and their prior come from. The label is empty if it has none."""

    file: str
    label: str
    prior_origin: str


class Catalog(NamedTuple):
    """A study's events, and what `Inputs` tells of them."""

    events: tuple[Event, ...]
    choice: Choice
    sources: dict[str, str]
    priors: dict[str, SamplingPrior]
    origins: dict[str, Origin]


def _chosen_files(study: Study) -> tuple[dict[str, tuple[Path, EventOverride]], Choice]:
    """The file and the overrides of each event to use, sorted by name."""
    catalog = study.catalog
    paths = find_event_files(catalog.events or (), ignoring=[study.path, catalog.far_table])
    files = sorted((event_name(path), path) for path in paths)
    names = [name for name, _ in files]
    choice = choose_events(study, names)
    with naming(study.path):
        keys = listed_keys("overrides", catalog.overrides, names)
        if len(set(keys)) < len(keys):
            raise InputError("catalog.overrides names an event twice. Keep one table for each.")
        overrides = dict(zip(keys, catalog.overrides.values(), strict=True))
        chosen = {}
        seen: dict[str, Path] = {}
        for name, path in files:
            if name in choice.left_out:
                continue
            if (key := event_key(name)) in seen:
                raise InputError(
                    f"{name} is given twice, by {seen[key]} and {path}. "
                    "Narrow catalog.events to one file for each event."
                )
            seen[key] = path
            chosen[name] = path, overrides.get(key, EventOverride())
    return chosen, choice


def _sampling_prior(
    name: str, posterior: Posterior, override: EventOverride, study: Study
) -> tuple[SamplingPrior, str]:
    """The event's own declared prior, else its file's, else the catalogue's; and which it is."""
    record = posterior.record
    if override.prior:
        return override.prior.sampling_prior(), _OVERRIDDEN
    if record.prior:
        return record.prior, record.note
    if record.foreign:
        raise InputError(
            f"{record.note}. Exclude {name}, or reweight its samples to a known prior and declare "
            f"that under [catalog.overrides.{name}]."
        )
    if study.catalog.prior:
        for key, recorded in record.parts:
            if (declared := getattr(study.catalog.prior, key)) != recorded:
                raise InputError(
                    f"records a prior with {key} = {recorded}, but catalog.prior has {declared}. "
                    f"Declare its whole prior under [catalog.overrides.{name}]."
                )
        return study.catalog.prior.sampling_prior(), _DECLARED
    raise InputError(
        f"{record.note}. A prior is never guessed: declare it under [catalog] or "
        f'[catalog.overrides.{name}]. GWTC-1\'s is prior = {{ masses = "detector_components", '
        'distance = "euclidean", max_spin = 0.99 }.'
    )


def _require_spins_within(prior: SamplingPrior, samples: PosteriorSamples) -> None:
    spin = np.maximum(abs(samples.spin_1z), abs(samples.spin_2z))
    if (outside := np.mean(spin >= prior.max_spin)) > _MAX_SHARE_OUTSIDE_PRIOR:
        raise InputError(
            f"{outside:.1%} of its samples have a spin beyond the prior's max_spin of "
            f"{prior.max_spin:g} (up to {spin.max():.3g}). Declare their true prior."
        )


def _subset(samples: PosteriorSamples, name: str, study: Study) -> PosteriorSamples:
    """At most ``max_samples`` rows, the same whichever other events the study holds."""
    n_samples, limit = len(samples.mass_1), study.catalog.max_samples
    if limit is None or n_samples <= limit:
        return samples
    identity = int.from_bytes(hashlib.sha256(os.fsencode(name)).digest())
    rng = np.random.default_rng([identity, study.seed])
    rows = np.sort(rng.choice(n_samples, limit, replace=False))
    return PosteriorSamples(**{key: column[rows] for key, column in vars(samples).items()})


def _source_hash(path: Path, samples: PosteriorSamples) -> str:
    if path.stat().st_size <= _MAX_BYTES_HASHED:
        return file_hash(path)
    return f"samples:{hashlib.sha256(np.array([*vars(samples).values()]).data).hexdigest()}"


def _refuse_neutron_stars(events: list[Event], study: Study) -> None:
    limit, light = study.catalog.min_secondary_mass, []
    for event in events:
        _, mass_2 = component_masses(event.samples.chirp_mass_source, event.samples.mass_ratio)
        if (median := np.median(mass_2)) < limit:
            light.append(f"{event.name} ({median:.2f})")
    if light:
        raise InputError(
            f"{study.path}: a neutron-star binary is outside the model, and the median source-"
            f"frame m2 is below {limit:g} solar masses for {', '.join(light)}. List such events "
            "under catalog.exclude or, if they are black holes, lower catalog.min_secondary_mass."
        )


def _warn_of_idle_settings(catalog: Catalog, study: Study) -> None:
    """A setting that no event took would otherwise seem to have been applied."""
    settings, origins = study.catalog, catalog.origins.values()
    if settings.label and not any(origin.label for origin in origins):
        warnings.warn("catalog.label has no effect: no file has labels.", stacklevel=2)
    if settings.prior and not any(o.prior_origin in (_DECLARED, _OVERRIDDEN) for o in origins):
        warnings.warn("catalog.prior has no effect: each file settles its own.", stacklevel=2)


def _read_posteriors(study: Study, progress: Progress) -> Catalog:
    cosmology = named_cosmology(study.cosmology)
    files, choice = _chosen_files(study)
    events, priors, origins, sources, fingerprints = [], {}, {}, {}, {}
    n_samples = 0
    for name, (path, override) in files.items():
        label = override.label or study.catalog.label
        posterior = read_posterior(path, label=label, cosmology=cosmology)
        samples = posterior.samples
        fingerprints[name] = Fingerprint(path, samples)
        with naming(path):
            if override.label and not posterior.label:
                raise InputError(f"has no labels. Remove label from [catalog.overrides.{name}].")
            priors[name], prior_origin = _sampling_prior(name, posterior, override, study)
            _require_spins_within(priors[name], samples)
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
            sources[study.source_name(path)] = _source_hash(path, samples)
        origins[name] = Origin(study.source_name(path), posterior.label or "", prior_origin)
        events.append(Event(name, points))
        detail = f"{len(events):,} of {len(files):,} events read"
        progress.update("inputs", detail, len(events) / len(files))
    refuse_repeats(fingerprints)
    _refuse_neutron_stars(events, study)
    catalog = Catalog(tuple(events), choice, sources, priors, origins)
    _warn_of_idle_settings(catalog, study)
    return catalog


def _read_exact(path: Path, study: Study) -> Catalog:
    names, points = read_observations(path, with_redshift=study.selection.has_effects)
    if study.selection.has_effects:
        points = points.reweighted(named_cosmology(study.cosmology).merger_volume(points.redshift))
    choice = choose_events(study, names)
    rows = sorted((name, row) for row, name in enumerate(names) if name not in choice.left_out)
    events = tuple(Event(name, points[row : row + 1]) for name, row in rows)
    return Catalog(events, choice, {study.source_name(path): file_hash(path)}, {}, {})


def read_events(study: Study, progress: Progress | None = None) -> Catalog:
    """The events that a study chooses, from files of posterior samples or a table of values."""
    path = study.catalog.observations
    catalog = _read_exact(path, study) if path else _read_posteriors(study, progress or Progress())
    if table := study.catalog.far_table:
        catalog.sources[study.source_name(table)] = file_hash(table)
    return catalog._replace(events=cut_at_max_redshift(study, catalog.events))
