"""Getting the workers that a placement names, and letting them go however the run ends."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from vamana_cluster import Pool, batch_pool, local_client, remote_client
from vamana_workflow.dask_executor import DaskExecutor
from vamana_workflow.failures import Terminated
from vamana_workflow.placement import Placement
from vamana_workflow.profiles import load_profile
from vamana_workflow.worker_versions import check_workers

__all__ = ["open_dask_executor"]

_log = logging.getLogger("vamana.workers")
_LOCAL_WAIT_MINUTES, _FOREIGN_WAIT_MINUTES = 2, 10


@contextmanager
def _signals_unwinding() -> Iterator[None]:
    """Make SIGTERM and SIGHUP unwind the stack as Ctrl-C does, unless they are spoken for."""

    def unwind(number: int, _: object) -> None:
        for each in taken:  # a batch system may repeat itself while the jobs are being cancelled
            signal.signal(each, lambda *_: None)
        raise Terminated(number)

    numbers = [signal.SIGTERM, signal.SIGHUP]
    taken = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        taken = []
    with ExitStack() as stack:
        for number in taken:
            stack.callback(signal.signal, number, signal.signal(number, unwind))
        yield


@contextmanager
def open_dask_executor(where: Placement) -> Iterator[DaskExecutor]:
    """An executor on the caller's cluster, which is checked at once, or on one of our own."""
    client, address, source = where.get("client"), where.get("scheduler"), where.get("cluster")
    dashboard, max_wait = where.get("dashboard"), where.get("max_wait")
    profile = None if source is None else load_profile(source, max_wait=max_wait)

    def connect() -> Pool:
        pool: Pool
        if client is not None:
            remedy = f"Start some for {client.scheduler.address}, or raise --max-wait."
            return Pool(client, max_wait=max_wait or _FOREIGN_WAIT_MINUTES, remedy=remedy)
        if profile is not None:
            pool = stack.enter_context(batch_pool(profile, dashboard=dashboard))
        else:
            local = stack.enter_context(local_client(where.get("workers"), dashboard=dashboard))
            remedy = "The local workers do not start again. Try --serial to see why."
            pool = Pool(local, max_wait=max_wait or _LOCAL_WAIT_MINUTES, remedy=remedy)
        _log.debug("workers: the scheduler is at %s", pool.client.scheduler.address)
        if dashboard:
            _log.info("dashboard: %s", pool.client.dashboard_link)
        return pool

    with _signals_unwinding(), ExitStack() as stack:
        executor = DaskExecutor(connect, source)
        with executor.explaining():
            if address is not None:
                client = stack.enter_context(remote_client(address))
            if client is not None:
                check_workers(client)
                stack.callback(executor.withdraw)  # our own cluster ends with all that it holds
        yield executor
