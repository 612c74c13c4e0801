"""What a fit is, and the fits that a study asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vamana_core.dataset import Dataset
from vamana_core.models.protocol import Model
from vamana_core.reference import Reference
from vamana_core.sampling.target import SAMPLER_VERSION, Target
from vamana_workflow.configuration import SamplerSettings, Study
from vamana_workflow.configuration.models import Context
from vamana_workflow.fit_names import fit_name
from vamana_workflow.identity import content_hash, derive_seed
from vamana_workflow.jobs import Task, blaming
from vamana_workflow.kernel_cache import cache_kernels

__all__ = ["Fit", "dataset_hash", "list_fits"]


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
    model: Model
    settings: SamplerSettings
    study_seed: int

    def __str__(self) -> str:
        return fit_name(self.labels)

    @property
    def labels(self) -> dict[str, Any]:
        """The columns of the table that say which fit a row is."""
        model = self.model
        return {
            "model": self.label,
            "kind": model.kind,
            "n_components": model.n_components,
            "r_eff": model.r_eff,
        }

    @cached_property
    def identity(self) -> str:
        """A hash of all that decides the draws. Labels, targets and budgets do not."""
        model = self.model.kind, self.model
        limit = self.settings.max_variance
        return content_hash(self.dataset_key, model, limit, self.study_seed, SAMPLER_VERSION)

    @property
    def entry(self) -> str:
        """Where in the study file it comes from."""
        return (
            f"models.{self.label}" + f", N = {self.model.n_components}" * self.model.has_components
        )

    @property
    def group(self) -> str:
        """Where the finished fit is stored."""
        return f"fits/{self.identity}"

    @property
    def workspace(self) -> str:
        """Where its segments are stored until then."""
        return f"work/{self.identity}"

    @property
    def target(self) -> Target:
        """The posterior that it samples."""
        return Target(self.dataset, self.model, self.settings.max_variance)

    def seed(self, *role: object) -> np.random.SeedSequence:
        """The seed of one of its tasks."""
        return derive_seed(self.identity, *role)

    def task(self, function: Callable[..., Any], *arguments: object) -> Task:
        """A call of one of the sampler's functions, with the fit's target as first argument."""
        shared = {self.dataset_key: self.dataset}
        return Task(function, (self.target, *arguments), shared, samples=True)


def list_fits(study: Study, dataset: Dataset, reference: Reference) -> list[Fit]:
    """A fit for each model of the study, each of its N and each of its r_eff."""
    cache_kernels()
    context = Context(reference, dataset.injections is not None, study.folder)
    if study.sampler.prior_only:
        dataset = Dataset(())  # whose likelihood is flat
    key = dataset_hash(dataset)
    fits = []
    for label, settings in study.models.items():
        with blaming(f"models.{label}"):
            models = settings.build(context)
        fits += [Fit(label, dataset, key, model, study.sampler, study.seed) for model in models]
    return fits
