"""Reads every file that a study names, into the arrays that its fits use."""

from dataclasses import asdict, dataclass, field

from vamana_core.cosmology import Cosmology, named_cosmology
from vamana_core.dataset import Event
from vamana_core.detection.campaign import Campaign
from vamana_core.points import Points
from vamana_core.sampling_prior import SamplingPrior
from vamana_workflow.configuration import Study
from vamana_workflow.inputs.choosing import Choice
from vamana_workflow.inputs.events import Origin, read_events
from vamana_workflow.inputs.selection import read_selection
from vamana_workflow.progress import Progress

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
        SHA-256 by path, relative to the study file. For a store it is that of the injections read,
        and for a posterior file over 10 MB "samples:" and that of the samples read.
    origins
        Each event's file, label and source of its prior. Exact observations have none.
    choice
        The events that were left out, and the false-alarm rates of the others.
    """

    cosmology: Cosmology
    events: tuple[Event, ...]
    priors: dict[str, SamplingPrior]
    selection: Points | Campaign | None
    sources: dict[str, str]
    origins: dict[str, Origin] = field(default_factory=dict)
    choice: Choice = field(default_factory=Choice)

    def description(self, name: str) -> dict[str, str | float]:
        """An event's sampling prior, origin and false-alarm rate, as far as the study has them."""
        prior = asdict(self.priors[name]) if self.priors else {}
        return {
            **{f"prior_{key}": value or "" for key, value in prior.items()},
            **(asdict(self.origins[name]) if self.origins else {}),
            **({"far": self.choice.far[name]} if self.choice.far else {}),
        }


def read_inputs(study: Study, progress: Progress | None = None) -> Inputs:
    """Read and validate all of a study's data.

    Raises
    ------
    InputError
        Naming the file, the cause and the remedy.
    """
    progress = progress or Progress()
    progress.update("inputs", "reading the events")
    catalog = read_events(study, progress)
    progress.update("inputs", "reading the selection")
    selection, selection_sources = read_selection(study)
    progress.finish("inputs", f"{len(catalog.events):,} events read")
    cosmology = named_cosmology(study.cosmology)
    return Inputs(
        cosmology,
        catalog.events,
        catalog.priors,
        selection,
        catalog.sources | selection_sources,
        catalog.origins,
        catalog.choice,
    )
