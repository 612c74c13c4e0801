"""A simulation's ``[population]``: any model of a study, with each parameter given."""

import re
import warnings
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    SerializeAsAny,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from vamana_core.errors import InputError, suggestion
from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.models.component_mass_mixture import MassComponents
from vamana_core.models.parametric import Parametric
from vamana_core.points import MAX_SPIN
from vamana_core.populations import TOYS, FixedModel, Population, Toy
from vamana_core.reference import Reference
from vamana_workflow.configuration.fields import Number, OneOrMore, Positive, Table
from vamana_workflow.configuration.models import Context, ModelSettings, settings_of_kind
from vamana_workflow.readers.own_class import read_class

__all__ = ["AnyPopulation", "Truth", "toy_name"]

_MAX_COMPONENTS = 50
_Slope = Annotated[Number, Field(ge=-30, le=30)]
_Mass = Annotated[Positive, Field(le=1e4)]
_NO_REFERENCE = Reference(1.0, 100.0, 0.0, 0.0, 0.0, 1.0, 0.0)  # it only guides a sampler


@dataclass(frozen=True)
class Truth:
    """A population to simulate.

    Attributes
    ----------
    description
        The keys that define it, as it is drawn.
    model
        The table of a study that fits it.
    rate
        At z = 0 in Gpc⁻³ yr⁻¹, if it predicts one.
    files
        By name, the text of the files that this study needs beside it.
    """

    population: Population
    description: dict[str, Any]
    model: dict[str, Any]
    rate: float | None = None
    files: dict[str, str] = field(default_factory=dict)


class _Settings(Table):
    kind: str

    @property
    def evolves(self) -> bool:
        """Whether it is given a κ other than 0."""
        return bool(np.any(getattr(self, "kappa", 0)))

    def build(self, folder: Path, has_redshift: bool) -> Truth:
        """``folder`` is that of the simulation file."""
        raise NotImplementedError


class _Toy(_Settings):
    kappa: _Slope = 0.0

    @model_validator(mode="before")
    @classmethod
    def _fixed(cls, table: dict[str, Any]) -> dict[str, Any]:
        if set(table) - {"kind", "kappa"}:
            raise ValueError(f"{table['kind']} is fixed but for one kappa. Remove the other keys.")
        return table

    def build(self, folder: Path, has_redshift: bool) -> Truth:
        toy = Toy(TOYS[self.kind].power_law, TOYS[self.kind].peaks, self.kappa)
        return Truth(toy, self.model_dump(), {"kind": "chirp_mass_mixture"})


class _Mixture(_Settings):
    """One value for each component, or one for all. The weights are scaled to add up to one."""

    components: ClassVar[type]

    weight: OneOrMore[Positive] = (1.0,)
    spin_mean: OneOrMore[Annotated[Number, Field(ge=-MAX_SPIN, le=MAX_SPIN)]] = (0.0,)
    spin_std: OneOrMore[Annotated[Positive, Field(le=10)]] = (0.15,)
    kappa: OneOrMore[_Slope] = (0.0,)

    @model_validator(mode="after")
    def _equally_many(self) -> Self:
        lengths = {name: len(values) for name, values in self if name != "kind" and len(values) > 1}
        if len(set(lengths.values())) > 1 or max(lengths.values(), default=1) > _MAX_COMPONENTS:
            listed = ", ".join(f"{length} of {name}" for name, length in lengths.items())
            raise ValueError(
                f"has {listed}. Give one value for each of at most {_MAX_COMPONENTS} components, "
                "or one for all."
            )
        return self

    def build(self, folder: Path, has_redshift: bool) -> Truth:
        names = [each.name for each in fields(self.components)]
        arrays = np.broadcast_arrays(*(getattr(self, name) for name in names))
        columns = dict(zip(names, arrays, strict=True))
        columns["weight"] = columns["weight"] / columns["weight"].sum()
        described = {name: column.tolist() for name, column in columns.items()}
        kind = {"kind": self.kind}
        return Truth(self.components(**columns), kind | described, kind)


class _ChirpMasses(_Mixture):
    components = Components

    chirp_mass_mean: OneOrMore[_Mass]
    chirp_mass_std: OneOrMore[_Mass]
    q_slope: OneOrMore[_Slope] = (-2.0,)
    q_min: OneOrMore[Annotated[Number, Field(ge=0.001, lt=1)]] = (0.2,)


class _ComponentMasses(_Mixture):
    components = MassComponents

    mass_1_mean: OneOrMore[_Mass]
    mass_2_mean: OneOrMore[_Mass]
    mass_1_std: OneOrMore[_Mass]
    mass_2_std: OneOrMore[_Mass]
    mass_correlation: OneOrMore[Annotated[Number, Field(ge=-0.99, le=0.99)]] = (0.0,)

    @model_validator(mode="after")
    def _as_the_model_allows(self) -> Self:
        if np.greater(self.mass_2_mean, self.mass_1_mean).any():
            raise ValueError("has a mass_2_mean above its mass_1_mean. Swap them.")
        for mass in ("mass_1", "mass_2"):
            if (
                np.divide(getattr(self, f"{mass}_std"), getattr(self, f"{mass}_mean")) > 0.25
            ).any():
                raise ValueError(f"has a {mass}_std above a quarter of its mean. Lower it.")
        return self


class _Named(_Settings):
    """A model with named parameters, built as a study builds it, but with each of them fixed."""

    settings: SerializeAsAny[ModelSettings]
    values: dict[str, float]

    @property
    def evolves(self) -> bool:
        return bool(self.values.get("kappa"))

    def _model(self, context: Context, priors: dict[str, Any]) -> Parametric:
        model, *others = self.settings.model_copy(update={"priors": priors}).build(context)
        if others or not isinstance(model, Parametric):
            raise InputError(f"these keys are not one {self.kind} model. Give one value for each.")
        return model

    def build(self, folder: Path, has_redshift: bool) -> Truth:
        context = Context(_NO_REFERENCE, has_redshift, folder)
        fitted = self._model(context, {})
        _check_names(self.values, fitted, self.settings)
        fixed = {name: (value, value) for name, value in self.values.items()}
        population = FixedModel(self._model(context, fixed))
        for name, value in population.values.items():
            if not (ends := fitted.ranges[name])[0] <= value <= ends[1]:
                warnings.warn(
                    f"{name} = {value:g} lies outside its default prior, {ends[0]:g} to "
                    f"{ends[1]:g}. Give it another under priors in the study.",
                    stacklevel=2,
                )
        table = self.settings.model_dump(mode="json", exclude_unset=True)
        files: dict[str, str] = {}
        for key, value in table.items():
            if isinstance(value, str) and re.search(r":\s*\w+$", value):
                own = read_class(value, folder)
                table[key], file = own.name, f"{own.name.partition(':')[0]}.py"
                if files.setdefault(file, own.source) != own.source:
                    raise InputError(f"two different files are named {file}. Rename one.")
        return Truth(population, table | population.values, table, population.rate, files)


def _check_names(values: dict[str, float], model: Parametric, settings: ModelSettings) -> None:
    for name in values:
        if name not in model.ranges:
            known = [*model.ranges, *(k for k in type(settings).model_fields if "priors" not in k)]
            raise InputError(f"unknown key {name!r}. {suggestion(name, known)}")
    free = [name for name, (low, high) in model.ranges.items() if low < high]
    if missing := [name for name in free if name not in values]:
        raise InputError(f"{settings.kind} needs a value for {', '.join(missing)}. Add each.")


_MIXTURES: dict[str, type[_Mixture]] = {
    "chirp_mass_mixture": _ChirpMasses,
    "component_mass_mixture": _ComponentMasses,
}


def toy_name(text: object) -> str | None:
    """The toy that this names, in any letter case."""
    name = "_".join(str(text).lower().replace("-", " ").split())
    return name if name in TOYS else None


def _of_its_kind(table: Any, info: ValidationInfo) -> Any:
    if not isinstance(table, dict):
        return table
    kind = table.get("kind", "chirp_mass_mixture")
    if toy := toy_name(kind):
        return _Toy.model_validate(table | {"kind": toy})
    kind, settings = settings_of_kind(kind)
    table = table | {"kind": kind}
    if kind in _MIXTURES:
        return _MIXTURES[kind].model_validate(table)
    if any(key.endswith("priors") for key in table):
        raise ValueError("has no priors. Give each parameter as a key, with one number.")
    keys = {key: value for key, value in table.items() if key in settings.model_fields}
    values = {key: value for key, value in table.items() if key not in keys}
    return _Named(
        kind=kind,
        settings=settings.model_validate(keys, context=info.context),
        values=TypeAdapter(dict[str, Number]).validate_python(values),
    )


AnyPopulation = Annotated[SerializeAsAny[_Settings], BeforeValidator(_of_its_kind)]
