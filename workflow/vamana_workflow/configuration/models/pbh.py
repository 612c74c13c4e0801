"""``kind = "pbh"``."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, field_validator, model_validator

from vamana_core.errors import InputError
from vamana_core.models.channel import Channel
from vamana_core.models.parametric import Parametric
from vamana_core.models.protocol import Model
from vamana_core.models.ranges import Range
from vamana_core.pbh.channel import ASTROPHYSICAL_RATE, Primordial, WithFreeRate
from vamana_core.pbh.laws import BONDI_HOYLE, AccretionLaw, own_law
from vamana_workflow.configuration.fields import Number, Prior, choice
from vamana_workflow.configuration.models import own, power_law_peak
from vamana_workflow.configuration.models.base import ChannelSettings, Context
from vamana_workflow.jobs import blaming
from vamana_workflow.readers.own_class import read_class

__all__ = ["Settings"]

_Rate = Literal["predicted", "marginalised"]


class Settings(ChannelSettings):
    """Primordial black holes, alone or beside an ``astrophysical`` population."""

    chi_eff: StrictBool = True
    chi_eff_width: Annotated[Number, Field(ge=0.01, le=0.5)] = 0.05
    rate: Annotated[_Rate, choice(_Rate)] = "predicted"
    accretion: str | None = None
    astrophysical: str | None = None
    astrophysical_priors: dict[str, Prior] = {}

    @field_validator("rate", mode="before")
    @classmethod
    def _either_spelling(cls, value: object) -> object:
        return "marginalised" if str(value).lower() == "marginalized" else value

    @field_validator("astrophysical")
    @classmethod
    def _known_channel(cls, value: str | None) -> str | None:
        if value is None or ":" in value:
            return value
        try:
            return choice(Literal["power_law_peak"]).func(value)  # type: ignore[call-arg]
        except ValueError as error:
            raise ValueError(f'{error} A class of your own is "module:Class".') from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.astrophysical is None and self.astrophysical_priors:
            raise ValueError(
                "astrophysical_priors is given, but there is no astrophysical population. Add "
                'astrophysical = "power_law_peak", or remove it.'
            )
        if self.astrophysical is not None and self.rate != "predicted":
            raise ValueError(
                "a mixed fit takes the primordial share from the two rates, so the rate cannot be "
                'marginalised. Remove rate = "marginalised".'
            )
        return self

    def law(self, folder: Path | None) -> AccretionLaw:
        """The accretion law. That of a user is read only where there is a study's folder."""
        if self.accretion is None:
            return BONDI_HOYLE
        with blaming("accretion"):
            return own_law(read_class(self.accretion, folder))

    def channel(self, priors: Mapping[str, Range], folder: Path | None) -> Channel:
        return Primordial.with_ranges(
            priors,
            law=self.law(folder),
            chi_eff_width=self.chi_eff_width if self.chi_eff else None,
            has_rate=self.rate == "predicted",
        )

    def _astrophysical(self, kind: str, given: Mapping[str, Range], folder: Path | None) -> Channel:
        priors = dict(given)
        log10_rate = priors.pop(ASTROPHYSICAL_RATE, None)
        settings = (own if ":" in kind else power_law_peak).Settings(kind=kind)
        shape = settings.channel(priors, folder)
        if shape.rate({name: sum(ends) / 2 for name, ends in shape.priors.items()}) is None:
            return WithFreeRate.of(shape, log10_rate)
        if log10_rate is not None:
            raise InputError(f"{kind} predicts its own rate. Remove {ASTROPHYSICAL_RATE}.")
        return shape

    def build(self, context: Context) -> list[Model]:
        if self.astrophysical is None:
            return super().build(context)
        if not context.has_redshift:
            raise InputError(
                "a mixed fit needs rates, and a study with no selection has none. Add a "
                "[selection], or remove astrophysical."
            )
        kind, given = self.astrophysical, self.astrophysical_priors
        with blaming("astrophysical"):
            astrophysical = self._astrophysical(kind, given, context.folder)
            # A simulation fixes the parameters of both channels through priors.
            theirs = {k: v for k, v in self.priors.items() if k in astrophysical.priors}
            if theirs:
                astrophysical = self._astrophysical(kind, given | theirs, context.folder)
        own_priors = {name: ends for name, ends in self.priors.items() if name not in theirs}
        primordial = self.channel(own_priors, context.folder)
        channels = ("primordial", primordial), ("astrophysical", astrophysical)
        return [Parametric(self.kind, channels, context.reference)]

    def notes(self, model: Model) -> list[str]:
        return [
            f"χ_eff smoothed by {self.chi_eff_width:g}" if self.chi_eff else "χ_eff not used",
            f"rate {'predicted' if model.predicts_rate else 'marginalised'}",
            f"accretion {self.accretion or 'built in'}",
            *([f"mixed with {self.astrophysical}"] if self.astrophysical else []),
        ]
