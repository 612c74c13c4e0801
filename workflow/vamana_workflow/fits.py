"""What a fit is, and the fits that a study asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from vamana_core.dataset import Dataset
from vamana_core.models.chirp_mass_mixture import ChirpMassMixture
from vamana_core.models.mixture_prior import mixture_prior
from vamana_core.reference import Reference
from vamana_core.sampling.target import SAMPLER_VERSION, Target
from vamana_workflow.configuration import SamplerSettings, Study
from vamana_workflow.identity import content_hash, derive_seed
from vamana_workflow.jobs import Task, blaming

__all__ = ["Fit", "dataset_hash", "list_fits"]


def _entry(label: str, n_components: int) -> str:
    return f"models.{label}, N = {n_components}"


def dataset_hash(dataset: Dataset) -> str:
    """A hash of the arrays as used, and of the events' names, which a fit stores."""
    return content_hash(dataset.events, dataset.injections)


@dataclass(frozen=True, eq=False)
class Fit:
    """A dataset, a model and settings.

    Attributes
    ----------
    label
        What the study calls the model.
    dataset_key
        The `dataset_hash` of ``dataset``, which many fits share.
    """

    label: str
    dataset: Dataset
    dataset_key: str
    model: ChirpMassMixture
    settings: SamplerSettings
    study_seed: int

    def __str__(self) -> str:
        return f"{self.label} N={self.model.n_components} r_eff={self.model.r_eff:g}"

    @cached_property
    def identity(self) -> str:
        """A hash of all that decides the draws. Labels, targets and budgets do not."""
        model = type(self.model).__name__, self.model
        limit = self.settings.max_variance
        return content_hash(self.dataset_key, model, limit, self.study_seed, SAMPLER_VERSION)

    @property
    def entry(self) -> str:
        """Where in the study file it comes from."""
        return _entry(self.label, self.model.n_components)

    @property
    def group(self) -> str:
        """Where the finished fit is stored."""
        return f"fits/{self.identity}"

    @property
    def workspace(self) -> str:
        """Where its segments are stored until then."""
        return f"work/{self.identity}"

    def seed(self, *role: object) -> np.random.SeedSequence:
        """The seed of one of its tasks."""
        return derive_seed(self.identity, *role)

    def task(self, function: Callable[..., Any], *arguments: object) -> Task:
        """A call of one of the sampler's functions, with the fit's target as first argument."""
        target = Target(self.dataset, self.model, self.settings.max_variance)
        return Task(function, (target, *arguments), {self.dataset_key: self.dataset}, samples=True)


def list_fits(study: Study, dataset: Dataset, reference: Reference) -> list[Fit]:
    """A fit for each model of the study, each of its N and each of its r_eff."""
    has_redshift = dataset.injections is not None
    if study.sampler.prior_only:
        dataset = Dataset(())  # whose likelihood is flat
    key = dataset_hash(dataset)
    fits = []
    for label, settings in study.models.items():
        for n_components, r_eff in product(settings.n_components, settings.r_eff):
            with blaming(_entry(label, n_components)):
                prior = mixture_prior(
                    settings.priors.preset,
                    settings.priors.overrides(),
                    n_components=n_components,
                    reference=reference,
                    redshift_evolution=settings.redshift_evolution if has_redshift else "none",
                )
            model = ChirpMassMixture(prior, reference, r_eff)
            fits.append(Fit(label, dataset, key, model, study.sampler, study.seed))
    return fits
