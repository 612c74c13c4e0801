"""The study file: its tables, their defaults and limits, and the messages for mistakes in it."""

import math
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from vamana_core.cosmology import named_cosmology
from vamana_core.errors import InputError
from vamana_core.models.mixture_prior import Preset, RedshiftEvolution
from vamana_core.sampling_prior import DistancePrior, MassPrior
from vamana_workflow.readers.files import naming, read_text, suggestion

__all__ = [
    "CampaignSettings",
    "CatalogSettings",
    "EpochSettings",
    "EventOverride",
    "MixturePriorSettings",
    "MixtureSettings",
    "SamplerSettings",
    "SamplingPriorSettings",
    "SelectionSettings",
    "Study",
    "load_study",
]

_MAX_ESS_PER_CHAIN = 8000
_MAX_ERRORS_SHOWN = 10


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):  # pydantic would take it for 0 or 1
        raise ValueError(f"is {str(value).lower()}. Give a number.")
    return value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _pair(value: Any) -> Any:
    if len(_listed(value)) != 2:
        raise ValueError(f"is {value!r}. Give a range, as [low, high].")
    return value


def _choice(choices: Any) -> BeforeValidator:
    """Accept a ``Literal``'s words in any letter case, and with hyphens or spaces."""

    def choose(value: Any) -> str:
        word = "_".join(str(value).lower().replace("-", " ").split())
        if word not in get_args(choices):
            raise ValueError(f"{value!r} is unknown. {suggestion(word, get_args(choices))}")
        return word

    return BeforeValidator(choose)


def _resolve(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path) or not str(value).strip().isprintable() or value == "":
        raise ValueError(f"is {value!r}. Give a path in quotes, with / between its folders.")
    folder = (info.context or {}).get("folder", Path.cwd())
    return folder / os.path.expanduser(str(value).strip())  # noqa: PTH111, which raises on ~typo


def _resolve_noise(value: Any, info: ValidationInfo) -> Path | str:
    """A bare word that names no file is the name of a LAL curve."""
    path = _resolve(value, info)
    word = str(value).strip()
    return word if word.isidentifier() and not os.path.lexists(path) else path


_T = TypeVar("_T")
_OneOrMore = Annotated[tuple[_T, ...], BeforeValidator(_listed), Field(min_length=1)]
_Sweep = Annotated[
    _OneOrMore[_T], Field(max_length=100), AfterValidator(lambda values: tuple(sorted(set(values))))
]
_Integer = Annotated[int, BeforeValidator(_not_boolean)]
_Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_boolean)]
_Positive = Annotated[_Number, Field(gt=0)]
_Range = Annotated[tuple[_Number, _Number], BeforeValidator(_pair)]
_Paths = _OneOrMore[Annotated[Path, BeforeValidator(_resolve)]]
_Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
_Noise = Annotated[Any, BeforeValidator(_resolve_noise), PlainSerializer(str, when_used="json")]
_Kind = Literal["chirp_mass_mixture"]


class _Table(BaseModel):
    """A TOML table whose keys are all known."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        keys = [key for key in cls.model_fields if key != "path"]
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {_home_of(key) or suggestion(key, keys)}")
        return table


class SamplingPriorSettings(_Table):
    """The prior under which posterior samples were drawn."""

    masses: Annotated[MassPrior, _choice(MassPrior)]
    distance: Annotated[DistancePrior, _choice(DistancePrior)]
    max_spin: Annotated[_Positive, Field(le=1)] = 1.0


class EventOverride(_Table):
    """What differs for one event."""

    prior: SamplingPriorSettings


class CatalogSettings(_Table):
    """The events: files, folders or patterns, and which of their samples to use."""

    events: _Paths
    include: _Names | None = None
    exclude: _Names = ()
    max_samples: Annotated[_Integer, Field(ge=1)] | None = None
    prior: SamplingPriorSettings | None = None
    overrides: dict[str, EventOverride] = {}

    @model_validator(mode="after")
    def _one_filter(self) -> Self:
        if self.include is not None and self.exclude:
            raise ValueError("has both include and exclude. Keep one of them.")
        return self


class EpochSettings(_Table):
    """A live time, and for each detector that was on a noise file's `Path` or a LAL name."""

    days: Annotated[_Positive, Field(le=100_000)]
    asd: dict[str, _Noise] = {}
    psd: dict[str, _Noise] = {}

    @model_validator(mode="after")
    def _each_detector_once(self) -> Self:
        detectors = [name.upper() for name in (*self.asd, *self.psd)]
        if not detectors:
            raise ValueError('has no detector. Add, for example, asd = { H1 = "H1_asd.txt" }.')
        if len(set(detectors)) < len(detectors):
            raise ValueError("gives a detector twice. Keep one curve each, under asd or psd.")
        return self


class CampaignSettings(_Table):
    """The study's own injections. Where a key is ``None`` the campaign's default holds."""

    epochs: Annotated[_OneOrMore[EpochSettings], Field(max_length=1000)]
    snr_threshold: _Positive = 9.0
    found: Annotated[_Integer, Field(ge=1, le=20_000_000)] = 200_000
    waveform: str = "IMRPhenomXAS"
    frequency_range: _Range = (20.0, 1024.0)
    chirp_mass_range: _Range | None = None
    min_mass_ratio: Annotated[_Positive, Field(lt=1)] | None = None
    max_redshift: _Positive | None = None
    focused: bool | None = None
    observed_snr: bool | None = None

    @field_validator("waveform")
    @classmethod
    def _known_waveform(cls, name: str) -> str:
        from vamana_core.detection.integration import WAVEFORMS, check_waveform  # loads LAL

        name = next((known for known in WAVEFORMS if known.lower() == name.lower()), name)
        check_waveform(name)
        return name

    @field_validator("frequency_range")
    @classmethod
    def _band(cls, band: tuple[float, float]) -> tuple[float, float]:
        if not 0 < band[0] < band[1]:  # noise files are judged in it, before there is a campaign
            raise ValueError(f"is {list(band)}. Give [low, high] in Hz, with 0 < low < high.")
        return band


class SelectionSettings(_Table):
    """Where the found injections come from: files and stores of separate runs, or a campaign."""

    injections: _Paths | None = None
    campaign: CampaignSettings | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.injections is None) == (self.campaign is None):
            raise ValueError('needs exactly one of injections = "..." and [selection.campaign].')
        return self


class MixturePriorSettings(_Table):
    """A preset, and the ranges that replace its own."""

    preset: Annotated[Preset, _choice(Preset)] = "auto"
    chirp_mass_mean: _Range | None = None
    chirp_mass_relative_std: _Range | None = None
    spin_mean: _Range | None = None
    spin_std: _Range | None = None
    q_slope: _Range | None = None
    q_min: _Range | None = None
    kappa: _Range | None = None

    def overrides(self) -> dict[str, tuple[float, float]]:
        """The ranges that were given, by parameter."""
        return self.model_dump(exclude={"preset"}, exclude_none=True)


class MixtureSettings(_Table):
    """The chirp-mass mixture: one fit for each ``n_components`` and each ``r_eff``."""

    kind: Annotated[_Kind, _choice(_Kind)] = "chirp_mass_mixture"
    priors: MixturePriorSettings = Field(default_factory=MixturePriorSettings)
    n_components: _Sweep[Annotated[_Integer, Field(ge=1, le=50)]] = (5,)
    r_eff: _Sweep[Annotated[_Number, Field(ge=0, lt=1), AfterValidator(abs)]] = (0.0,)  # no −0.0
    redshift_evolution: Annotated[RedshiftEvolution, _choice(RedshiftEvolution)] | None = None

    @field_validator("priors", mode="before")
    @classmethod
    def _preset_alone(cls, value: Any) -> Any:
        return {"preset": value} if isinstance(value, str) else value


class SamplerSettings(_Table):
    """When a fit is done, and its budget."""

    chains: Annotated[_Integer, Field(ge=2, le=64)] = 4
    target_ess: Annotated[_Integer, Field(ge=1)] = 1000
    evidence_error: _Positive = 0.1
    evidence: bool = True
    max_variance: Annotated[
        float,
        Field(gt=0),
        BeforeValidator(_not_boolean),
        PlainSerializer(lambda x: x if math.isfinite(x) else "inf", when_used="json"),  # not JSON
    ] = 1.0
    max_updates: Annotated[_Integer, Field(ge=1, le=10**15)] = 100_000_000

    @model_validator(mode="after")
    def _enough_chains(self) -> Self:
        if self.target_ess > _MAX_ESS_PER_CHAIN * self.chains:
            raise ValueError(
                f"target_ess is {self.target_ess}, but each of the {self.chains} chains gives at "
                f"most {_MAX_ESS_PER_CHAIN}. Add chains, or lower the target."
            )
        return self


class Study(_Table):
    """A study file with its defaults filled in and its paths made absolute."""

    path: Path
    seed: Annotated[_Integer, Field(ge=0, lt=2**63)] = 1
    cosmology: Annotated[str, AfterValidator(lambda name: named_cosmology(name).name)] = "Planck15"
    catalog: CatalogSettings
    selection: SelectionSettings
    models: Annotated[dict[str, MixtureSettings], Field(min_length=1, max_length=100)]
    sampler: SamplerSettings = Field(default_factory=SamplerSettings)

    @field_validator("models", mode="before")
    @classmethod
    def _labelled(cls, models: Any) -> Any:
        for label, model in models.items() if isinstance(models, dict) else ():
            named = label.isprintable() and label == label.strip() != ""
            if not named or not isinstance(model, dict | MixtureSettings):
                raise ValueError(f"{label!r} is no model. Give each a table like [models.mixture].")
        return models


def _home_of(key: str) -> str | None:
    """Where a misplaced key belongs: TOML files a key under the last header above it."""
    homes: dict[str, type[_Table]] = {
        "at the top, before any [table]": Study,
        "under [catalog]": CatalogSettings,
        "under [selection]": SelectionSettings,
        "under [selection.campaign]": CampaignSettings,
        "under [[selection.campaign.epochs]]": EpochSettings,
        "under [models.<label>]": MixtureSettings,
        "in a model's priors": MixturePriorSettings,
        "under [sampler]": SamplerSettings,
    }
    if key in ("path", "prior", "priors"):  # a slip for a neighbour, more likely than misplaced
        return None
    return next((f"It belongs {at}." for at, t in homes.items() if key in t.model_fields), None)


def _describe(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors in the words of a study file."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
    key = "".join(parts).removeprefix(".")
    if error["type"] == "missing":
        return f"{key} is missing. Add it."
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    if error["type"] in ("model_type", "dict_type"):
        remedy = "It should be a table of keys and values"
    elif error["type"] == "too_short":
        remedy = "Give at least one"
    elif error["type"] == "too_long":
        remedy = f"Give at most {error['ctx']['max_length']}"
    else:
        remedy = error["msg"].replace("Input", "It", 1)
    return f"{key} is {error['input']!r:.80}. {remedy}."


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"\(at line (\d+),", str(error))
        # Escaped, so that curly quotes and no-break spaces show.
        shown = ascii(text.split("\n")[int(place[1]) - 1][:100]) if place else "the file"
        raise InputError(
            f"is not valid TOML: {error}, in {shown}. Write each line as key = value, with plain "
            "spaces, text in straight quotes, lists in [ ], decimals with a point, / in paths, "
            "and true and false in lower case."
        ) from None


def load_study(path: Path) -> Study:
    """Read and validate a study file. The files that it names are not opened.

    Raises
    ------
    InputError
        With every mistake found, each with its key.
    """
    with naming(path):
        path = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111
        table = _parse(read_text(path, max_megabytes=1))
        if "path" in table:
            raise InputError("unknown key 'path'. Remove it: paths are relative to this file.")
        try:
            return Study.model_validate(table | {"path": path}, context={"folder": path.parent})
        except ValidationError as failure:
            errors = failure.errors()
            # pydantic also calls a list too short when its only item was refused.
            causes = [e for e in errors if e["type"] != "too_short" or not e["input"]] or errors
            raise InputError("\n".join(map(_describe, causes[:_MAX_ERRORS_SHOWN]))) from None
