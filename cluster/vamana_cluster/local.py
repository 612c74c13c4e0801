"""A private Dask cluster on this machine."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dask.config
from dask.system import cpu_count
from distributed import Client, LocalCluster

from vamana_cluster.errors import ClusterError
from vamana_cluster.scheduling import http_options, interrupts_held, settings

__all__ = ["allotted_cpus", "local_client"]

# SLURM's, PBS Pro's and Torque's. Not every site also confines a job to its CPUs.
_GRANTS = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NCPUS", "PBS_NUM_PPN")
_STARTS = 3  # a worker that dies while it starts takes the whole cluster with it


def allotted_cpus() -> int:
    """The CPUs that this process may use, under its affinity, its cgroup and its batch job."""
    grants = [os.environ.get(name, "") for name in _GRANTS]
    with suppress(KeyError, OSError):
        slot = Path(os.environ["_CONDOR_MACHINE_AD"]).read_text()
        grants += re.findall(r"^Cpus = (\d+)$", slot, re.MULTILINE)
    return max(1, min([cpu_count(), *(int(grant) for grant in grants if grant.isdigit())]))


def _start(workers: int, dashboard: int | None) -> LocalCluster:
    http = http_options(dashboard)
    for _ in range(_STARTS):
        try:
            return LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                security=True,
                dashboard_address=http["dashboard_address"],
                scheduler_kwargs=http,
                memory_limit=0,  # there are no results to spill, so a paused worker would stay so
                silence_logs=logging.CRITICAL,  # a task's error reaches its caller
            )
        except RuntimeError as error:
            cause = error.__cause__ or error
    raise ClusterError(
        f"The local workers do not start ({cause}). Ask for fewer. In a script, make the call "
        'under `if __name__ == "__main__":`.'
    )


@contextmanager
def local_client(workers: int | None = None, *, dashboard: int | None = None) -> Iterator[Client]:
    """A client of single-threaded worker processes, which end with the block.

    Everything listens on loopback only, under TLS keys that exist in memory for this cluster.
    A worker that dies is replaced.

    Parameters
    ----------
    workers
        How many processes; by default `allotted_cpus`.
    dashboard
        The port of Dask's dashboard; by default there is none.
    """
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(settings(dashboard)))
        with interrupts_held():
            cluster = stack.enter_context(_start(workers or allotted_cpus(), dashboard))
            client = Client(cluster, set_as_default=False)
            stack.callback(client.close)
        yield client
