"""The study's ``[selection]`` table."""

from typing import Any, Self

from pydantic import (
    SerializerFunctionWrapHandler,
    ValidatorFunctionWrapHandler,
    field_serializer,
    field_validator,
    model_validator,
)

from vamana_workflow.configuration.campaign import CampaignSettings
from vamana_workflow.configuration.fields import Paths, Positive, Table
from vamana_workflow.configuration.semi_analytic import SemiAnalyticSettings

__all__ = ["SelectionSettings"]


class SelectionSettings(Table):
    """What is detected: by files and stores of separate runs, a campaign, or a formula.

    ``far_threshold``, per year, cuts the events and the injections that were searched for.
    ``snr_threshold`` cuts the semi-analytic injections, on which no search was run.
    """

    home = "under [selection]"

    injections: Paths | None = None
    far_threshold: Positive | None = None
    snr_threshold: Positive | None = None
    campaign: CampaignSettings | None = None
    semi_analytic: SemiAnalyticSettings | None = None

    @field_validator("semi_analytic", mode="before")
    @classmethod
    def _paper_is_the_default(cls, value: Any) -> Any:
        if value is None or isinstance(value, dict | SemiAnalyticSettings):
            return value
        if str(value).strip().lower() != "paper":
            raise ValueError(f'is {value!r}. Give "paper", or a table [selection.semi_analytic].')
        return {}

    @field_validator("injections", mode="wrap")
    @classmethod
    def _none_is_no_file(cls, value: Any, as_paths: ValidatorFunctionWrapHandler) -> Any:
        is_none = isinstance(value, str) and value.strip().lower() == "none"
        return () if is_none else as_paths(value)

    @field_serializer("injections", mode="wrap", when_used="json")
    def _no_file_is_none(self, paths: Any, as_text: SerializerFunctionWrapHandler) -> Any:
        return as_text(paths) if self.has_effects else "none"

    @property
    def has_effects(self) -> bool:
        """False where the study declares that every merger is detected."""
        return self.injections != ()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.injections, self.campaign, self.semi_analytic].count(None) != 2:
            raise ValueError(
                'needs exactly one of injections = "FILE", [selection.campaign] and '
                "[selection.semi_analytic]. For data with no selection effects, write "
                'injections = "none".'
            )
        return self

    @model_validator(mode="after")
    def _thresholds_need_files(self) -> Self:
        for key in ("far_threshold", "snr_threshold"):
            if getattr(self, key) is not None and not self.injections:
                remedy = "Remove it."
                if self.campaign is not None:
                    remedy = "A campaign is cut by its own snr_threshold, in [selection.campaign]."
                elif self.semi_analytic is not None:
                    remedy = "Set snr_threshold in [selection.semi_analytic]."
                raise ValueError(f"{key} cuts files of injections, but there are none. {remedy}")
        return self
