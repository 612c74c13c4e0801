"""Running tasks on a Dask cluster."""

import io
import pickle
import uuid
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from queue import SimpleQueue
from typing import Any

from distributed import Client, Future, WorkerPlugin, get_worker
from threadpoolctl import threadpool_limits

from vamana_workflow.executors import perform
from vamana_workflow.jobs import Outcome, Task

__all__ = ["DaskExecutor"]

# Later protocols can return read-only arrays, for which numba would compile every kernel again.
_PROTOCOL = 4
_ATTEMPTS = 5


class _SharedInput(WorkerPlugin):
    """A large input. Unlike scattered data, a plugin also reaches workers that start later."""

    def __init__(self, value: object) -> None:
        self._pickled = pickle.dumps(value, _PROTOCOL)

    @cached_property
    def value(self) -> object:
        return pickle.loads(self._pickled)


class _TaskPickler(pickle.Pickler):
    """Writes a plugin's name in place of each shared object."""

    def __init__(self, file: io.BytesIO, names: dict[int, str]) -> None:
        super().__init__(file, _PROTOCOL)
        self._names = names

    def persistent_id(self, value: object) -> str | None:
        return self._names.get(id(value))


class _TaskUnpickler(pickle.Unpickler):
    def persistent_load(self, name: str) -> object:
        plugin = get_worker().plugins[name]
        assert isinstance(plugin, _SharedInput)
        return plugin.value


def _perform_on_worker(pickled: bytes) -> Any:
    task = _TaskUnpickler(io.BytesIO(pickled)).load()
    threadpool_limits(1)  # never lifted: the limit is the process's, and other tasks may be running
    return perform(task)


class DaskExecutor:
    """Tasks on the workers of a client, which is asked for only when there is work."""

    def __init__(self, connect: Callable[[], Client]) -> None:
        self._connect = connect
        self._run = uuid.uuid4().hex[:8]  # two runs may share a client, and end at different times
        self._plugins: set[str] = set()
        self._tickets: dict[Future, Any] = {}
        self._finished: SimpleQueue[Future] = SimpleQueue()

    @cached_property
    def _client(self) -> Client:
        return self._connect()

    def width(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def submit(self, task: Task, ticket: Any) -> None:
        names = {id(value): self._share(key, value) for key, value in task.shared.items()}
        pickled = io.BytesIO()
        _TaskPickler(pickled, names).dump(replace(task, shared={}))
        key = f"{task.function.__name__}-{uuid.uuid4().hex}"
        with warnings.catch_warnings():
            # A long fit's draws are large, but they are sent to one worker only.
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self._client.submit(_perform_on_worker, pickled.getvalue(), key=key)
        self._tickets[future] = ticket
        future.add_done_callback(self._finished.put)

    def next_finished(self) -> tuple[Any, Outcome]:
        future = self._finished.get()
        ticket = self._tickets.pop(future)
        try:
            return ticket, Outcome(future.result())
        except Exception as error:
            return ticket, Outcome(error=error)
        finally:
            future.release()

    def withdraw(self) -> None:
        """Take this run's tasks and inputs off a cluster that lives on."""
        with suppress(OSError, RuntimeError):  # a cluster that is gone holds nothing
            if self._tickets:
                self._client.cancel(list(self._tickets))
            for name in self._plugins:
                self._client.unregister_worker_plugin(name)

    def _share(self, key: str, value: object) -> str:
        name = f"vamana-{self._run}-{key}"
        attempts = 0
        while name not in self._plugins:
            try:
                self._client.register_plugin(_SharedInput(value), name=name)
                self._plugins.add(name)
            except OSError:  # a worker died while it was being sent
                attempts += 1
                if attempts == _ATTEMPTS:
                    raise
        return name
