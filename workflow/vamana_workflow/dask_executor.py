"""Running tasks on a Dask cluster."""

import hashlib
import io
import logging
import pickle
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Future, KilledWorker, get_worker
from distributed.utils import sync
from llvmlite.binding import get_host_cpu_name
from threadpoolctl import threadpool_limits

from vamana_cluster import ClusterError, Pool, SetupError
from vamana_workflow import executors
from vamana_workflow.failures import PlacementError, RunError
from vamana_workflow.jobs import Outcome, Task
from vamana_workflow.worker_versions import check_this_worker, installed

__all__ = ["DaskExecutor"]

_log = logging.getLogger("vamana.workers")
# Later protocols can return read-only arrays, for which numba would compile every kernel again.
_PROTOCOL = 4
_ATTEMPTS = 4  # each of which Dask itself repeats until four workers have died under it
_TENDING_SECONDS = 1.0
_UNUSED_INPUT_SECONDS = 30
_INPUTS_ON_A_WORKER = 8
_fetching = threading.Lock()
_cpu = cache(get_host_cpu_name)


class _Undelivered(Exception):
    """A task's input or result went astray, which is no fault of the task's."""


def _place_of(digest: str) -> list[str]:
    """Where the scheduler holds a shared input. Unlike scattered data, it dies with no worker."""
    return ["vamana-inputs", digest]


@lru_cache(_INPUTS_ON_A_WORKER)
def _fetch(digest: str) -> object:
    worker = get_worker()
    try:
        ask = worker.scheduler.get_metadata
        pickled = sync(worker.loop, ask, keys=_place_of(digest), default=None)
    except OSError:
        raise _Undelivered from None
    if pickled is None:  # another run on this cluster had the same input, and has ended
        raise _Undelivered
    return pickle.loads(pickled)


def _forget_inputs() -> None:
    _fetch.cache_clear()


class _TaskPickler(pickle.Pickler):
    """Writes a digest in place of each shared object."""

    def __init__(self, file: io.BytesIO, digests: dict[int, str]) -> None:
        super().__init__(file, _PROTOCOL)
        self._digests = digests

    def persistent_id(self, value: object) -> str | None:
        return self._digests.get(id(value))


class _TaskUnpickler(pickle.Unpickler):
    def persistent_load(self, digest: str) -> object:
        with _fetching:
            return _fetch(digest)


@lru_cache(1)
def _limit_threads(_modules_loaded: int) -> None:
    """Look for thread pools again after any import, since each search takes milliseconds."""
    threadpool_limits(1)  # never lifted: the limit is the process's, and other tasks may be running


def _perform_on_worker(versions: dict[str, str], pickled: bytes) -> tuple[Any, str]:
    check_this_worker(versions)
    task = _TaskUnpickler(io.BytesIO(pickled)).load()
    _limit_threads(len(sys.modules))
    return executors.perform(task), _cpu()


@dataclass(eq=False)
class _Submission:
    task: Task
    ticket: Any
    attempts: int = 0


class DaskExecutor:
    """Tasks on the workers of a pool, which is asked for only when there is work.

    A task's own error is its outcome. One of the cluster is raised, and ends the run.
    """

    def __init__(self, connect: Callable[[], Pool], profile: object = None) -> None:
        self._connect, self._profile = connect, profile
        self._pending: dict[Future, _Submission] = {}
        self._finished: SimpleQueue[tuple[Future, Outcome]] = SimpleQueue()
        self._digests: dict[str, str] = {}
        self._last_used: dict[str, float] = {}
        self._tended = 0.0
        self._cpus: set[str] = set()

    @cached_property
    def _pool(self) -> Pool:
        return self._connect()

    def width(self) -> int:
        with self.explaining():
            return self._pool.width()

    def submit(self, task: Task, ticket: Any) -> None:
        with self.explaining():
            self._send(_Submission(task, ticket))

    def next_finished(self) -> tuple[Any, Outcome]:
        with self.explaining():
            return self._wait()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn the cluster's errors into those of a run."""
        try:
            yield
        except SetupError as error:
            raise PlacementError(f"{self._profile}: {error}" if self._profile else error) from None
        except ClusterError as error:
            raise RunError(error) from None

    def _wait(self) -> tuple[Any, Outcome]:
        while True:
            if time.monotonic() - self._tended >= _TENDING_SECONDS:
                self._pool.tend(len(self._pending))
                self._drop_unused_inputs()
                self._tended = time.monotonic()
            try:
                future, outcome = self._finished.get(timeout=_TENDING_SECONDS)
            except Empty:
                continue
            submission = self._pending.pop(future)
            if (settled := self._settle(submission, outcome)) is not None:
                return submission.ticket, settled

    def withdraw(self) -> None:
        """Take this run's tasks and inputs off a cluster that lives on."""
        if not self._tended or self._pool.client.status != "running":
            return
        with suppress(OSError, RuntimeError):  # a cluster that is gone holds nothing
            self._pool.client.cancel(list(self._pending))
            for digest in self._digests.values():
                self._pool.client.set_metadata(_place_of(digest), None)
            self._pool.client.run(_forget_inputs, on_error="ignore")

    def _send(self, submission: _Submission) -> None:
        task, client = submission.task, self._pool.client
        submission.attempts += 1
        pickled = io.BytesIO()
        _TaskPickler(pickled, self._share(task.shared)).dump(replace(task, shared={}))
        key = f"{task.function.__name__}-{uuid.uuid4().hex}"
        if client.status != "running":
            raise self._pool.lost()
        with warnings.catch_warnings():
            # A long fit's draws are large, but they are sent to one worker only.
            warnings.filterwarnings("ignore", "Sending large graph")
            future = client.submit(_perform_on_worker, installed(), pickled.getvalue(), key=key)
        self._pending[future] = submission
        assert client.loop is not None
        client.loop.add_callback(self._collect, future)

    async def _collect(self, future: Future) -> None:
        """Wait on the client's loop: a result that dies with its worker then holds up no other."""
        try:
            outcome = Outcome(await future)
        except Exception as error:
            outcome = Outcome(error=error if future.status == "error" else _Undelivered())
        future.release()
        self._finished.put((future, outcome))

    def _settle(self, submission: _Submission, outcome: Outcome) -> Outcome | None:
        """The task's own outcome, or None if it was sent again."""
        error = outcome.error
        if error is None:
            value, cpu = outcome.value
            self._note(cpu)
            return Outcome(value)
        if isinstance(error, ClusterError):
            raise error
        if isinstance(error, ImportError):
            raise ClusterError(
                f"A worker lacks a package ({error}). "
                "Start the workers from the same environment as this command."
            )
        is_the_hosts = isinstance(error, OSError | MemoryError)  # another may do better
        if is_the_hosts and submission.attempts >= _ATTEMPTS:
            return outcome
        if not is_the_hosts and not isinstance(error, KilledWorker | _Undelivered):
            return outcome
        if submission.attempts < _ATTEMPTS:
            for key in submission.task.shared:
                self._digests.pop(key, None)
            self._send(submission)
            return None
        if isinstance(error, KilledWorker):
            return Outcome(
                error=RunError(
                    f"its task {submission.task.function.__name__} killed one worker after "
                    "another, or was pre-empted each time. The workers may need more memory."
                )
            )
        raise self._pool.lost()

    def _note(self, cpu: str) -> None:
        if cpu in self._cpus:
            return
        self._cpus.add(cpu)
        _log.debug("workers: CPU type %s", cpu)
        if len(self._cpus) == 2:
            warnings.warn(
                f"The workers have several CPU types ({', '.join(sorted(self._cpus))}). Another "
                "run will agree with this one within its errors, but maybe not to the last bit.",
                stacklevel=1,
            )

    def _share(self, shared: Mapping[str, object]) -> dict[int, str]:
        """Put these objects on the scheduler, and return their digests by their ``id``."""
        for key, value in shared.items():
            self._last_used[key] = time.monotonic()
            if key not in self._digests:
                pickled = pickle.dumps(value, _PROTOCOL)
                self._digests[key] = hashlib.sha256(pickled).hexdigest()
                self._publish(self._digests[key], pickled)
        return {id(value): self._digests[key] for key, value in shared.items()}

    def _drop_unused_inputs(self) -> None:
        """Many fits may each have a dataset of their own."""
        now = time.monotonic()
        self._last_used |= {key: now for sent in self._pending.values() for key in sent.task.shared}
        for key in [key for key, at in self._last_used.items() if now - at > _UNUSED_INPUT_SECONDS]:
            del self._last_used[key]
            if digest := self._digests.pop(key, None):
                self._publish(digest, None)

    def _publish(self, digest: str, pickled: bytes | None) -> None:
        try:
            self._pool.client.set_metadata(_place_of(digest), pickled)
        except (OSError, RuntimeError):
            raise self._pool.lost() from None
