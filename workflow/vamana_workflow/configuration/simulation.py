"""The simulation file: a population, and how it is observed."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, field_validator, model_validator

from vamana_core.cosmology import named_cosmology
from vamana_core.distributions import MAX_SPIN
from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.populations import TOYS, Population, Toy
from vamana_workflow.configuration.campaign import CampaignSettings
from vamana_workflow.configuration.fields import Integer, Number, OneOrMore, Positive, Table, choice

__all__ = ["DEFAULT_CAMPAIGN", "Simulation"]

_MAX_EVENTS, _MAX_TOTAL_SAMPLES = 100_000, 50_000_000  # as many as a study reads
_MAX_EVENT_FILES = 10_000
_MAX_COMPONENTS = 50
_Kind = Literal["chirp_mass_mixture", "toy_ia", "toy_ib"]
_Mode = Literal["exact", "realistic"]
_Slope = Annotated[Number, Field(ge=-30, le=30)]

# A year of the two LIGO detectors, about as they were in O3.
DEFAULT_CAMPAIGN = {
    "epochs": [{"days": 365.25, "psd": dict.fromkeys(("H1", "L1"), "aLIGOO3LowT1800545")}],
}


class PopulationSettings(Table):
    """A toy population, or a mixture with one value for each component or one for all."""

    kind: Annotated[_Kind, choice(_Kind)] = "chirp_mass_mixture"
    weight: OneOrMore[Positive] = (1.0,)
    chirp_mass_mean: OneOrMore[Annotated[Positive, Field(le=1e4)]] | None = None
    chirp_mass_std: OneOrMore[Annotated[Positive, Field(le=1e4)]] | None = None
    spin_mean: OneOrMore[Annotated[Number, Field(ge=-MAX_SPIN, le=MAX_SPIN)]] = (0.0,)
    spin_std: OneOrMore[Annotated[Positive, Field(le=10)]] = (0.15,)
    q_slope: OneOrMore[_Slope] = (-2.0,)
    q_min: OneOrMore[Annotated[Number, Field(ge=0.001, lt=1)]] = (0.2,)
    kappa: OneOrMore[_Slope] = (0.0,)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind in TOYS:
            if self.model_fields_set - {"kind", "kappa"} or len(self.kappa) > 1:
                raise ValueError(f"{self.kind} is fixed but for one kappa. Remove the other keys.")
            return self
        if self.chirp_mass_mean is None or self.chirp_mass_std is None:
            raise ValueError("needs chirp_mass_mean and chirp_mass_std, in solar masses.")
        lengths = {name: len(values) for name, values in self if name != "kind" and len(values) > 1}
        if len(set(lengths.values())) > 1 or max(lengths.values(), default=1) > _MAX_COMPONENTS:
            listed = ", ".join(f"{length} of {name}" for name, length in lengths.items())
            raise ValueError(
                f"has {listed}. Give one value for each of at most {_MAX_COMPONENTS} components, "
                "or one for all."
            )
        return self

    def build(self) -> Population:
        """The population. A mixture's weights are scaled to add up to one."""
        if self.kind in TOYS:
            return Toy(TOYS[self.kind].power_law, TOYS[self.kind].peaks, self.kappa[0])
        columns = (getattr(self, name) for name in Components.__annotations__)
        weight, *others = np.broadcast_arrays(*columns)
        return Components(weight / weight.sum(), *others)

    def describe(self) -> dict[str, Any]:
        """The keys that define the population, as it is drawn."""
        if self.kind in TOYS:
            return {"kind": self.kind, "kappa": self.kappa[0]}
        return {"kind": self.kind} | {k: v.tolist() for k, v in vars(self.build()).items()}


class SimulatedSelection(Table):
    """The observing run. It detects on the observed SNR unless it says otherwise."""

    campaign: CampaignSettings

    @field_validator("campaign", mode="before")
    @classmethod
    def _noisy(cls, campaign: Any) -> Any:
        return {"observed_snr": True} | campaign if isinstance(campaign, dict) else campaign


class Simulation(Table):
    """A simulation file with its defaults filled in."""

    path: Path
    seed: Annotated[Integer, Field(ge=0, lt=2**63)] = 1
    cosmology: Annotated[str, AfterValidator(lambda name: named_cosmology(name).name)] = "Planck15"
    mode: Annotated[_Mode, choice(_Mode)] = "realistic"
    n_events: Annotated[Integer, Field(ge=2)] | None = None
    rate: Positive | None = None
    n_samples: Annotated[Integer, Field(ge=100, le=100_000)] = 2000
    population: PopulationSettings
    selection: SimulatedSelection | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.n_events is None) == (self.rate is None):
            raise ValueError("give exactly one of n_events (or --events) and rate.")
        if (self.n_events or 0) > self.max_events:
            raise ValueError(
                f"n_events is {self.n_events:,}, but a study reads at most {self.max_events:,} of "
                "these. Ask for fewer events or samples."
            )
        if self.campaign is None and (self.rate or any(self.population.kappa)):
            raise ValueError(
                "rate and kappa need an observing run, and exact observations have none by "
                "default. Add a [selection.campaign] table, or give n_events and no kappa."
            )
        return self

    @property
    def max_events(self) -> int:
        """The most events that may be simulated with these settings."""
        if self.mode == "exact":
            return _MAX_EVENTS
        return min(_MAX_EVENT_FILES, _MAX_TOTAL_SAMPLES // self.n_samples)

    @property
    def campaign(self) -> CampaignSettings | None:
        """The observing run; None where every merger is observed."""
        if self.selection is None and self.mode == "realistic":
            return SimulatedSelection.model_validate({"campaign": DEFAULT_CAMPAIGN}).campaign
        return self.selection.campaign if self.selection else None
