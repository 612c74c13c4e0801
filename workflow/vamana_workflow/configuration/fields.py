"""The kinds of value in a study file, and the base of its tables."""

import os
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from vamana_core.errors import suggestion

__all__ = [
    "Integer",
    "Names",
    "Number",
    "OneOrMore",
    "Paths",
    "Positive",
    "Prior",
    "Range",
    "Sweep",
    "Table",
    "choice",
    "listed",
    "not_boolean",
    "resolve_path",
]


def not_boolean(value: Any) -> Any:
    if isinstance(value, bool):  # pydantic would take it for 0 or 1
        raise ValueError(f"is {str(value).lower()}. Give a number.")
    return value


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _pair(value: Any) -> Any:
    if len(listed(value)) != 2:
        raise ValueError(f"is {value!r}. Give a range, as [low, high].")
    return value


def _pair_or_number(value: Any) -> Any:
    if isinstance(value, int | float):
        return value, value
    if len(listed(value)) != 2:
        raise ValueError(f"is {value!r}. Give a range, as [low, high], or one number to fix it.")
    return value


def choice(choices: Any) -> BeforeValidator:
    """Accept a ``Literal``'s words in any letter case, and with hyphens or spaces."""

    def choose(value: Any) -> str:
        word = "_".join(str(value).lower().replace("-", " ").split())
        if word not in get_args(choices):
            raise ValueError(f"{value!r} is unknown. {suggestion(word, get_args(choices))}")
        return word

    return BeforeValidator(choose)


def resolve_path(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path) or not str(value).strip().isprintable() or value == "":
        raise ValueError(f"is {value!r}. Give a path in quotes, with / between its folders.")
    folder = (info.context or {}).get("folder", Path.cwd())
    return folder / os.path.expanduser(str(value).strip())  # noqa: PTH111, which raises on ~typo


_T = TypeVar("_T")
OneOrMore = Annotated[tuple[_T, ...], BeforeValidator(listed), Field(min_length=1)]
Sweep = Annotated[
    OneOrMore[_T], Field(max_length=100), AfterValidator(lambda values: tuple(sorted(set(values))))
]
Integer = Annotated[int, BeforeValidator(not_boolean)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(not_boolean)]
Positive = Annotated[Number, Field(gt=0)]
Range = Annotated[tuple[Number, Number], BeforeValidator(_pair)]
Prior = Annotated[tuple[Number, Number], BeforeValidator(_pair_or_number)]
Paths = OneOrMore[Annotated[Path, BeforeValidator(resolve_path)]]
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


class Table(BaseModel):
    """A TOML table whose keys are all known."""

    home: ClassVar[str] = ""  # where its keys belong, for the message about a misplaced one

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        keys = [key for key in cls.model_fields if key != "path"]
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(
                    f"unknown key {key!r}. {_home_of(key, cls) or suggestion(key, keys)}"
                )
        return table


def _home_of(key: str, here: type[Table]) -> str | None:
    """Where a misplaced key belongs: TOML files a key under the last header above it."""
    if key in ("path", "prior", "priors"):  # a slip for a neighbour, more likely than misplaced
        return None
    tables = Table.__subclasses__()
    tables += [kind for table in tables for kind in table.__subclasses__()]
    homes = dict.fromkeys(t.home for t in tables if t.home and key in t.model_fields)
    if here.home in homes:
        return "This kind of model has none."
    return f"It belongs {' or '.join(homes)}." if homes else None
