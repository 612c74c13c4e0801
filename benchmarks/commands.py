"""Wall time and peak memory of the commands as users type them, on two workers.

python benchmarks/commands.py                 # all
python benchmarks/commands.py help simulate   # some
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

EXAMPLES = Path(__file__).resolve().parents[1] / "workflow" / "examples"
TWO = ["--workers", "2", "--quiet"]
MANY_EVENTS = ["toy_ib", "--mode", "realistic", "--events", "1000", "--samples", "5000"]
# The arguments and the target in seconds. The demo comes first, and so compiles everything.
COMMANDS = {
    "demo": (["demo", *TWO], 60),
    "help": (["--help"], 0.5),
    "paper": (["run", EXAMPLES / "o1o2-paper.toml", "-o", "paper.zarr", "--no-report", *TWO], 600),
    "report": (["report", "paper.zarr", "-o", "report"], 30),
    "campaign": (["run", EXAMPLES / "o1o2-campaign.toml", "-o", "campaign.zarr", *TWO], 600),
    "simulate": (["simulate", *MANY_EVENTS, "-o", "simulated", *TWO], 60),
}


def measure(arguments: list, folder: Path) -> tuple[float, float]:
    """Seconds, and the most memory that any one of its processes held, in GB."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    start, peak = time.perf_counter(), 0
    command = [Path(sys.executable).with_name("vamana"), *arguments]
    with subprocess.Popen(command, cwd=folder, env=environment) as process:
        while True:
            with suppress(psutil.NoSuchProcess):
                parent = psutil.Process(process.pid)
                family = [parent, *parent.children(recursive=True)]
                peak = max(peak, *(member.memory_info().rss for member in family))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
                break
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"of {', '.join(COMMANDS)}")
    parser.add_argument("--keep", type=Path, help="an empty folder to run in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        results = {name: measure(COMMANDS[name][0], folder) for name in options.names or COMMANDS}
    for name, (seconds, memory) in results.items():
        print(
            f"{name:9} {seconds:7.2f} s (target {COMMANDS[name][1]:g}), {memory:.2f} GB a process"
        )


if __name__ == "__main__":
    main()
