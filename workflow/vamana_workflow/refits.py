"""Fits of datasets that derive from a study's own, kept apart from the study's fits.

They live in a store of their own within the study's, so its table never sees them. A task carries
only the recipe of its dataset: workers hold the study's data, however many datasets derive from it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import xarray as xr
from pydantic import TypeAdapter

from vamana_core.dataset import Dataset
from vamana_core.errors import InputError
from vamana_core.models.parametric import Parametric
from vamana_core.reference import Reference
from vamana_core.sampling.target import Target
from vamana_core.summaries.featureless import null_catalogue
from vamana_workflow.configuration import SamplerSettings, Study, load_study
from vamana_workflow.configuration.models import Context
from vamana_workflow.fit_names import has_components
from vamana_workflow.fits import Fit, list_fits
from vamana_workflow.graph.fitting import run_fits, survey_fits
from vamana_workflow.identity import content_hash, describe
from vamana_workflow.jobs import Job, Task, blaming
from vamana_workflow.progress import Progress
from vamana_workflow.results import Results
from vamana_workflow.stopping import is_converged
from vamana_workflow.store import Record, Store, WritableStore, open_for_writing
from vamana_workflow.store.datasets import read_group
from vamana_workflow.store.layout import load_description, load_row

__all__ = [
    "Derivation",
    "NullCatalogue",
    "Recipe",
    "Unchanged",
    "Without",
    "describe_cost",
    "has_refit_result",
    "open_refits",
    "read_refit_result",
    "refit",
    "study_of",
]

_FOLDER = "refits"
_LEAST_ESS = 400  # chains seldom agree to an R-hat of 1.01 with less
_OVERHEAD_SECONDS = 2.0  # of the survey, the summaries and the store


class Recipe(Protocol):
    """A frozen record that turns the study's dataset into another, always the same."""

    def __call__(self, dataset: Dataset) -> Dataset: ...

    def __hash__(self) -> int: ...


@dataclass(frozen=True)
class Unchanged:
    """The real catalogue."""

    def __call__(self, dataset: Dataset) -> Dataset:
        return dataset


@dataclass(frozen=True)
class Without:
    """The catalogue less one event."""

    event: str

    def __call__(self, dataset: Dataset) -> Dataset:
        return replace(dataset, events=tuple(e for e in dataset.events if e.name != self.event))


@dataclass(frozen=True)
class NullCatalogue:
    """One of a numbered series of featureless catalogues."""

    reference: Reference
    seed: int
    number: int

    def __call__(self, dataset: Dataset) -> Dataset:
        seed = np.random.SeedSequence(self.seed, spawn_key=(self.number,))
        return null_catalogue(dataset, self.reference, seed)


@lru_cache(maxsize=4)  # the likelihood's tables live as long as the dataset does
def _derived(dataset: Dataset, recipe: Recipe) -> Dataset:
    return recipe(dataset)


def _on_dataset(dataset: Dataset, recipe: Recipe, function: Callable[..., Any], *rest: Any) -> Any:
    return function(_derived(dataset, recipe), *rest)


def _on_target(
    dataset: Dataset, function: Callable[..., Any], model: Any, limit: float, *rest: Any
) -> Any:
    return function(Target(dataset, model, limit), *rest)


@dataclass(frozen=True, eq=False)
class Derivation:
    """The study's dataset, its `dataset_hash`, and what to make of it."""

    source: Dataset
    source_key: str
    recipe: Recipe

    @property
    def key(self) -> str:
        """A hash that stands for the derived dataset."""
        return content_hash(self.source_key, type(self.recipe).__name__, self.recipe)

    def task(self, function: Callable[..., Any], *arguments: object, samples: bool = False) -> Task:
        """A call with the derived dataset as its first argument."""
        call = (self.source, self.recipe, function, *arguments)
        return Task(_on_dataset, call, {self.source_key: self.source}, samples=samples)


@dataclass(frozen=True, eq=False)
class _DerivedFit(Fit):
    derivation: Derivation

    def task(self, function: Callable[..., Any], *arguments: object) -> Task:
        target = self.model, self.settings.max_variance
        return self.derivation.task(_on_target, function, *target, *arguments, samples=True)


@dataclass(frozen=True)
class _Built:
    """In place of a model's settings, so that its files are read once and cannot change later."""

    model: Parametric

    def build(self, context: Context) -> list[Parametric]:
        return [replace(self.model, reference=context.reference)]

    def model_dump(self) -> object:
        return describe(self.model)


def study_of(
    results: Results,
    row: Record,
    target_ess: int | None = None,
    file: str | PathLike[str] | None = None,
) -> Study:
    """The stored study cut down to one fit, with no evidence. It names no file.

    The model is taken from the study ``file`` if there is one, and must be the stored fit's. Only
    then is any of the user's code run.
    """
    results.posterior(row).require_data()
    stored, label, folder = results.study["study"], row["model"], None
    if file is None:
        kinds: Any = Study.model_fields["models"].annotation
        settings = TypeAdapter(kinds).validate_python({label: stored["models"][label]})[label]
    else:
        given = load_study(Path(file))
        if label not in given.models:
            raise InputError(f"{file} has no [models.{label}]. Give the study that made this fit.")
        settings, folder = given.models[label], given.folder
    sweeps = {"n_components", "r_eff"} & set(type(settings).model_fields)
    settings = settings.model_copy(update={key: (row[key],) for key in sweeps})
    has_redshift = results.dataset.injections is not None
    with blaming(f"models.{label}"):
        (model,) = settings.build(Context(results.posterior(row).reference, has_redshift, folder))
    fitted = (load_description(results.store, row["group"]) or {}).get("model")
    if (file or not has_components(row)) and content_hash(describe(model)) != content_hash(fitted):
        raise InputError(
            f"models.{label} in {file or 'this release'} is not the model of the stored fit: its "
            "kind, priors or source differ. Restore it, or run the study again to fit it as it is."
        )
    sampler = SamplerSettings.model_validate(stored["sampler"] | {"evidence": False})
    if target_ess is not None:
        sampler = sampler.model_copy(update={"target_ess": target_ess})
    models: Any = {label: _Built(model) if isinstance(model, Parametric) else settings}
    return Study.model_construct(path=None, seed=stored["seed"], models=models, sampler=sampler)


def describe_cost(study: Study, dataset: Dataset, reference: Reference, row: Record, n: int) -> str:
    """What so many refits cost, judged from the work that the study's own fit took."""
    (fit,) = list_fits(study, dataset, reference)
    wanted = max(study.sampler.target_ess, _LEAST_ESS) / max(row["ess"], 1)
    updates = study.sampler.chains * min(row["updates"] * wanted, study.sampler.max_updates)
    costs = fit.target.costs
    each = _OVERHEAD_SECONDS + 1.5 * updates * costs.update_seconds(costs.longest_pace())
    minutes = n * each / 60
    total = f"{minutes / 60:.1f} CPU hours" if minutes > 90 else f"{minutes:.1f} CPU minutes"
    return f"{n} fit{'s' * (n != 1)} of {fit}, each roughly {each:.0f} CPU seconds: {total}"


@contextmanager
def open_refits(store: Store) -> Iterator[WritableStore]:
    """Lock the store of a study's refits. The study itself may be running meanwhile."""
    with open_for_writing(store.path / _FOLDER) as refits:
        refits.provisional = False
        yield refits


def has_refit_result(store: Store, name: str) -> bool:
    """Whether an earlier command left this among a study's refits."""
    return (store.path / _FOLDER / name).exists()


def read_refit_result(store: Store, name: str) -> xr.Dataset | None:
    """A dataset that an earlier command left among a study's refits."""
    if not has_refit_result(store, name):
        return None
    refits = Store(store.path / _FOLDER)
    return None if refits.attributes(name) is None else read_group(refits, name)


def refit(
    study: Study, derivation: Derivation, reference: Reference, store: WritableStore
) -> Job[tuple[str, Record]]:
    """Run or resume a one-fit study on a derived dataset; return the fit's group and row."""
    (plain,) = list_fits(study, _shape_of(derivation.source), reference)
    plain = replace(plain, dataset_key=derivation.key)
    given = {field.name: getattr(plain, field.name) for field in fields(plain)}
    fit = _DerivedFit(**given, derivation=derivation)
    if surveys := (yield from survey_fits([fit], store, Progress())):
        yield from run_fits(surveys, store, Progress())
    row = load_row(store, fit.group)
    assert row is not None
    return fit.group, row | {"converged": is_converged(row, study.sampler.model_dump())}


def _shape_of(dataset: Dataset) -> Dataset:
    """All that `list_fits` asks of a dataset, without the arrays that it would hash each time."""
    return Dataset((), dataset.injections and dataset.injections[:1])
