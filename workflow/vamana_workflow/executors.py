"""The choice of where tasks run, and running them in this process."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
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


def _check(where: Placement) -> None:
    if unknown := where.keys() - Placement.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = [name for name, value in where.items() if value is not None and value is not False]
    places = [name for name in given if name not in ("dashboard", "max_wait")]
    if len(places) > 1:
        raise InputError(f"{' and '.join(places)} each say where to run. Give only one of them.")
    for name, value in ("workers", where.get("workers")), ("max_wait", where.get("max_wait")):
        if value is not None and not value > 0:
            raise InputError(f"{name} is {value:g}. Give a number above 0.")
    if "dashboard" in given:
        if not set(places) <= {"workers", "cluster"}:
            raise InputError(f"With {places[0]}, no cluster is started here. Leave out dashboard.")
        if find_spec("bokeh") is None:
            raise InputError("The dashboard needs bokeh. Install it with `pip install bokeh`.")


@contextmanager
def open_executor(**where: Unpack[Placement]) -> Iterator[Executor]:
    """The executor for a `Placement`. A cluster of our own starts with the first task."""
    _check(where)
    if where.get("serial"):
        yield SerialExecutor()
        return

    from vamana_workflow.connecting import open_dask_executor

    with open_dask_executor(where) as executor:
        yield executor
