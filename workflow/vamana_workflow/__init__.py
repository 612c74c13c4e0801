"""A study, from its file to its model comparison. Each command is one of these functions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vamana_core.errors import InputError as InputError
    from vamana_workflow.checking import check_study as check_study
    from vamana_workflow.comparison import read_table as read_table
    from vamana_workflow.demonstration import demo as demo
    from vamana_workflow.injecting import inject as inject
    from vamana_workflow.running import run_study as run_study
    from vamana_workflow.simulating import simulate as simulate
    from vamana_workflow.study_text import init_study as init_study
    from vamana_workflow.table_formats import format_table as format_table

# Imported on first use, so that `vamana --help` waits for none of numba, Dask and xarray.
_HOMES = {
    "InputError": "vamana_core.errors",
    "check_study": "vamana_workflow.checking",
    "demo": "vamana_workflow.demonstration",
    "format_table": "vamana_workflow.table_formats",
    "init_study": "vamana_workflow.study_text",
    "inject": "vamana_workflow.injecting",
    "read_table": "vamana_workflow.comparison",
    "run_study": "vamana_workflow.running",
    "simulate": "vamana_workflow.simulating",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
