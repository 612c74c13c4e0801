"""Profile files, which say what to ask of a batch system."""

import re
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from dask.utils import parse_bytes
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from vamana_cluster import Profile
from vamana_core.errors import InputError, suggestion
from vamana_workflow.configuration.fields import (
    Integer,
    Names,
    Positive,
    Table,
    choice,
    resolve_path,
)
from vamana_workflow.configuration.loading import load_table

__all__ = ["example_profile", "load_profile"]

_System = Literal["slurm", "htcondor", "pbs"]
_SMALLEST_SIZE = 10**7  # below this a unit was surely meant


def _size(value: Any) -> str:
    try:
        if parse_bytes(str(value)) >= _SMALLEST_SIZE:
            return str(value)
    except (ValueError, OverflowError):
        pass
    raise ValueError(f'is {value!r}. Give a size with its unit, such as "4 GB".')


def _walltime(value: Any) -> str:
    # SLURM reads 04:00 as four minutes, where its writer may mean hours.
    if not re.fullmatch(r"(\d+-)?\d+:\d\d:\d\d", str(value).strip()):
        raise ValueError(f'is {value!r}. Give hours, minutes and seconds, such as "04:00:00".')
    return str(value).strip()


def _line(value: Any) -> str:
    """Accounts and the values of variables are often numbers."""
    if isinstance(value, bool) or not (isinstance(value, str | int) and str(value).isprintable()):
        raise ValueError(f"is {value!r}. Give one line of plain text, in quotes.")
    return str(value)


def _word(value: str) -> str:
    """These reach a job's header or its command line."""
    if not re.fullmatch(r"[\w.,:@/+-]+", value):
        raise ValueError(f"is {value!r}. Give one word, with no spaces or shell characters.")
    return value


def _variable(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("is no variable's name. Use letters, digits and _.")
    return name


_Size = Annotated[str, BeforeValidator(_size)]
_Line = Annotated[str, BeforeValidator(_line)]
_Word = Annotated[_Line, AfterValidator(_word)]


class _ProfileFile(Table):
    path: Path
    system: Annotated[_System, choice(_System)]
    max_jobs: Annotated[Integer, Field(ge=1, le=10_000)] = 16
    cores: Annotated[Integer, Field(ge=1, le=1024)] = 1
    memory: _Size | None = None
    disk: _Size = "1 GB"
    walltime: Annotated[str, BeforeValidator(_walltime)] | None = None
    queue: _Word | None = None
    account: _Word | None = None
    directives: Names = ()
    setup: Names = ()
    environment: dict[Annotated[str, AfterValidator(_variable)], _Line] = Field(default={})
    python: _Line | None = None
    logs: Annotated[Path, BeforeValidator(resolve_path)] | None = None
    max_wait: Positive = 120
    host: _Word | None = None
    interface: _Word | None = None
    port: Annotated[Integer, Field(ge=0, le=65535)] = 0

    @model_validator(mode="after")
    def _suits_its_system(self) -> Self:
        is_condor = self.system == "htcondor"
        for key in ("queue", "walltime") if is_condor else ("disk",):
            if key in self.model_fields_set:
                raise ValueError(
                    f"{key} has no meaning for {self.system}. Remove it, or give your site's own "
                    "line under directives."
                )
        for line in self.directives:
            if "\n" in line or not ("=" in line if is_condor else line.startswith("-")):
                form = '"key = value"' if is_condor else 'an option, starting with "-"'
                raise ValueError(f"directives has {line!r}. Write each as {form}.")
        return self


def example_profile(system: str) -> str:
    """The text of a commented profile for ``slurm``, ``htcondor`` or ``pbs``."""
    return _example(system).read_text()


def _example(system: str) -> Path:
    if system.lower() not in get_args(_System):
        raise InputError(f"{system!r} is no batch system. {suggestion(system, get_args(_System))}")
    return Path(str(files("vamana_cluster") / "profiles" / f"{system.lower()}.toml"))


def load_profile(source: str | PathLike[str], *, max_wait: float | None = None) -> Profile:
    """A profile file, or the example of this name, with its ``max_wait`` overridden if given."""
    path = Path(source)
    if str(source).lower() in get_args(_System) and not path.is_file():
        path = _example(str(source))
    table = load_table(path, _ProfileFile)
    logs = table.logs or Path.cwd() / "vamana-logs"
    if re.search(r"""[\s,#$%"'\\]""", str(logs)):
        raise InputError(
            f"{path}: the jobs' logs would go to {str(logs)!r}, which a batch system would "
            "misread. Set logs to a folder with no space or punctuation in its path."
        )
    lines = [line for block in table.setup for line in map(str.strip, block.splitlines())]
    resolved: dict[str, Any] = {
        "logs": logs,
        "memory": table.memory or f"{1.5 * table.cores} GB",
        "max_wait": max_wait or table.max_wait,
        "setup": [line for line in lines if line and not line.startswith("#")],
    }
    return Profile(**table.model_dump(exclude={"path"}) | resolved)
