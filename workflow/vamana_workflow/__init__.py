"""A study, from its file to its model comparison. Each command is one of these functions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vamana_core.errors import InputError as InputError
    from vamana_workflow.bounds import pbh_bounds as pbh_bounds
    from vamana_workflow.checking import check_study as check_study
    from vamana_workflow.comparison import read_table as read_table
    from vamana_workflow.demonstration import demo as demo
    from vamana_workflow.emulator import emulate as emulate
    from vamana_workflow.emulator import read_emulator as read_emulator
    from vamana_workflow.exporting import export as export
    from vamana_workflow.failures import FitsFailed as FitsFailed
    from vamana_workflow.failures import RunError as RunError
    from vamana_workflow.fetch import FetchError as FetchError
    from vamana_workflow.fetch import fetch_catalog as fetch_catalog
    from vamana_workflow.injecting import inject as inject
    from vamana_workflow.leaving_out import leave_one_out as leave_one_out
    from vamana_workflow.reporting import write_report as write_report
    from vamana_workflow.results import open_results as open_results
    from vamana_workflow.running import run_study as run_study
    from vamana_workflow.significance import peak_significance as peak_significance
    from vamana_workflow.simulating import simulate as simulate
    from vamana_workflow.status import read_status as read_status
    from vamana_workflow.study_text import init_study as init_study
    from vamana_workflow.table_formats import format_table as format_table

# Imported on first use, so that `vamana --help` waits for none of numba, Dask and xarray.
_HOMES = {
    "FetchError": "vamana_workflow.fetch",
    "FitsFailed": "vamana_workflow.failures",
    "InputError": "vamana_core.errors",
    "RunError": "vamana_workflow.failures",
    "check_study": "vamana_workflow.checking",
    "demo": "vamana_workflow.demonstration",
    "emulate": "vamana_workflow.emulator",
    "export": "vamana_workflow.exporting",
    "fetch_catalog": "vamana_workflow.fetch",
    "format_table": "vamana_workflow.table_formats",
    "init_study": "vamana_workflow.study_text",
    "inject": "vamana_workflow.injecting",
    "leave_one_out": "vamana_workflow.leaving_out",
    "open_results": "vamana_workflow.results",
    "pbh_bounds": "vamana_workflow.bounds",
    "peak_significance": "vamana_workflow.significance",
    "read_emulator": "vamana_workflow.emulator",
    "read_status": "vamana_workflow.status",
    "read_table": "vamana_workflow.comparison",
    "run_study": "vamana_workflow.running",
    "simulate": "vamana_workflow.simulating",
    "write_report": "vamana_workflow.reporting",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
