"""Jobs, and the scheduler that runs many of them at once.

A job is a generator. It yields a list of tasks and other jobs, and is resumed with the list of
their results, or with the first one's error, when all have ended. Jobs run in the client, one
step at a time, so they may write the store; tasks are pure and run anywhere.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, TypeVar

from vamana_core.errors import InputError
from vamana_workflow.failures import PlacementError, StoreError

__all__ = [
    "Executor",
    "Job",
    "Outcome",
    "Task",
    "as_workers_allow",
    "blamed",
    "blaming",
    "run_job",
    "when_needed",
]

Result = TypeVar("Result")

_BACKLOG = 4  # tasks for each worker, below which another of the deferred jobs starts


@dataclass(frozen=True, eq=False)
class Task:
    """A call of a pure function that can be pickled.

    Attributes
    ----------
    shared
        Large objects anywhere within the arguments, by content hash. A worker gets each once.
    samples
        Whether the call needs the sampler's kernels.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    shared: Mapping[str, object] = field(default_factory=dict)
    samples: bool = False


Job: TypeAlias = Generator[Sequence["Task | Job[Any]"], list[Any], Result]

_ROOM = Task(print, ())  # never run: `run_job` answers it when the workers have room


@dataclass(frozen=True)
class Outcome:
    """How a task or a job ended."""

    value: Any = None
    error: Exception | None = None


class Executor(Protocol):
    """Where tasks run."""

    def width(self) -> int:
        """How many tasks can run at once."""

    def submit(self, task: Task, ticket: Any) -> None:
        """Queue a task."""

    def next_finished(self) -> tuple[Any, Outcome]:
        """Wait for any queued task, and return its ticket and outcome."""


@dataclass(eq=False)
class _Frame:
    """A job that has started, and the slot in its parent that waits for it."""

    job: Job[Any]
    parent: "tuple[_Frame, int] | None"
    awaited: int = 0
    outcomes: dict[int, Outcome] | None = None

    def resume(self) -> Sequence[Task | Job[Any]]:
        if self.outcomes is None:
            return next(self.job)
        outcomes = [self.outcomes[slot] for slot in range(self.awaited)]
        for outcome in outcomes:
            if outcome.error is not None:
                return self.job.throw(outcome.error)
        return self.job.send([outcome.value for outcome in outcomes])


def run_job(job: Job[Result], executor: Executor) -> Result:
    """Run a job, and all that it yields, to its end."""
    ready = deque([_Frame(job, None)])
    deferred: deque[tuple[_Frame, int]] = deque()
    submitted = 0

    def deliver(ticket: tuple[_Frame, int], outcome: Outcome) -> None:
        frame, slot = ticket
        assert frame.outcomes is not None
        frame.outcomes[slot] = outcome
        if len(frame.outcomes) == frame.awaited:
            ready.append(frame)

    while True:
        while not ready:
            if deferred and submitted <= _BACKLOG * (executor.width() - 1):
                deliver(deferred.popleft(), Outcome())
            else:
                deliver(*executor.next_finished())
                submitted -= 1
        frame = ready.popleft()
        try:
            steps = frame.resume()
        except StopIteration as stop:
            if frame.parent is None:
                return stop.value
            deliver(frame.parent, Outcome(stop.value))
        except Exception as error:
            if frame.parent is None or isinstance(error, StoreError):
                raise
            deliver(frame.parent, Outcome(error=error))
        else:
            frame.awaited, frame.outcomes = len(steps), {}
            if not steps:
                ready.append(frame)
            for slot, step in enumerate(steps):
                if step is _ROOM:
                    deferred.append((frame, slot))
                elif isinstance(step, Task):
                    executor.submit(step, (frame, slot))
                    submitted += 1
                else:
                    ready.append(_Frame(step, (frame, slot)))


def when_needed(job: Job[Result]) -> Job[Result]:
    """Start a job only once the workers, however many there are by then, run short of tasks."""
    yield [_ROOM]
    return (yield from job)


def as_workers_allow(jobs: Iterable[Job[Result]]) -> Job[list[Result]]:
    """Run jobs in order, with no more in flight than keep the workers busy."""
    return (yield [when_needed(job) for job in jobs])


@contextmanager
def blaming(subject: object) -> Iterator[None]:
    """Name the subject in any complaint about input. A full disk or a lost worker is not one."""
    try:
        yield
    except PlacementError:
        raise
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


def blamed(subject: object, task: Task) -> Job[Any]:
    """Run one task under `blaming`."""
    with blaming(subject):
        (result,) = yield [task]
    return result
