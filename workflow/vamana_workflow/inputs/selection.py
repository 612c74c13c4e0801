"""Reads what a study says of selection effects."""

import hashlib
from pathlib import Path

from vamana_core.cosmology import named_cosmology
from vamana_core.detection.campaign import Campaign
from vamana_core.errors import InputError
from vamana_core.points import Points
from vamana_workflow.configuration import Study
from vamana_workflow.inputs.campaign import read_campaign
from vamana_workflow.readers.columns import MAX_INJECTIONS
from vamana_workflow.readers.files import file_hash, naming
from vamana_workflow.readers.injections import read_injections

__all__ = ["read_selection"]


def _points_hash(points: Points) -> str:
    digest = hashlib.sha256()
    for column in points.columns().values():
        digest.update(column.tobytes())
    return digest.hexdigest()


def read_selection(study: Study) -> tuple[Points | Campaign | None, dict[str, str]]:
    """The found injections, the campaign or nothing, and their sources' hashes. Reads no event."""
    if study.selection.campaign is not None:
        return read_campaign(study.selection.campaign, study)
    if not study.selection.has_effects:
        return None, {}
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
            sources[study.source_name(path)] = content if path.is_dir() else file_hash(path)
    return Points.concatenate(runs), sources
