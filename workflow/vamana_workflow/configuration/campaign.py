"""The study's ``[selection.campaign]`` table."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    ValidationInfo,
    field_validator,
    model_validator,
)

from vamana_workflow.configuration.fields import (
    Integer,
    OneOrMore,
    Positive,
    Range,
    Table,
    resolve_path,
)

__all__ = ["MAX_FOUND", "Band", "CampaignSettings", "EpochSettings", "Noise"]

MAX_FOUND = 20_000_000
_DEFAULT_FOUND = 200_000


def _resolve_noise(value: Any, info: ValidationInfo) -> Path | str:
    """A bare word that names no file is the name of a LAL curve."""
    path = resolve_path(value, info)
    word = str(value).strip()
    return word if word.isidentifier() and not os.path.lexists(path) else path


def _ordered(band: tuple[float, float]) -> tuple[float, float]:
    if not 0 < band[0] < band[1]:  # noise files are judged in it, before there is a campaign
        raise ValueError(f"is {list(band)}. Give [low, high] in Hz, with 0 < low < high.")
    return band


Noise = Annotated[Any, BeforeValidator(_resolve_noise), PlainSerializer(str, when_used="json")]
Band = Annotated[Range, AfterValidator(_ordered)]


class EpochSettings(Table):
    """A live time, and for each detector that was on a noise file's `Path` or a LAL name."""

    home = "under [[selection.campaign.epochs]]"

    days: Annotated[Positive, Field(le=100_000)]
    asd: dict[str, Noise] = {}
    psd: dict[str, Noise] = {}

    @model_validator(mode="after")
    def _each_detector_once(self) -> Self:
        detectors = [name.upper() for name in (*self.asd, *self.psd)]
        if not detectors:
            raise ValueError('has no detector. Add, for example, asd = { H1 = "H1_asd.txt" }.')
        if len(set(detectors)) < len(detectors):
            raise ValueError("gives a detector twice. Keep one curve each, under asd or psd.")
        return self


class CampaignSettings(Table):
    """The study's own injections. Where a key is ``None`` the campaign's default holds."""

    home = "under [selection.campaign]"

    epochs: Annotated[OneOrMore[EpochSettings], Field(max_length=1000)]
    snr_threshold: Positive = 9.0
    found: Annotated[Integer, Field(ge=1, le=MAX_FOUND)] | None = None
    target_variance: Positive | None = None
    waveform: str = "IMRPhenomXAS"
    frequency_range: Band = (20.0, 1024.0)
    chirp_mass_range: Range | None = None
    min_mass_ratio: Annotated[Positive, Field(lt=1)] | None = None
    max_redshift: Positive | None = None
    focused: bool | None = None
    observed_snr: bool | None = None

    @property
    def least_found(self) -> int:
        """How many to find at least. A variance target replaces the default number."""
        return self.found or (1 if self.target_variance else _DEFAULT_FOUND)

    @field_validator("waveform")
    @classmethod
    def _known_waveform(cls, name: str) -> str:
        from vamana_core.detection.integration import WAVEFORMS, check_waveform  # loads LAL

        name = next((known for known in WAVEFORMS if known.lower() == name.lower()), name)
        check_waveform(name)
        return name
