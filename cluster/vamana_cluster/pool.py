"""A client's workers, watched so that a run never waits in silence for ones that do not come."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from distributed import Client
from distributed.utils import silence_logging_cmgr

from vamana_cluster.errors import ClusterError, SetupError

__all__ = ["Pool", "remote_client"]

_log = logging.getLogger("vamana.workers")
_CONNECTION_SECONDS = 10
_SECONDS_BETWEEN_COUNTS = 10
_SECONDS_BETWEEN_REMINDERS = 300


class Pool:
    """Workers that somebody else starts and stops.

    Parameters
    ----------
    max_wait
        The minutes for which work may wait without any worker.
    remedy
        What to do when they have passed.
    """

    def __init__(self, client: Client, *, max_wait: float, remedy: str) -> None:
        self.client = client
        self._max_wait, self._remedy = max_wait, remedy
        self._threads = self._reported = self._count_threads()
        self._reported_at = -math.inf
        self._none_since: float | None = None

    def width(self) -> int:
        """How many tasks can run at once."""
        return max(1, self._threads)

    def tend(self, tasks: int) -> None:
        """Call this every second or so while there are tasks, with how many are unfinished."""
        self._threads, now = self._count_threads(), time.monotonic()
        quiet_for = now - self._reported_at
        if self._threads:
            self._none_since = None
            if self._threads != self._reported and quiet_for > _SECONDS_BETWEEN_COUNTS:
                self._report(f"{self._threads} connected")
            return
        self._none_since = self._none_since or now
        if now - self._none_since > 60 * self._max_wait:
            raise ClusterError(
                f"There has been no worker for {self._max_wait:g} minutes. {self._remedy}"
            )
        if self._reported or quiet_for > _SECONDS_BETWEEN_REMINDERS:
            left = self._max_wait - (now - self._none_since) / 60
            self._report(f"none; waiting up to {left:.3g} minutes for one")

    def lost(self) -> ClusterError:
        """The error for a scheduler that has gone away."""
        return ClusterError("The connection to the Dask scheduler was lost.")

    def _count_threads(self) -> int:
        if self.client.status != "running":
            raise self.lost()
        try:
            return sum(self.client.nthreads().values())
        except OSError:
            raise self.lost() from None

    def _report(self, message: str) -> None:
        self._reported, self._reported_at = self._threads, time.monotonic()
        _log.info("workers: %s", message)


@contextmanager
def remote_client(address: str) -> Iterator[Client]:
    """A client of a running scheduler. Keys for ``tls://`` come from Dask's configuration."""
    with silence_logging_cmgr(logging.CRITICAL):
        try:
            client = Client(address, timeout=_CONNECTION_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise SetupError(
                f"No Dask scheduler answers at {address!r} ({error}). Give the address that "
                "`dask scheduler` printed, as tcp://HOST:PORT or tls://HOST:PORT. For tls://, "
                "set the keys under distributed.comm.tls in Dask's configuration."
            ) from None
        try:
            yield client
        finally:
            client.close()
