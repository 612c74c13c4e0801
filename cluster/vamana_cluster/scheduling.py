"""What the schedulers that are started here have in common."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import Any

__all__ = ["http_options", "interrupts_held", "settings"]

_DASHBOARD_ROUTES = ["distributed.http.scheduler.info", "distributed.http.statics"]


def settings(dashboard: int | None) -> dict[str, Any]:
    """Dask's configuration, to hold for as long as the cluster lives."""
    return {
        # TLS does not cover the HTTP server, so it serves nothing unless it is asked to.
        "distributed.scheduler.http.routes": _DASHBOARD_ROUTES if dashboard else [],
        "distributed.worker.http.routes": [],
        # By default a worker that is down 15 s after one of its deaths is never started again.
        "distributed.deploy.lost-worker-timeout": "1000h",
        "distributed.worker.profile.enabled": False,
        # Watching itself 50 times a second costs each process, also an idle one, 1% of a core.
        "distributed.admin.tick.interval": "500ms",
        "distributed.admin.system-monitor.interval": "5s",
        "distributed.scheduler.active-memory-manager.start": False,  # no result has copies to drop
        # Dask's eager trimming makes every large temporary array fault its pages in again.
        "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    }


def http_options(dashboard: int | None) -> dict[str, Any]:
    """The scheduler's arguments that keep its HTTP server, which has no password, on loopback."""
    return {"dashboard": bool(dashboard), "dashboard_address": f"127.0.0.1:{dashboard or 0}"}


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Threads and processes started here never see Ctrl-C, and so leave it to their owner."""
    resource_tracker.ensure_running()  # starting it later would lift the mask
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
