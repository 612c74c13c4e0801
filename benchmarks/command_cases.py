"""What `commands.py` times: each command, the Python call that does the same, and their inputs.

A case runs in the folder of one size of catalogue, and writes to the path `OUT`, which has its
name. Other cases read that.
"""

import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

import vamana_workflow as vamana
from vamana_workflow.configuration.simulation import DEFAULT_CAMPAIGN

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ROOT / "workflow" / "examples"
SIZES = (10, 69, 260, 1000)

# Written down once, before any fit of it. No test, default or other benchmark uses it or the seed.
POPULATION = {
    "weight": [0.68, 0.22, 0.10],
    "chirp_mass_mean": [8.4, 15.5, 31.0],
    "chirp_mass_std": [1.1, 2.1, 4.4],
    "spin_mean": [0.08, 0.03, -0.02],
    "spin_std": [0.14, 0.17, 0.2],
    "q_slope": [-1.3, -2.4, -3.6],
    "q_min": [0.22, 0.3, 0.35],
    "kappa": 2.2,
}
SEED = 70_104
# A fixed amount of work, which converges nowhere. A chain makes at least 16 draws.
BUDGET = {"chains": 2, "evidence": False, "max_updates": 20, "max_variance": float("inf")}
# At the true population the samples add 1.6 to Var(ln L), so no campaign reaches the default limit
# of 1. Three million injections add 2.6, and minimise the variance times the cost of an update.
# A fit's narrower components have about 5, and the limit leaves them alone.
THOUSAND_FOUND = 3_000_000
THOUSAND = {"target_ess": 400, "evidence": False, "max_variance": 12.0}


@dataclass(frozen=True)
class Case:
    """A command line, and its twin in Python, which takes the output's path and where to run.

    Attributes
    ----------
    needs
        The cases whose outputs it reads.
    edits
        The case whose store it writes into. It gets a copy as `OUT`.
    sizes
        The catalogues on which it runs. The smallest stands for all where none matters.
    target
        In seconds. Such a case must converge.
    """

    command: str | None
    call: Callable[..., object] | None = None
    needs: tuple[str, ...] = ()
    edits: str | None = None
    sizes: tuple[int, ...] = SIZES[:1]
    target: float | None = None
    empty_cache: bool = False


def _run(study: str, needs: tuple[str, ...] = ("simulate", "inject"), **options: Any) -> Case:
    return Case(
        f"run {study}.toml -o OUT --no-report",
        None if "target" in options else lambda out, w: vamana.run_study(f"{study}.toml", out, **w),
        needs,
        **options,
    )


def _inject(study: str, sizes: tuple[int, ...]) -> Case:
    return Case(
        f"inject {study}.toml -o OUT",
        lambda out, w: vamana.inject(f"{study}.toml", out, **w),
        sizes=sizes,
    )


def _of_the_fit(command: str, call: Callable[..., object]) -> Case:
    return Case(command, call, ("run",), sizes=SIZES)


CASES = {
    "help": Case("--help"),
    "profile": Case("profile slurm"),
    "init": Case("init OUT", lambda out, _: vamana.init_study(out)),
    "fetch": Case(
        "fetch paper-o1o2 -o OUT",
        lambda out, _: vamana.fetch_catalog(
            "paper-o1o2", out, mirror=os.environ["VAMANA_MIRROR"], progress=False
        ),
    ),
    "first-demo": Case("demo -o OUT", empty_cache=True),
    "demo": Case("demo -o OUT", lambda out, w: vamana.demo(out, **w)),
    "simulate": Case(
        "simulate population.toml -o OUT",
        lambda out, w: vamana.simulate("population.toml", out, **w),
        sizes=SIZES,
    ),
    "inject": _inject("campaign", SIZES),
    "check": Case(
        "check n5.toml",
        lambda *_: vamana.check_study("n5.toml"),
        ("simulate", "inject"),
        sizes=SIZES,
    ),
    "run-n3": _run("n3", sizes=SIZES),
    "run": _run("n5", sizes=SIZES),
    "run-n20": _run("n20", sizes=SIZES),
    "first-run": Case(
        "run n5.toml -o OUT --no-report", None, ("simulate", "inject"), empty_cache=True
    ),
    "resume": Case(
        "run n5.toml -o OUT --no-report",
        lambda out, w: vamana.run_study("n5.toml", out, **w),
        edits="run",
        sizes=SIZES,
    ),
    "status": _of_the_fit("status run", lambda *_: vamana.read_status("run")),
    "table": _of_the_fit("table run", lambda *_: vamana.format_table(vamana.read_table("run"))),
    "rate": _of_the_fit("rate run", lambda *_: vamana.open_results("run").fit().rate()),
    "peaks": _of_the_fit("peaks run", lambda *_: vamana.open_results("run").fit().peaks()),
    "report": _of_the_fit("report run -o OUT", lambda out, _: vamana.write_report("run", out)),
    "export": _of_the_fit("export run -o OUT", lambda out, _: vamana.export("run", out)),
    "leave-one-out": Case(
        "leave-one-out OUT --no-refit",
        lambda out, w: vamana.leave_one_out(out, refit_events=(), **w),
        edits="run",
        sizes=SIZES,
    ),
    "significance": Case(
        "significance OUT --catalogues 1",
        lambda out, w: vamana.peak_significance(out, catalogues=1, **w),
        edits="run-n3",
        sizes=SIZES,
    ),
    "run-pbh": _run("pbh"),
    "bounds": Case(
        "bounds OUT --curves curves",
        lambda out, _: vamana.pbh_bounds(out, "curves"),
        edits="run-pbh",
    ),
    "emulate": Case(
        "emulate -o OUT --n-simulations 64 --n-mergers 256 --steps 100",
        lambda out, w: vamana.emulate(out, n_simulations=64, n_mergers=256, steps=100, **w),
    ),
    "read-emulator": Case(None, lambda *_: vamana.read_emulator("emulate"), ("emulate",)),
    "paper": Case(f"run '{EXAMPLES}/o1o2-paper.toml' -o OUT --no-report", target=180),
    "thousand-injections": _inject("thousand-campaign", (1000,)),
    "thousand": _run("thousand", ("simulate", "thousand-injections"), sizes=(1000,), target=3600),
}


def write_inputs(folder: Path, n_events: int) -> None:
    """The simulation file and the studies of one size of catalogue."""
    seed = {"seed": SEED + n_events}

    def study(selection: dict, model: dict, sampler: dict) -> dict:
        catalog = {"events": "simulate/events", "min_secondary_mass": 0}
        tables = {"catalog": catalog, "selection": selection, "sampler": sampler}
        return seed | tables | {"models": {"model": model}}

    def campaign(found: int) -> dict:
        settings = DEFAULT_CAMPAIGN | {"observed_snr": True, "found": found}  # as simulated
        return study({"campaign": settings}, {}, {})

    injections = {"injections": "inject"}
    files = {
        "population": seed | {"n_events": n_events, "n_samples": 2000, "population": POPULATION},
        "campaign": campaign(max(20_000, 500 * n_events)),
        **{f"n{n}": study(injections, {"n_components": n}, BUDGET) for n in (3, 5, 20)},
        "pbh": study(injections, {"kind": "pbh", "chi_eff": False}, BUDGET),
        "thousand-campaign": campaign(THOUSAND_FOUND),
        "thousand": study({"injections": "thousand-injections"}, {"n_components": 12}, THOUSAND),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in files.items():
        (folder / f"{name}.toml").write_text(tomli_w.dumps(table))
    if (curves := EXAMPLES / "data" / "pbh-bounds").exists():
        (folder / "curves").mkdir(exist_ok=True)
        for curve in curves.glob("*.txt"):
            shutil.copyfile(curve, folder / "curves" / curve.name)


@contextmanager
def local_mirror() -> Iterator[None]:
    """Serve the paper's files on loopback, so that `fetch` is timed without a network."""
    sys.path.append(str(ROOT))
    from tests.workflow.fetch.server import Server
    from vamana_workflow.fetch.pinned import paper_files
    from vamana_workflow.fetch.transfer import Services

    with Server() as server:
        for name, remote in paper_files(Services(server.url)).items():
            if (path := EXAMPLES / "data" / "o1o2" / name).exists():
                server.files[remote.url.removeprefix(server.url)] = path.read_bytes()
        os.environ.update(VAMANA_MIRROR=server.url, no_proxy="127.0.0.1")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()
