"""Kill a study's workers, scheduler and client, fill its disk, and compare the finished stores.

    python benchmarks/kills.py

Linux only: the disk is a small tmpfs in a mount namespace of this command's own. It kills no
process that it did not start, and exits with 1 if any store differs from an undisturbed run's.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from importlib import import_module
from itertools import count
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil
from distributed.cli import dask_scheduler, dask_worker

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.workflow.small_study import contents, write_inputs, write_study
from vamana_core.sampling import segments
from vamana_workflow.cli import app
from vamana_workflow.kernel_cache import load_kernels

_QUIET_HTTP = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--host", "127.0.0.1"]
_PATIENCE_SECONDS = 600
_NOWHERE = Path(os.devnull)


# Short segments make the study cheap, and its commits many. Local workers import this file too.
segments._SHORTEST_SECONDS = 0.002


def start(command: Callable[[list[str]], object], *arguments: object, errors: Path) -> BaseProcess:
    """Run a command line in a fork of this process, which saves seconds of imports each time."""

    def run() -> None:
        for stream, file in (1, os.devnull), (2, errors):
            os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), stream)
        command(list(map(str, arguments)))

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    return process


def kill(process: BaseProcess) -> None:
    process.kill()
    process.join()


class Run:
    """One store, and the processes that work on it until it is finished."""

    def __init__(self, study: Path, store: Path, *, local: bool) -> None:
        self.study, self.store, self.local = study, store, local
        self.errors = study.with_name("stderr.txt")
        self.filler = store.with_name("filler")
        self.events: Counter[str] = Counter()
        self.writes, self._last_write, self._last_change = 0, 0, time.monotonic()
        self._workers: list[BaseProcess] = []
        self._scheduler: BaseProcess | None = None
        if not local:
            self._start_cluster()
        self._start_client()

    def _start_cluster(self) -> None:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self._address = f"tcp://127.0.0.1:{port}"
        self._scheduler = start(dask_scheduler.main, "--port", port, *_QUIET_HTTP, errors=_NOWHERE)
        sockets = psutil.Process(self._scheduler.pid).net_connections
        while not any(listening.laddr.port == port for listening in sockets()):
            time.sleep(0.1)
        self._workers = [self._start_worker() for _ in range(2)]

    def _start_worker(self) -> BaseProcess:
        options = ["--no-nanny", "--nthreads", 1, *_QUIET_HTTP]
        return start(dask_worker.main, self._address, *options, errors=_NOWHERE)

    def _start_client(self) -> None:
        where = ["--workers", 2] if self.local else ["--scheduler", self._address]
        self._client = start(
            app, "run", "--no-report", self.study, "-o", self.store, *where, errors=self.errors
        )

    def advance(self, writes: float) -> bool:
        """Wait until the store has been seen to change so often. Returns whether it goes on."""
        while True:
            if (status := self._client.exitcode) == 0:
                return False
            if status is not None:
                full = "No space left" if self.filler.exists() else None
                self._expect_failure(full, "workers do not start" if self.local else None)
                self._start_client()
            with suppress(FileNotFoundError):
                written = (self.store / "work" / "staging").stat().st_mtime_ns
                if written != self._last_write:
                    self.writes += 1
                    self._last_write, self._last_change = written, time.monotonic()
            if self.writes >= writes:
                return True
            if time.monotonic() - self._last_change > _PATIENCE_SECONDS:
                sys.exit(f"The run hangs:\n{self.errors.read_text()}")
            time.sleep(0.005)

    def _expect_failure(self, *causes: str | None) -> None:
        """The client has ended by itself, and must have said why without a traceback."""
        message = self.errors.read_text()
        if "Traceback" in message or not any(cause and cause in message for cause in causes):
            sys.exit(f"The client ended with {self._client.exitcode}:\n{message}")
        if "No space left" in message:
            self.events["full disk"] += 1
            self.filler.unlink()

    def fill_disk(self, spare: int) -> None:
        with self.filler.open("wb") as file:
            while not self.filler.stat().st_size:
                size = shutil.disk_usage(self.filler.parent).free - spare
                with suppress(OSError):  # the run has just taken some of it
                    os.posix_fallocate(file.fileno(), 0, size)

    def kill_one(self, rng: random.Random) -> bool:
        """Returns whether there was such a process to kill."""
        victim = rng.choices(["worker", "client", "scheduler"], [5, 3, 0 if self.local else 2])[0]
        if self._client.exitcode is not None:
            return False
        client = psutil.Process(self._client.pid)
        if victim == "client":
            children = client.children(recursive=True)
            kill(self._client)
            # Local workers must end with their client.
            self._await_end(children)
            self._start_client()
            victim = "client with its scheduler" if self.local else victim
        elif victim == "scheduler":
            self._stop_cluster()
            self._client.join(_PATIENCE_SECONDS)
            if self._client.exitcode != 0:
                self._expect_failure("scheduler", "No space left")
            self._start_cluster()
            self._start_client()
        elif self.local:
            try:
                spawned = [c for c in client.children() if "spawn_main" in str(c.cmdline())]
                rng.choice(spawned).kill()
            except (psutil.Error, IndexError):
                return False
        else:
            kill(self._workers.pop(rng.randrange(2)))
            self._workers.append(self._start_worker())
        self.events[victim] += 1
        return True

    @staticmethod
    def _await_end(processes: list[psutil.Process]) -> None:
        deadline = time.monotonic() + 120
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                while process.status() != psutil.STATUS_ZOMBIE:
                    if time.monotonic() > deadline:
                        sys.exit(f"{process} outlived its client.")
                    time.sleep(0.1)

    def _stop_cluster(self) -> None:
        for process in filter(None, [self._scheduler, *self._workers]):
            kill(process)

    def close(self) -> None:
        kill(self._client)
        self._stop_cluster()
        self.filler.unlink(missing_ok=True)


def disturb(run: Run, kills: int, writes: int, rng: random.Random) -> None:
    """Kill at random points of the run's progress, and fill the disk at one."""
    moments = [(rng.uniform(0, writes), "kill") for _ in range(kills)]
    for moment, action in sorted([*moments, (rng.uniform(0.05, 0.6) * writes, "fill")]):
        if not run.advance(moment):
            return
        if action == "fill":
            run.fill_disk(spare=rng.randrange(40_000))
            continue
        # The store has only just changed, so a kill with no delay falls within a commit.
        time.sleep(rng.choice([0, rng.uniform(0, 1)]))
        while not run.kill_one(rng):
            time.sleep(0.5)
            if not run.advance(0):
                return
    run.advance(float("inf"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--kills", type=int, default=100, help="in all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside is None:
        with tempfile.TemporaryDirectory() as folder:
            command = ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv]
            sys.exit(subprocess.run([*command, "--inside", folder]).returncode)

    study = write_study(
        write_inputs(options.inside),
        models={"mixture": {"n_components": [2, 3]}},
        sampler={"target_ess": 150, "evidence_error": 0.12},
    )
    (disk := options.inside / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk], check=True)
    rng, total, differing = random.Random(options.seed), Counter[str](), 0

    for module in ("running", "connecting"):
        import_module(f"vamana_workflow.{module}")
    load_kernels()
    with closing(Run(study, disk / "calm", local=False)) as calm:
        calm.advance(float("inf"))
    expected = contents(calm.store)
    for index in count():
        # A run may finish before its last kills land, which the later ones then make up for.
        left = options.kills - (total.total() - total["full disk"])
        if index >= options.runs and left <= 0:
            break
        with closing(Run(study, disk / "store", local=index % 5 == 2)) as run:
            disturb(run, -(-left // max(1, options.runs - index)), calm.writes, rng)
        found = contents(run.store)
        different = sorted(
            name for name in found | expected if found.get(name) != expected.get(name)
        )
        differing += bool(different)
        verdict = f"DIFFERS in {different[:5]}" if different else "identical"
        print(f"run {index + 1}: {dict(run.events)}: {verdict}", flush=True)
        total += run.events
        shutil.rmtree(run.store)

    kills, files = total.total() - total["full disk"], sum(v is not True for v in expected.values())
    print(f"{kills} kills, {dict(total)}")
    print(f"{index - differing} of {index} stores identical in all {files} files")
    sys.exit(1 if differing or not total["full disk"] else 0)


if __name__ == "__main__":
    main()
