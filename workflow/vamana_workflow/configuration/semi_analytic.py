"""The study's ``[selection.semi_analytic]`` table."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from vamana_workflow.configuration.campaign import Band, Noise
from vamana_workflow.configuration.fields import Integer, OneOrMore, Positive, Table

__all__ = ["SemiAnalyticEpoch", "SemiAnalyticSettings"]

# O1 with O2, and O3a, as arXiv:2011.01865 models them.
_PAPER_EPOCHS = (
    {"days": 166.6, "psd": "aLIGOEarlyHighSensitivityP1200087"},
    {"days": 183.3, "psd": "aLIGOMidHighSensitivityP1200087"},
)


class SemiAnalyticEpoch(Table):
    """A live time, and the one detector's noise: a file's `Path` or a LAL name."""

    days: Annotated[Positive, Field(le=100_000)]
    asd: Noise | None = None
    psd: Noise | None = None

    @field_validator("asd", "psd", mode="before")
    @classmethod
    def _one_detector(cls, noise: Any) -> Any:
        if not isinstance(noise, dict):
            return noise
        if len(noise) != 1:  # a campaign's form, by detector
            raise ValueError(
                f"names {len(noise)} detectors, but this selection has one. Give one curve, or "
                "use [selection.campaign] for a network."
            )
        return next(iter(noise.values()))

    @model_validator(mode="after")
    def _one_curve(self) -> Self:
        if (self.asd is None) == (self.psd is None):
            raise ValueError('needs one noise curve: either asd = "FILE" or psd = "FILE".')
        return self

    @property
    def noise(self) -> tuple[Path | str, Literal["asd", "psd"]]:
        """The curve's source, and what it holds."""
        kind: Literal["asd", "psd"] = "psd" if self.asd is None else "asd"
        return getattr(self, kind), kind


class SemiAnalyticSettings(Table):
    """One detector's detection probability. The defaults are those of arXiv:2011.01865."""

    epochs: Annotated[OneOrMore[SemiAnalyticEpoch], Field(max_length=20)] = Field(
        default=_PAPER_EPOCHS,  # type: ignore[assignment]
        validate_default=True,
    )
    snr_threshold: Annotated[Positive, Field(le=100)] = 8.0
    frequency_range: Band = (10.0, 2048.0)
    n_points: Annotated[Integer, Field(ge=1000, le=2_000_000)] = 2**17
