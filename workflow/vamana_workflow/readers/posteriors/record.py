"""What every reader of posterior samples is asked, and what it returns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from vamana_core.cosmology import Cosmology
from vamana_core.errors import InputError
from vamana_core.sampling_prior import PosteriorSamples, SamplingPrior

__all__ = ["UNRECORDED", "Posterior", "PriorRecord", "Request"]


class PriorRecord(NamedTuple):
    """What a file says of its sampling prior.

    Attributes
    ----------
    prior
        None where the file does not settle it.
    note
        Where the prior comes from or, if there is none, why not.
    foreign
        The file records a prior that `SamplingPrior` cannot express, so one that was declared
        for the whole catalogue must not stand in for it.
    parts
        The fields of `SamplingPrior` that a file settles, where it does not settle all.
    """

    prior: SamplingPrior | None
    note: str
    foreign: bool = False
    parts: tuple[tuple[str, object], ...] = ()


UNRECORDED = PriorRecord(None, "does not record its sampling prior")


@dataclass(frozen=True, eq=False)
class Posterior:
    """One event's samples, with the label of their analysis in a file that names its analyses."""

    samples: PosteriorSamples
    record: PriorRecord = UNRECORDED
    label: str | None = None

    @property
    def prior(self) -> SamplingPrior | None:
        """The sampling prior, where the file settles it."""
        return self.record.prior


@dataclass(frozen=True)
class Request:
    """A file, the analysis wanted from it, and the cosmology for samples that lack distances."""

    path: Path
    label: str | None
    cosmology: Cosmology

    def choose(self, labels: Collection[str], default: Sequence[str] = ()) -> list[str]:
        """The wanted labels, else the default ones, else the only one. "A + B" asks for two."""
        remedy = (
            f"It holds {', '.join(labels)}. Set label under [catalog] or under "
            "[catalog.overrides.EVENT], or exclude the event."
        )
        if self.label is None:
            if not default and len(labels) > 1:
                raise InputError(f"the label is ambiguous: no analysis is the default. {remedy}")
            return list(default or labels)
        chosen = []
        for part in [self.label] if self.label in labels else self.label.split(" + "):
            alike = [label for label in labels if label.casefold() == part.strip().casefold()]
            if part not in labels and len(alike) != 1:
                raise InputError(f"has no label {part!r}. {remedy}")
            chosen.append(part if part in labels else alike[0])
        return list(dict.fromkeys(chosen))
