"""How well a study uses its workers.

    python benchmarks/scaling.py pair [--study FILE]   two workers against one
    python benchmarks/scaling.py wide                  256 threads, 1,000 chains, segments of 60 s

Each exits with 1 if its target is missed or its results are wrong.
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))
import numpy as np
from distributed import Client, LocalCluster

from tests.workflow.small_study import contents, write_inputs, write_study
from vamana_core.sampling import chains
from vamana_workflow import run_study
from vamana_workflow.graph import chains as chain_jobs
from vamana_workflow.kernel_cache import load_kernels

_SEGMENT_UPDATES = 25


def pair(folder: Path, options: argparse.Namespace) -> bool:
    """Time the whole command, start-up included, on a machine with two idle cores."""
    study = options.study or write_study(
        write_inputs(folder),
        models={"mixture": {"n_components": list(range(3, 3 + options.fits))}},
        sampler={"chains": 4, "target_ess": options.ess},
    )
    load_kernels()  # so that neither run compiles
    seconds = {}
    for workers in (1, 2):
        command = [sys.executable, "-m", "vamana_workflow", "run", "--no-report", study, "--quiet"]
        command += ["--output", folder / f"store-{workers}", "--workers", str(workers)]
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        seconds[workers] = time.perf_counter() - start
    same, ratio = (
        contents(folder / "store-1") == contents(folder / "store-2"),
        seconds[1] / seconds[2],
    )
    print(f"one worker {seconds[1]:.1f} s, two {seconds[2]:.1f} s: {ratio:.2f}x (target 1.8x)")
    print(f"the stores are {'identical' if same else 'DIFFERENT'}")
    return same and ratio >= 1.8


def sleeping_segment(*arguments: Any) -> Any:
    """A short real segment, so that there are real draws to commit and judge, and then sleep."""
    chains.segment_length = lambda *_: _SEGMENT_UPDATES
    result, start = chains.advance_chain(*arguments), time.time()
    time.sleep(float(os.environ["SEGMENT_SECONDS"]))
    with Path(os.environ["SEGMENT_TIMES"]).open("a") as times:
        print(start, time.time(), file=times)
    return result


def wide(folder: Path, options: argparse.Namespace) -> bool:
    """Only sleep counts as busy, against the whole of `run_study` from reading to the table."""
    fits = options.chains // options.chains_per_fit
    study = write_study(
        write_inputs(folder),
        models={
            f"m{i}": {"n_components": 2, "priors": {"q_min": [0.1, 0.9 + i / 1e4]}}
            for i in range(fits)
        }
        | {"mixture": None},
        sampler={
            "chains": options.chains_per_fit,
            "evidence": False,
            "target_ess": 8000 * options.chains_per_fit,  # out of reach: the budget ends each fit
            "max_updates": options.segments * _SEGMENT_UPDATES,
        },
    )
    load_kernels()
    chain_jobs.advance_chain = sleeping_segment
    os.environ.update(SEGMENT_SECONDS=str(options.seconds), SEGMENT_TIMES=str(folder / "times"))
    with (
        LocalCluster(
            n_workers=options.processes,
            threads_per_worker=options.threads // options.processes,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            security=True,
            memory_limit=0,
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        client.run(load_kernels)  # on a real cluster each worker has a core of its own for this
        threads = sum(client.nthreads().values())
        start, cpu = time.time(), time.process_time()
        table = run_study(study, folder / "store", client=client)
        end, cpu = time.time(), time.process_time() - cpu
    spans = np.loadtxt(folder / "times")
    segments = int(table["chains"].sum()) * options.segments
    busy = segments * options.seconds / (threads * (end - start))
    first, last = spans.min(), spans.max()
    print(f"{threads} threads, {table.sizes['fit']} fits, {int(table['chains'].sum())} chains")
    print(f"{len(spans)} segments of {options.seconds:g} s in {end - start:.0f} s, of which")
    print(f"  {first - start:.0f} s before the first and {end - last:.0f} s after the last")
    print(f"busy {busy:.1%} (target 90%)")
    print(f"client and scheduler: {cpu:.0f} CPU s, {1000 * cpu / len(spans):.0f} ms a segment")
    return busy >= 0.9 and len(spans) == segments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    defaults = {
        pair: {"fits": 6, "ess": 10_000},
        wide: {"threads": 256, "processes": 4, "chains": 1000, "chains-per-fit": 50}
        | {"segments": 4, "seconds": 60},
    }
    for measure, numbers in defaults.items():
        command = commands.add_parser(measure.__name__, help=measure.__doc__)
        command.set_defaults(measure=measure)
        for name, default in numbers.items():
            command.add_argument(f"--{name}", type=int, default=default)
        if measure is pair:
            command.add_argument("--study", type=Path, help="in place of a generated one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if options.measure(Path(folder), options) else 1)


if __name__ == "__main__":
    main()
