"""Small finished stores, and the command line."""

import numpy as np
import pandas as pd
import tomli_w
from typer.testing import CliRunner

from vamana_core.populations import TOYS
from vamana_workflow.cli import app
from vamana_workflow.running import run_study

LABEL = r"=1+1 <script>alert(1)</script> $\oops{$ 5% & \input{x}"
EVENTS = ["<img src=x onerror=alert(1)>", r"$\frac$", "=cmd()", "_under", "合併"]


def vamana(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run_exact(folder, toy=TOYS["toy_ia"], count=30, *, names=EVENTS, n_components=3, **sampler):
    """A store of exact observations with no selection."""
    points, _ = toy.draw(np.random.default_rng(0), count)
    table = pd.DataFrame(points.columns()).drop(columns=["weight", "redshift"])
    table["event"] = [*names, *(f"event{row}" for row in range(len(names), count))]
    table.to_csv(folder / "events.csv", index=False)
    study = {
        "catalog": {"observations": "events.csv"},
        "selection": {"injections": "none"},
        "models": {LABEL: {"n_components": n_components}},
        "sampler": {"chains": 2, "evidence": False, "target_ess": 100} | sampler,
    }
    (folder / "study.toml").write_text(tomli_w.dumps(study))
    run_study(folder / "study.toml", folder / "exact.zarr", serial=True)
    return folder / "exact.zarr"
