"""What every reader of posterior samples returns."""

from dataclasses import dataclass

from vamana_core.sampling_prior import PosteriorSamples, SamplingPrior

__all__ = ["Posterior"]


@dataclass(frozen=True, eq=False)
class Posterior:
    """One event's samples, and what its file says about them.

    Attributes
    ----------
    prior
        None where the file does not settle it.
    label
        The analysis that was read, in a file that names its analyses.
    prior_note
        Where the prior comes from or, if there is none, why not.
    prior_is_foreign
        The file records a prior that `SamplingPrior` cannot express, so a prior declared for the
        whole catalogue must not stand in for it.
    """

    samples: PosteriorSamples
    prior: SamplingPrior | None = None
    label: str | None = None
    prior_note: str = "does not record its sampling prior"
    prior_is_foreign: bool = False
