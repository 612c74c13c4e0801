"""Reads what a study says of selection effects."""

import hashlib
from pathlib import Path

from vamana_core.cosmology import named_cosmology
from vamana_core.dataset import Coverage
from vamana_core.detection.campaign import Campaign
from vamana_core.errors import InputError
from vamana_core.points import Points, component_masses
from vamana_workflow.configuration import Study
from vamana_workflow.inputs.campaign import read_campaign, read_semi_analytic
from vamana_workflow.readers.columns import MAX_INJECTIONS
from vamana_workflow.readers.files import file_hash, naming
from vamana_workflow.readers.injections import Run, Thresholds, read_run

__all__ = ["read_selection"]

_SAME_SPAN = 1.2  # runs drawn alike differ in their extreme masses by chance


def _points_hash(points: Points) -> str:
    digest = hashlib.sha256()
    for column in points.columns().values():
        digest.update(column.tobytes())
    return digest.hexdigest()


def _overlap(first: Run, second: Run) -> bool:
    if first.span is None or second.span is None:
        return False
    return max(first.span[0], second.span[0]) < min(first.span[1], second.span[1])


def _joined(runs: list[Points]) -> Points:
    """The runs together, within the masses that all of them span.

    A run would seem blind where it drew nothing, while its events' samples there still counted.
    """
    joined = Points.concatenate(runs)
    if len(runs) == 1:
        return joined
    whole, *parts = map(Coverage.spanned_by, (joined, *runs))
    heaviest, lightest = min(p.mass_1[1] for p in parts), max(p.mass_2[0] for p in parts)
    if whole.mass_1[1] < _SAME_SPAN * heaviest and lightest < _SAME_SPAN * whole.mass_2[0]:
        return joined
    mass_1, mass_2 = component_masses(joined.chirp_mass_source, joined.mass_ratio)
    return joined[(mass_1 <= heaviest) & (mass_2 >= lightest)]


def read_selection(study: Study) -> tuple[Points | Campaign | None, dict[str, str]]:
    """The found injections, the campaign or nothing, and their sources' hashes. Reads no event."""
    settings = study.selection
    if settings.campaign is not None:
        return read_campaign(settings.campaign, study)
    if settings.semi_analytic is not None:
        return read_semi_analytic(settings.semi_analytic, study)
    if not settings.injections:
        return None, {}
    thresholds = Thresholds(settings.far_threshold, settings.snr_threshold)
    runs: dict[str, tuple[Path, Run]] = {}
    sources = {}
    for path in settings.injections:
        run = read_run(path, named_cosmology(study.cosmology), thresholds)
        content = _points_hash(run.points)
        with naming(path):
            for other_content, (other_path, other) in runs.items():
                if content == other_content or _overlap(run, other):
                    shared = "injections" if content == other_content else "dates"
                    raise InputError(
                        f"holds the same {shared} as {other_path}, which would count that "
                        "observing time twice. List each run once."
                    )
            runs[content] = path, run
            if sum(len(each.points) for _, each in runs.values()) > MAX_INJECTIONS:
                raise InputError(f"brings the injections over {MAX_INJECTIONS:,}. Use fewer.")
            sources[study.source_name(path)] = content if path.is_dir() else file_hash(path)
    with naming(", ".join(map(str, settings.injections))):
        thresholds.require_used([run.cut for _, run in runs.values()])
    return _joined([run.points for _, run in runs.values()]), sources
