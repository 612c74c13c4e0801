"""Which of a catalogue's events a study uses, and why the others are left out."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from vamana_core.errors import InputError, suggestion
from vamana_workflow.configuration import Study
from vamana_workflow.readers.event_names import NAME, event_key
from vamana_workflow.readers.far_table import read_far_table
from vamana_workflow.readers.files import naming
from vamana_workflow.readers.injections.found import LVK_FAR

__all__ = ["Choice", "choose_events", "listed_keys"]

_O3_START = "190401"


@dataclass(frozen=True)
class Choice:
    """What became of the events.

    Attributes
    ----------
    left_out
        The reason, by the event's name.
    far
        The false-alarm rate per year of each event used, where a table gives them.
    absent
        Events of that table which pass the threshold, but which the catalogue does not hold.
    """

    left_out: dict[str, str] = field(default_factory=dict)
    far: dict[str, float] = field(default_factory=dict)
    absent: tuple[str, ...] = ()


def listed_keys(setting: str, listed: Iterable[str], names: Collection[str]) -> list[str]:
    """The `event_key` of each name that a setting lists. Each must be one of the events."""
    known = set(map(event_key, names))
    for name in listed:
        if event_key(name) not in known:
            raise InputError(
                f"catalog.{setting} names {name!r}, but the catalogue holds no such event. "
                + suggestion(name, names)
            )
    return list(map(event_key, listed))


def _far_cut(study: Study, names: Sequence[str], left_out: dict[str, str]) -> Choice:
    path, threshold = study.catalog.far_table, study.selection.far_threshold
    if path is None:
        if threshold not in (None, LVK_FAR):
            warnings.warn(
                f"far_threshold = {threshold:g} cuts only the injections, as there is no "
                "catalog.far_table. The events must be all that pass it, and no others.",
                stacklevel=2,
            )
        return Choice(left_out)
    if threshold is None:
        raise InputError(
            f"{study.path}: catalog.far_table needs far_threshold under [selection], which cuts "
            "the events and the injections alike. Set it, or remove the table."
        )
    table = read_far_table(path)
    with naming(path):
        if max(rate for _, rate in table.values()) < LVK_FAR < threshold:
            raise InputError(
                f"lists only events below {LVK_FAR:g} per year, so far_threshold = {threshold:g} "
                "would admit more injections but no more events. Lower it, or add those events."
            )
        candidates = [name for name in names if name not in left_out]
        if missing := [name for name in candidates if event_key(name) not in table]:
            raise InputError(
                f"gives no far for {', '.join(missing)}. Add each under that name, or exclude it."
            )
        far = {name: table[event_key(name)][1] for name in candidates}
        tied = [name for name in far if far[name] == threshold]
        if tied and study.catalog.include is None:
            raise InputError(
                f"gives {', '.join(tied)} a far of exactly far_threshold = {threshold:g}, and "
                "published rates are rounded. Give more digits, or decide by include or exclude."
            )
        cut = {name: rate for name, rate in far.items() if rate > threshold}
        if len(cut) == len(far):
            raise InputError(
                f"no event has a far below far_threshold = {threshold:g} per year; the least is "
                f"{min(far.values()):g}. Raise the threshold."
            )
        dates = {name: match["date"] or match["day"] for name in cut if (match := NAME.match(name))}
        if early := [name for name, date in dates.items() if date < _O3_START]:
            raise InputError(
                f"far_threshold = {threshold:g} would leave out {', '.join(early)}, but it does "
                "not cut the semi-analytic injections of O1 and O2. Either exclude such events and "
                "raise snr_threshold to match, or keep them by giving them a far of 0."
            )
    if cut:
        listed = ", ".join(f"{name} ({rate:g})" for name, rate in cut.items())
        warnings.warn(f"far_threshold = {threshold:g} leaves out {listed}.", stacklevel=2)
    held = set(map(event_key, names))
    absent = sorted(n for key, (n, rate) in table.items() if rate < threshold and key not in held)
    if absent:
        warnings.warn(
            f"far_table has events that pass far_threshold but have no file ({len(absent)}); "
            "`vamana check` lists them. The catalogue must hold every black-hole merger that "
            "the injections' runs found.",
            stacklevel=2,
        )
    return Choice(
        left_out | dict.fromkeys(cut, f"far above {threshold:g} per year"),
        {name: rate for name, rate in far.items() if name not in cut},
        tuple(absent),
    )


def choose_events(study: Study, names: Sequence[str]) -> Choice:
    """Apply ``include``, ``exclude`` and the false-alarm threshold to the catalogue's names."""
    catalog = study.catalog
    with naming(study.path):
        if catalog.include is None:
            excluded = set(listed_keys("exclude", catalog.exclude, names))
            left_out = {name: "excluded" for name in names if event_key(name) in excluded}
        else:
            included = set(listed_keys("include", catalog.include, names))
            left_out = {name: "not included" for name in names if event_key(name) not in included}
        if left_out.keys() >= set(names):
            raise InputError("catalog.include or exclude leaves no event. Keep at least one.")
    return _far_cut(study, names, left_out)
