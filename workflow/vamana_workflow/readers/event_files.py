"""Which files a catalogue consists of, and whether any event repeats."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from vamana_core.errors import InputError
from vamana_core.points import Array, chirp_mass
from vamana_core.sampling_prior import PosteriorSamples
from vamana_workflow.readers.event_names import NAME, event_key
from vamana_workflow.readers.files import matching, naming
from vamana_workflow.readers.posteriors import may_be_posterior

__all__ = ["MAX_EVENTS", "Fingerprint", "find_event_files", "refuse_repeats"]

MAX_EVENTS = 10_000
_N_MARKS = 256
_SAME_TIME = 2  # seconds


def _folder_events(folder: Path, ignoring: Collection[Path | None]) -> list[Path]:
    entries = sorted(
        p for p in folder.iterdir() if not p.name.startswith(".") and p not in ignoring
    )
    wanted = {path: may_be_posterior(path) for path in entries}
    if skipped := [path.name for path in entries if not wanted[path]]:
        warnings.warn(f"{folder}: not read as events: {', '.join(skipped)}.", stacklevel=2)
    return [path for path in entries if wanted[path]]


def find_event_files(
    patterns: Iterable[Path], ignoring: Collection[Path | None] = ()
) -> list[Path]:
    """The files that the paths, folders and patterns stand for. Each must yield some."""
    files: list[Path] = []
    for pattern in patterns:
        with naming(pattern):
            before = len(files)
            for match in matching(pattern, MAX_EVENTS + 1):
                if match not in ignoring:
                    files += _folder_events(match, ignoring) if match.is_dir() else [match]
                if len(files) > MAX_EVENTS:
                    raise InputError(f"brings the files over {MAX_EVENTS:,}, the limit. Narrow it.")
            if len(files) == before:
                raise InputError(
                    "matches no file of posterior samples. Correct catalog.events; "
                    "it is relative to the study file."
                )
    return files


class Fingerprint:
    """A few numbers by which an event is known again, in a copy or in a second analysis."""

    def __init__(self, path: Path, samples: PosteriorSamples) -> None:
        self.path = path
        heavier, distance = (
            column.astype(np.float32).view(np.uint32).astype(np.uint64)
            for column in (np.maximum(samples.mass_1, samples.mass_2), samples.luminosity_distance)
        )
        # The samples of least hash survive shuffling, rounding to float32 and most thinning.
        hashes = (heavier << np.uint64(32) | distance) * np.uint64(0x9E3779B97F4A7C15)
        self.marks: list[int] = np.unique(np.sort(hashes)[: 8 * _N_MARKS])[:_N_MARKS].tolist()
        logs = np.log([chirp_mass(samples.mass_1, samples.mass_2), samples.luminosity_distance])
        self.centre: Array = np.median(logs, axis=1)
        self.width: Array = logs.std(axis=1)

    def resembles(self, other: "Fingerprint") -> bool:
        """Whether detector-frame chirp mass and distance agree within either's uncertainty."""
        return bool(np.all(abs(self.centre - other.centre) < np.minimum(self.width, other.width)))


def _sharing_samples(events: Mapping[str, Fingerprint]) -> Iterable[tuple[str, str]]:
    owners: dict[int, str] = {}
    for name, event in events.items():
        shared = Counter(owners.setdefault(mark, name) for mark in event.marks)
        # One coincidence in a large catalogue may be chance.
        yield from ((other, name) for other, count in shared.items() if other != name and count > 1)


def _named_in_two_styles(events: Mapping[str, Fingerprint]) -> Iterable[tuple[str, str]]:
    """Look-alikes of one day. Two names of one style, such as two alerts, are two events."""
    by_day = defaultdict(list)
    for name in events:
        if match := NAME.fullmatch(name):
            by_day[match["date"] or match["day"]].append((name, match.lastgroup))
    for names in by_day.values():
        for (first, style), (second, other_style) in combinations(names, 2):
            if style != other_style and events[first].resembles(events[second]):
                yield first, second


def _named_at_one_time(events: Mapping[str, Fingerprint]) -> Iterable[tuple[str, str]]:
    """Catalogues round an event's time differently."""
    times = []
    for name in events:
        if match := NAME.fullmatch(event_key(name)):
            with suppress(ValueError):  # it has no time, or no real one
                times.append((datetime.strptime(match[0][2:], "%y%m%d_%H%M%S"), name))
    for (earlier, first), (later, second) in pairwise(sorted(times)):
        if (later - earlier).total_seconds() <= _SAME_TIME:
            yield first, second


def refuse_repeats(events: Mapping[str, Fingerprint]) -> None:
    """Refuse a catalogue that holds one event under two names."""
    for pairs, evidence in (
        (_sharing_samples(events), "they share samples"),
        (_named_in_two_styles(events), "they agree in date, chirp mass and distance"),
        (_named_at_one_time(events), f"their times are within {_SAME_TIME} seconds"),
    ):
        for first, second in pairs:
            raise InputError(
                f"{events[first].path} and {events[second].path} hold one event twice: "
                f"{evidence}. Exclude {first} or {second}."
            )
