"""What a worker must share with the client, if its numbers are to be the client's."""

import platform
import socket
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from distributed import Client

from vamana_cluster import ClusterError, SetupError
from vamana_core.sampling.target import SAMPLER_VERSION

__all__ = ["check_this_worker", "check_workers", "installed"]

_PACKAGES = (
    *("vamana-dask", "numpy", "scipy", "numba", "llvmlite", "astropy", "lalsuite"),
    *("xarray", "arviz-stats", "dask", "distributed"),
)
_REMEDY = "Start the workers from the same environment as this command."


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "missing"


@cache
def installed() -> dict[str, str]:
    """The versions in this process."""
    python = ".".join(platform.python_version_tuple()[:2])
    versions = {package: _version(package) for package in _PACKAGES}
    return {"Python": python, **versions, "sampler version": str(SAMPLER_VERSION)}


def _differences(worker: dict[str, str], client: dict[str, str]) -> str:
    return ", ".join(
        f"{name} {worker.get(name)} (here {wanted})"
        for name, wanted in client.items()
        if worker.get(name) != wanted
    )


def check_workers(client: Client) -> None:
    """Refuse a running cluster if any of its workers differs."""
    for address, answer in client.run(installed, on_error="return").items():
        if isinstance(answer, OSError):
            continue  # it has just died
        if isinstance(answer, Exception):
            raise SetupError(f"The worker at {address} lacks vamana-dask ({answer}). {_REMEDY}")
        if differences := _differences(answer, installed()):
            raise SetupError(f"The worker at {address} has {differences}. {_REMEDY}")


def check_this_worker(wanted: dict[str, str]) -> None:
    """Refuse a task on a worker that differs from its client. One may join at any time."""
    if differences := _differences(installed(), wanted):
        raise ClusterError(f"A worker on {socket.gethostname()} has {differences}. {_REMEDY}")
