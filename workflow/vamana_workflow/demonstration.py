"""A complete small study, from simulated data."""

from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Unpack

import xarray as xr

from vamana_workflow.configuration.loading import validate_table
from vamana_workflow.configuration.simulation import DEFAULT_CAMPAIGN, Simulation
from vamana_workflow.executors import open_executor
from vamana_workflow.placement import Placement
from vamana_workflow.running import run_on
from vamana_workflow.simulating import write_simulation

__all__ = ["demo"]

# Two peaks in chirp mass, about where the real ones lie.
_SIMULATION = {
    "n_events": 16,
    "n_samples": 1000,
    "population": {
        "weight": [0.85, 0.15],
        "chirp_mass_mean": [9.0, 27.0],
        "chirp_mass_std": [1.2, 4.0],
        "spin_mean": 0.05,
        "kappa": 2.5,
    },
    "selection": {"campaign": DEFAULT_CAMPAIGN | {"found": 30_000}},
}
_N_COMPONENTS = (1, 2, 3)


def demo(
    output: str | PathLike[str] = "vamana-demo",
    *,
    progress: bool = False,
    **where: Unpack[Placement],
) -> xr.Dataset:
    """Simulate a small catalogue into a folder, run its study, and return the model comparison.

    A folder that holds the demonstration already keeps its files, and any edits to its study.
    """
    folder = Path(output).expanduser()
    study = folder / "study.toml"
    with open_executor(**where) as executor:
        workers = nullcontext(executor)
        if not (folder / "truth.toml").is_file() or not study.is_file():
            simulation = validate_table(_SIMULATION, Path("demo"), Simulation)
            write_simulation(workers, simulation, folder, _N_COMPONENTS, progress)
        return run_on(workers, study, folder / "study.zarr", progress)
