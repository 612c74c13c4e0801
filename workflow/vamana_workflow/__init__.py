"""A study, from its file to its model comparison. Each command is one of these functions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vamana_core.errors import InputError
    from vamana_workflow.checking import check_study
    from vamana_workflow.comparison import read_table
    from vamana_workflow.injecting import inject
    from vamana_workflow.running import run_study
    from vamana_workflow.table_formats import format_table

__all__ = ["InputError", "check_study", "format_table", "inject", "read_table", "run_study"]

# Imported on first use, so that `vamana --help` waits for none of numba, Dask and xarray.
_HOMES = {
    "InputError": "vamana_core.errors",
    "check_study": "vamana_workflow.checking",
    "format_table": "vamana_workflow.table_formats",
    "inject": "vamana_workflow.injecting",
    "read_table": "vamana_workflow.comparison",
    "run_study": "vamana_workflow.running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
