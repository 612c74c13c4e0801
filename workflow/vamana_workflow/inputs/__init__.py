"""Reads every file that a study names, into the arrays that its fits use."""

from dataclasses import dataclass

from vamana_core.cosmology import Cosmology, named_cosmology
from vamana_core.dataset import Event
from vamana_core.detection.campaign import Campaign
from vamana_core.points import Points
from vamana_core.sampling_prior import SamplingPrior
from vamana_workflow.configuration import Study
from vamana_workflow.inputs.events import read_events
from vamana_workflow.inputs.selection import read_selection

__all__ = ["Inputs", "read_inputs", "read_selection"]


@dataclass(frozen=True, eq=False)
class Inputs:
    """A study's data.

    Attributes
    ----------
    events
        Sorted by name, before any cut to the injections' coverage.
    priors
        Each event's sampling prior, by its name. Exact observations have none.
    selection
        Found injections, or the campaign that will find them; None without selection effects.
    sources
        SHA-256 by path, relative to the study file. For a store it is that of the injections read.
    """

    cosmology: Cosmology
    events: tuple[Event, ...]
    priors: dict[str, SamplingPrior]
    selection: Points | Campaign | None
    sources: dict[str, str]


def read_inputs(study: Study) -> Inputs:
    """Read and validate all of a study's data.

    Raises
    ------
    InputError
        Naming the file, the cause and the remedy.
    """
    events, priors, sources = read_events(study)
    selection, selection_sources = read_selection(study)
    cosmology = named_cosmology(study.cosmology)
    return Inputs(cosmology, events, priors, selection, sources | selection_sources)
