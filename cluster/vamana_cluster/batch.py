"""Workers that are jobs of a batch system, as many as the work needs.

dask-jobqueue's own clusters never replace a job that has several workers, or one that ends before
it connects, and they keep a refused submission to themselves. So only its jobs are used.
"""

import asyncio
import logging
import math
import re
import shutil
import subprocess
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count

import dask.config
from distributed import Client, Scheduler, Security, SpecCluster

from vamana_cluster.errors import ClusterError, SetupError
from vamana_cluster.jobs import JOB_CLASSES, Job, job_maker, listing_command
from vamana_cluster.pool import Pool
from vamana_cluster.profile import Profile
from vamana_cluster.scheduling import http_options, interrupts_held, settings

__all__ = ["JobPool", "batch_pool"]

_log = logging.getLogger("vamana.workers")
_LULL_SECONDS = 60  # a job waited long in the queue, so a short lull does not release it
_RESTART_SECONDS = 20  # for a job to start a worker again, before it is given up
_POLL_SECONDS = 30  # between questions to the batch system, and after one of its refusals
_COMMANDS_AT_ONCE = 10
_MAX_STILLBORN_POLLS = 3


@dataclass(eq=False)
class _Submitted:
    job: Job
    last_seen: float | None = None


class JobPool(Pool):
    """Keeps a job for every ``cores`` unfinished tasks, up to ``max_jobs``."""

    def __init__(
        self, client: Client, scheduler: Scheduler, profile: Profile, make_job: Callable[[str], Job]
    ) -> None:
        remedy = (
            f"If the jobs were still queued, raise max_wait or ask for less. If they ran, see "
            f"their logs in {profile.logs}; they must be able to reach {scheduler.address}."
        )
        super().__init__(client, max_wait=profile.max_wait, remedy=remedy)
        self._scheduler, self._profile, self._make_job = scheduler, profile, make_job
        self._jobs: dict[str, _Submitted] = {}
        self._names = (f"vamana{number}" for number in count())
        self._demand: deque[tuple[float, int]] = deque()
        self._next_poll = time.monotonic() + _POLL_SECONDS
        self._next_submission = 0.0
        self._any_accepted = False
        self._stillborn_polls = 0

    def width(self) -> int:
        return self._profile.max_jobs * self._profile.cores

    def tend(self, tasks: int) -> None:
        now = time.monotonic()
        busy = self.client.sync(self._connected)
        for name in busy.keys() & self._jobs.keys():
            self._jobs[name].last_seen = now
            self._stillborn_polls = 0
        lost = [
            name
            for name, submitted in self._jobs.items()
            if submitted.last_seen and now - submitted.last_seen > _RESTART_SECONDS
        ]
        self._cancel(lost, "lost their workers")
        if now >= self._next_poll:
            self._next_poll = now + _POLL_SECONDS
            self._drop_stillborn()

        self._demand.append((now, tasks))
        while self._demand[0][0] < now - _LULL_SECONDS:
            self._demand.popleft()
        peak = max(tasks for _, tasks in self._demand)
        wanted = min(self._profile.max_jobs, math.ceil(peak / self._profile.cores))
        if wanted < len(self._jobs):
            # Queued jobs go first, the newest of them before the rest.
            idle = [name for name in reversed(self._jobs) if not busy.get(name)]
            idle.sort(key=busy.__contains__)
            self._cancel(idle[: len(self._jobs) - wanted], "are no longer needed")
        elif now >= self._next_submission:
            self._submit(min(wanted - len(self._jobs), _COMMANDS_AT_ONCE))
        super().tend(tasks)

    def release(self) -> None:
        """Cancel every job, queued or running."""
        self._cancel(list(self._jobs), "are released")

    async def _connected(self) -> dict[str, bool]:
        """For each job that has a worker, whether any holds a task or a result."""
        busy: dict[str, bool] = defaultdict(bool)
        for worker in self._scheduler.workers.values():
            busy[str(worker.name).partition("-")[0]] |= bool(worker.processing or worker.has_what)
        return dict(busy)

    def _submit(self, number: int) -> None:
        async def start(name: str) -> None:
            # Noted first, so that a job is cancelled even if Ctrl-C comes during its submission.
            self._jobs[name] = _Submitted(self._make_job(name))
            await self._jobs[name].job

        accepted = []
        for _ in range(number):
            name = next(self._names)
            try:
                self.client.sync(start, name)
            except (RuntimeError, ValueError, OSError) as error:
                self._jobs.pop(name, None)
                self._refused(str(error).rpartition("stderr:\n")[2].strip())
                break
            self._any_accepted = True
            accepted.append(name)
        self._log(accepted, "are submitted")

    def _refused(self, reason: str) -> None:
        if not self._any_accepted:
            raise SetupError(f"the batch system refused the job. Correct the profile.\n{reason}")
        self._next_submission = time.monotonic() + _POLL_SECONDS
        _log.info("workers: a job was refused, and will be tried again: %s", reason)

    def _drop_stillborn(self) -> None:
        """Forget the jobs that left the queue before any of their workers connected."""
        unseen = {name: s.job.job_id for name, s in self._jobs.items() if s.last_seen is None}
        if not unseen:
            return
        try:
            command = listing_command(self._profile.system)
            listing = subprocess.run(command, capture_output=True, check=True, timeout=20)
        except (OSError, subprocess.SubprocessError) as error:
            _log.debug("workers: the queue could not be listed: %s", error)
            return
        queued = set(re.findall(r"^\s*(\d+)", listing.stdout.decode(), re.MULTILINE))
        gone = [name for name, job_id in unseen.items() if job_id.partition(".")[0] not in queued]
        self._cancel(gone, "ended before they connected")
        self._stillborn_polls += bool(gone)
        if self._stillborn_polls >= _MAX_STILLBORN_POLLS:
            raise ClusterError(
                f"The jobs keep ending before their workers connect. See their logs in "
                f"{self._profile.logs}: they need a Python with vamana-dask (the profile's python "
                f"and setup), and must reach {self._scheduler.address} (host or interface)."
            )

    def _cancel(self, names: Sequence[str], reason: str) -> None:
        async def cancel(job: Job, turn: asyncio.Semaphore) -> None:
            async with turn, job.lock:  # a submission that is under way holds the lock
                await job.close()

        async def cancel_all() -> None:
            turn = asyncio.Semaphore(_COMMANDS_AT_ONCE)
            await asyncio.gather(*(cancel(self._jobs[name].job, turn) for name in names))

        if names:
            self.client.sync(cancel_all)
            self._log(names, reason)
        for name in names:
            del self._jobs[name]

    def _log(self, names: Sequence[str], what: str) -> None:
        if names:
            numbers = " ".join(str(self._jobs[name].job.job_id) for name in names)
            _log.info("workers: jobs [%s] %s", numbers, what)


@contextmanager
def batch_pool(profile: Profile, *, dashboard: int | None = None) -> Iterator[JobPool]:
    """A scheduler in this process, under TLS keys made for it. Its jobs end with the block."""
    submit = JOB_CLASSES[profile.system].submit_command
    if shutil.which(submit) is None:
        raise SetupError(
            f"{submit} is not on the PATH. Run this on a host that can submit {profile.system} "
            "jobs, or correct the profile's system."
        )
    keys = Security.temporary()
    options = {"protocol": "tls", "security": keys, **http_options(dashboard)}
    options |= {"host": profile.host, "port": profile.port}
    options["interface"] = None if profile.host else profile.interface
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(settings(dashboard)))
        with interrupts_held():
            try:
                profile.logs.mkdir(parents=True, exist_ok=True)
                cluster = SpecCluster(
                    scheduler={"cls": Scheduler, "options": options},
                    security=keys,
                    silence_logs=logging.CRITICAL,
                )
            except (OSError, RuntimeError) as error:
                raise SetupError(
                    f"{error}. Correct the profile's logs, host, interface or port."
                ) from None
            stack.enter_context(cluster)
            client = Client(cluster, set_as_default=False)
            stack.callback(client.close)
        make_job = stack.enter_context(job_maker(profile, cluster.scheduler_address, keys))
        pool = JobPool(client, cluster.scheduler, profile, make_job)
        stack.callback(pool.release)
        yield pool
