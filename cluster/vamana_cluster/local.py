"""A private Dask cluster on this machine."""

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker

import dask.config
from dask.system import cpu_count
from distributed import Client, LocalCluster

__all__ = ["allotted_cpus", "local_client"]

_SETTINGS = {
    # TLS does not cover the HTTP server, so it gets nothing to serve.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # By default a worker that is down 15 s after one of its deaths is never started again.
    "distributed.deploy.lost-worker-timeout": "24h",
    "distributed.scheduler.no-workers-timeout": "2 minutes",
    "distributed.scheduler.allowed-failures": 10,
    "distributed.worker.profile.enabled": False,
    # Dask's eager trimming makes every large temporary array fault its pages in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


def allotted_cpus() -> int:
    """The CPUs that this process may use, under its affinity, its cgroup and its SLURM job."""
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return max(1, min(cpu_count(), int(granted))) if granted.isdigit() else cpu_count()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Threads and processes started here never see Ctrl-C, and so leave it to their owner."""
    resource_tracker.ensure_running()  # starting it later would lift the mask
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


@contextmanager
def local_client(workers: int | None = None) -> Iterator[Client]:
    """A client of single-threaded worker processes, which end with the block.

    Everything listens on loopback only, under TLS keys that exist in memory for this cluster.
    A worker that dies is replaced; tasks fail once there has been none for two minutes.

    Parameters
    ----------
    workers
        How many processes; by default `allotted_cpus`.
    """
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_SETTINGS))
        with _interrupts_held():
            cluster = LocalCluster(
                n_workers=allotted_cpus() if workers is None else workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                security=True,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,  # there are no results to spill, so a paused worker would stay so
                silence_logs=logging.CRITICAL,  # a task's error reaches its caller
            )
            stack.enter_context(cluster)
            client = Client(cluster, set_as_default=False)
            stack.callback(client.close)
        yield client
