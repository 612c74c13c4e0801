"""Wall time and peak memory of every command and public function, on two workers.

    python benchmarks/commands.py FOLDER                            # all but `thousand`
    python benchmarks/commands.py FOLDER run report --sizes 10 69   # some
    python benchmarks/commands.py FOLDER thousand                   # the 1,000-event target

Cold is the command as a user types it: a new process, which starts its own workers. Warm is its
function in a process whose modules, kernels and workers are ready, as in a notebook. `first-demo`
and `first-run` also start with no compiled kernels. `updates`, `growth` and `limit` time the
sampler alone.

The folder keeps the inputs and the results, so the tables hold all that was measured in it.
"""

import argparse
import json
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from importlib import import_module
from pathlib import Path

import psutil
import typer
from command_cases import CASES, SIZES, local_mirror, write_inputs
from update_cost import N_COMPONENTS, POINTS, Updates

import vamana_workflow as vamana
from vamana_cluster import local_client
from vamana_workflow.cli import app

COMMANDS = typer.main.get_command(app).commands
SAMPLER_CASES = {"updates": SIZES, "growth": (69,), "limit": SIZES[1:]}
FIRST_LINE_TARGET, MEMORY_TARGET = 10, 2  # seconds, and GB of any one process
_PROGRESS = re.compile(r"\s*\d+:\d\d ")


def require_every_case() -> None:
    """Exit if a command or a public function is not timed."""
    typed = {case.command.split()[0] for case in CASES.values() if case.command}
    called = {name for case in CASES.values() if case.call for name in case.call.__code__.co_names}
    functions = {name for name in vamana.__all__ if not isinstance(getattr(vamana, name), type)}
    if missing := (COMMANDS.keys() - typed) | (functions - called):
        sys.exit(f"No case times {', '.join(sorted(missing))}. Add to command_cases.py.")


@contextmanager
def measuring(pid: int) -> Iterator[dict[str, float]]:
    """The block's ``seconds``, and the most ``memory`` in GB of any one process of a family."""
    found, done = {"memory": 0.0}, threading.Event()

    def watch() -> None:
        pause = 0.01  # short at first, for the quickest commands
        while True:
            with suppress(psutil.NoSuchProcess):
                parent = psutil.Process(pid)
                for member in (parent, *parent.children(recursive=True)):
                    found["memory"] = max(found["memory"], member.memory_info().rss / 1e9)
            if done.wait(pause := min(1.2 * pause, 0.1)):
                return

    start, watcher = time.perf_counter(), threading.Thread(target=watch, daemon=True)
    watcher.start()
    yield found
    found["seconds"] = time.perf_counter() - start
    done.set()
    watcher.join()


def prepare(name: str) -> None:
    """Make the inputs that the case lacks, and clear its output."""
    case = CASES[name]
    provide(*case.needs, *filter(None, [case.edits]))
    Path(f"{name}.done").unlink(missing_ok=True)
    shutil.rmtree(name) if Path(name).is_dir() else Path(name).unlink(missing_ok=True)
    if case.edits:
        shutil.copytree(case.edits, name)


def provide(*names: str) -> None:
    """Run those of these cases whose outputs are not kept."""
    for name in names:
        if not Path(f"{name}.done").exists():
            print(f"  preparing {name}", file=sys.stderr)
            prepare(name)
            CASES[name].call(name, {"serial": True})
            Path(f"{name}.done").touch()


def cold(name: str, workers: int) -> dict[str, float]:
    """Run the command. What it prints goes to a log beside its output."""
    case = CASES[name]
    words = [name if word == "OUT" else word for word in shlex.split(case.command)]
    if words[0] in COMMANDS and "workers" in {each.name for each in COMMANDS[words[0]].params}:
        words += ["--workers", str(workers)]
    with Path(f"{name}.log").open("w") as log, tempfile.TemporaryDirectory() as kernels:
        environment = os.environ | ({"NUMBA_CACHE_DIR": kernels} if case.empty_cache else {})
        start = time.perf_counter()
        process = subprocess.Popen(
            [Path(sys.executable).with_name("vamana"), *words],
            env=environment,
            stdout=log,
            stderr=subprocess.PIPE,
            text=True,
        )
        with measuring(process.pid) as found, process:
            for line in process.stderr:
                if _PROGRESS.match(line):
                    found.setdefault("first_line", time.perf_counter() - start)
                print(line, end="", file=log, flush=True)
    if process.returncode not in (0, 3):
        raise RuntimeError(Path(log.name).read_text())
    if case.target:
        table = vamana.read_table(name)
        found["converged"] = bool(table["converged"].all())
        found["variance_limited"] = bool(table["variance_limited"].any())
    return found


def warm(name: str, where: dict) -> dict[str, float]:
    """Call the function."""
    with measuring(os.getpid()) as found:
        CASES[name].call(name, where)
    return found


def warm_up(folder: Path, where: dict) -> None:
    """Import every module, and have the workers load the kernels, compiling them if need be."""
    for module in pkgutil.walk_packages(vamana.__path__, "vamana_workflow."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    with chdir(folder), tempfile.TemporaryDirectory() as scratch:
        provide("simulate", "inject")
        for name in ("inject", "run"):
            CASES[name].call(f"{scratch}/{name}", where)


def markdown(title: str, rows: list[list[str]]) -> str:
    header, *body = rows
    lines = ["| " + " | ".join(row) + " |" for row in (header, ["-"] * len(header), *body)]
    return f"### {title}\n\n" + "\n".join(lines) + "\n" if body else ""


def tables(results: dict) -> str:
    """All that has been measured."""

    def by_size(title: str, state: str, cell: Callable[[dict], str | None]) -> str:
        rows = [["Case", *(f"{size:,} events" for size in SIZES)]]
        for name in CASES:
            found = [results.get(f"{state} {name} {size}") for size in SIZES]
            if any(cells := [(each and cell(each)) or "" for each in found]):
                rows.append([name, *cells])
        return markdown(title, rows)

    def cost(found: dict) -> str:
        if "failed" in found:
            return "FAILED"
        return f"{found['seconds']:.{2 if found['seconds'] < 1 else 1}f} ({found['memory']:.2f})"

    def first_line(found: dict) -> str | None:
        seconds = found.get("first_line")
        return seconds and f"{seconds:.1f}" + " MISSED" * (seconds > FIRST_LINE_TARGET)

    targets = [["Case", "Seconds", "Target", "GB", "Converged", "Variance-limited", "Met"]]
    for name, case in CASES.items():
        if "converged" in (found := results.get(f"cold {name} {case.sizes[0]}", {})):
            seconds, memory, converged = found["seconds"], found["memory"], found["converged"]
            met = converged and seconds < case.target and memory < MEMORY_TARGET
            flags = (
                "yes" if flag else "no" for flag in (converged, found["variance_limited"], met)
            )
            targets.append([name, f"{seconds:.0f}", f"{case.target:g}", f"{memory:.2f}", *flags])
    updates = [["Events", *(f"N = {n}" for n in N_COMPONENTS)]] + [
        [f"{size:,}", *(f"{1e3 * mean:.3g} ± {1e3 * error:.1g}" for mean, error in found)]
        for size in SIZES
        if (found := results.get(f"updates {size}"))
    ]
    growth = [["Varied", *(f"{n:,}" for n in POINTS), "Exponent"]] + [
        [kind, *(f"{1e3 * each:.3g}" for each in times), f"{exponent:.2f} ± {error:.2f}"]
        for kind, (times, exponent, error) in results.get("growth", {}).items()
    ]
    limits = [["Events", "Ours", "Its multiply-adds alone", "Share of the limit"]] + [
        [f"{size:,}", *(f"{1e9 * each:.3f}" for each in found), f"{found[1] / found[0]:.0%}"]
        for size in SIZES
        if (found := results.get(f"limit {size}"))
    ]
    parts = [
        by_size("Commands, cold: seconds (GB of the largest process)", "cold", cost),
        by_size("Functions, warm: seconds (GB of the largest process)", "warm", cost),
        by_size("Seconds to the first progress line", "cold", first_line),
        markdown("Targets", targets),
        markdown("CPU milliseconds of an update", updates),
        markdown("CPU milliseconds of a likelihood, against the number of points", growth),
        markdown("Nanoseconds for each point and component", limits),
    ]
    return "\n".join(filter(None, parts))


def measure(options: argparse.Namespace) -> Iterator[tuple[str, object]]:
    """Each chosen measurement as it is made, with its key."""

    def chosen(sizes_of: dict[str, tuple[int, ...]]) -> Iterator[tuple[str, int]]:
        for size in options.sizes:
            for name, sizes in sizes_of.items():
                if name in options.names and size in sizes:
                    with chdir(options.folder / f"events-{size}"):
                        yield name, size

    for state in options.states:
        able = {n: c.sizes for n, c in CASES.items() if (c.command if state == "cold" else c.call)}
        with ExitStack() as stack:
            stack.enter_context(local_mirror())
            where = None
            for name, size in chosen(able):
                if where is None:
                    where = {"serial": True}  # for cold commands, only to fill the kernels' cache
                    if state == "warm":
                        where = {"client": stack.enter_context(local_client(options.workers))}
                    warm_up(options.folder / f"events-{SIZES[0]}", where)
                try:
                    prepare(name)
                    found = warm(name, where) if state == "warm" else cold(name, options.workers)
                    Path(f"{name}.done").touch()
                except Exception:  # the other cases are still worth their time
                    traceback.print_exc()
                    found = {"failed": True}
                yield f"{state} {name} {size}", found
    for name, size in chosen(SAMPLER_CASES):
        provide("simulate", "inject")
        updates = Updates(Path("n5.toml"))
        if name == "growth":
            yield name, updates.growth()
        elif name == "limit":
            yield f"{name} {size}", updates.limit()
        else:
            times = [updates.seconds(n) for n in N_COMPONENTS]
            yield f"{name} {size}", [(t.mean(), t.std(ddof=1) / len(t) ** 0.5) for t in times]


def main() -> None:
    known = [*CASES, *SAMPLER_CASES]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=lambda text: Path(text).resolve(), help="a new one at first")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)}")
    parser.add_argument("--skip", nargs="+", default=[], metavar="NAME")
    parser.add_argument("--sizes", nargs="+", type=int, choices=SIZES, default=SIZES)
    parser.add_argument("--states", nargs="+", choices=["cold", "warm"], default=["cold", "warm"])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--show", action="store_true", help="only print the results so far")
    options = parser.parse_args()
    if unknown := {*options.names, *options.skip} - {*known}:
        parser.error(f"no case is called {min(unknown)}")
    usual = [name for name in known if not name.startswith("thousand")]
    options.names = {*(options.names or usual)} - {*options.skip}
    require_every_case()
    warnings.simplefilter("ignore")  # that such short fits have not converged
    for size in SIZES:
        write_inputs(options.folder / f"events-{size}", size)
    (kept := options.folder / "results.jsonl").touch()
    for key, found in () if options.show else measure(options):
        print(line := json.dumps([key, found]), file=sys.stderr)
        with kept.open("a") as file:
            print(line, file=file)
    print(text := tables(dict(map(json.loads, kept.read_text().splitlines()))))
    sys.exit("FAILED" in text)


if __name__ == "__main__":
    main()
