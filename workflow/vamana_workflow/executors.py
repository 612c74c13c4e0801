"""The choice of where tasks run, and running them in this process."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Unpack

from threadpoolctl import threadpool_limits

from vamana_core.errors import InputError
from vamana_workflow.jobs import Executor, Outcome, Task
from vamana_workflow.kernel_cache import cache_kernels, load_kernels
from vamana_workflow.placement import Placement

__all__ = ["SerialExecutor", "open_executor", "perform"]


def perform(task: Task) -> Any:
    """Run a task in this thread."""
    cache_kernels()
    if task.samples:
        load_kernels()
    return task.function(*task.arguments)


class SerialExecutor:
    """Plain calls in this process, where a debugger can follow them."""

    def __init__(self) -> None:
        self._queue: deque[tuple[Task, Any]] = deque()

    def width(self) -> int:
        return 1

    def submit(self, task: Task, ticket: Any) -> None:
        self._queue.append((task, ticket))

    def next_finished(self) -> tuple[Any, Outcome]:
        task, ticket = self._queue.popleft()
        try:
            with threadpool_limits(1):  # as on a worker: the thread count changes the last bits
                return ticket, Outcome(perform(task))
        except Exception as error:
            return ticket, Outcome(error=error)


@contextmanager
def open_executor(**where: Unpack[Placement]) -> Iterator[Executor]:
    """This process, the caller's client, or a local cluster that starts with the first task."""
    workers, client, serial = where.get("workers"), where.get("client"), where.get("serial", False)
    chosen = {"workers": workers is not None, "client": client is not None, "serial": serial}
    if sum(chosen.values()) > 1:
        given = " and ".join(name for name in chosen if chosen[name])
        raise InputError(f"{given} each say where to run. Give only one of them.")
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}. Give 1 or more.")
    if serial:
        yield SerialExecutor()
        return

    from vamana_cluster import local_client
    from vamana_workflow.dask_executor import DaskExecutor

    with ExitStack() as stack:
        executor = DaskExecutor(lambda: client or stack.enter_context(local_client(workers)))
        try:
            yield executor
        finally:
            if client is not None:  # a cluster of our own ends here, with all that it holds
                executor.withdraw()
