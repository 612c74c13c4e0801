"""The simulation file: a population, and how it is observed."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from vamana_core.cosmology import named_cosmology
from vamana_core.errors import InputError
from vamana_workflow.configuration.campaign import CampaignSettings
from vamana_workflow.configuration.fields import Integer, Positive, Table, choice
from vamana_workflow.configuration.population import AnyPopulation, Truth
from vamana_workflow.jobs import blaming

__all__ = ["DEFAULT_CAMPAIGN", "Simulation"]

_MAX_EVENTS, _MAX_TOTAL_SAMPLES = 100_000, 50_000_000  # as many as a study reads
_MAX_EVENT_FILES = 10_000
_ONE_SIZE = "give exactly one of n_events (or --events) and rate."
_Mode = Literal["exact", "realistic"]

# A year of the two LIGO detectors, about as they were in O3.
DEFAULT_CAMPAIGN = {
    "epochs": [{"days": 365.25, "psd": dict.fromkeys(("H1", "L1"), "aLIGOO3LowT1800545")}],
}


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
    population: AnyPopulation
    selection: SimulatedSelection | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.n_events and self.rate:
            raise ValueError(_ONE_SIZE)
        if (self.n_events or 0) > self.max_events:
            raise ValueError(
                f"n_events is {self.n_events:,}, but a study reads at most {self.max_events:,} of "
                "these. Ask for fewer events or samples."
            )
        if self.campaign is None and (self.rate or self.population.evolves):
            raise ValueError(
                "rate and kappa need an observing run, and exact observations have none by "
                "default. Add a [selection.campaign] table, or give n_events and no kappa."
            )
        return self

    def truth(self) -> Truth:
        """The population. This runs a user's class, if the file names one."""
        with blaming("population"):
            truth = self.population.build(self.path.parent, self.campaign is not None)
        if truth.rate and self.rate:
            raise InputError(
                f"{self.population.kind} predicts its own rate, {truth.rate:.4g}. Remove rate."
            )
        if not (self.n_events or self.rate or truth.rate):
            raise InputError(_ONE_SIZE)
        return truth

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
