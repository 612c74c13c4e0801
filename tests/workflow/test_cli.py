import csv
import io
import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.workflow.small_study import CAMPAIGN, contents, write_inputs, write_study
from vamana_core.points import Points
from vamana_workflow.cli import app
from vamana_workflow.graph import campaign
from vamana_workflow.store import open_for_writing

BAD_STUDIES = {
    "misspelt key": ({"sampler": {"chain": 4}}, ["study.toml", "Did you mean 'chains'"]),
    "missing file": ({"selection": {"injections": "lost.hdf"}}, ["lost.hdf", "no such file"]),
    "undeclared prior": ({"catalog": {"prior": None}}, ["GW150910.hdf5", "sampling prior"]),
    "wrong kind of file": ({"selection": {"injections": "events/GW150910.hdf5"}}, ["GW150910"]),
    "unreachable r_eff": (
        {"models": {"mixture": {"r_eff": [0.0, 0.99]}}},
        ["study.toml", "models.mixture", "Lower r_eff"],
    ),
    "empty range": (
        {"models": {"mixture": {"priors": {"q_min": [0.5, 0.2]}}}},
        ["study.toml", "models.mixture", "q_min"],
    ),
}


@pytest.fixture
def folder(tmp_path):
    return write_inputs(tmp_path)


def vamana(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def assert_refused(result, *words):
    assert result.exit_code == 2
    assert not result.stdout
    for word in words:
        assert word in result.stderr


@pytest.mark.parametrize(("changes", "words"), BAD_STUDIES.values(), ids=BAD_STUDIES)
def test_bad_input_exits_with_2_and_leaves_no_trace(folder, changes, words):
    study = write_study(folder, **changes)
    with open_for_writing(folder / "old") as store:
        store.save_record("work/kept", {"a": 1})
    (folder / "empty").mkdir()
    before = contents(folder)
    for output in ("old", "empty", "new/store"):
        assert_refused(vamana("run", study, "--output", folder / output, "--serial"), *words)
    assert_refused(vamana("check", study), *words)
    assert contents(folder) == before


def test_an_unreachable_variance_limit_is_bad_input(folder):
    study = write_study(folder, sampler={"max_variance": 1e-6})
    result = vamana("run", study, "--output", folder / "store", "--serial")
    assert_refused(result, "study.toml", "models.mixture", "max_variance")
    assert not (folder / "store").exists()


def test_a_campaign_that_finds_nothing_ends(folder, monkeypatch):
    monkeypatch.setattr(campaign, "_tabulate", lambda _: {})
    monkeypatch.setattr(campaign, "SnrTable", dict)
    monkeypatch.setattr(campaign, "draw_block", lambda *_: Points(*[[]] * 6))
    study = write_study(folder, selection={"injections": None, "campaign": CAMPAIGN})
    result = vamana("inject", study, "--output", folder / "store", "--serial")
    assert_refused(result, "study.toml", "found 0 injections")
    assert not (folder / "store").exists()


def test_misused_commands(folder):
    study = write_study(folder)
    before = contents(folder)
    assert_refused(vamana("run", study, "-o", folder / "events", "--serial"), "not a store")
    assert_refused(vamana("run", study, "-o", study, "--serial"), "not a store")
    assert_refused(vamana("run", study, "-o", study / "store", "--serial"), "cannot be written")
    assert_refused(vamana("run", study, "-o", folder / "a", "--serial", "--workers", 2), "only one")
    assert_refused(vamana("run", folder / "no.toml", "-o", folder / "a"), "no.toml")
    assert_refused(vamana("inject", study, "-o", folder / "a"), "[selection.campaign]")
    assert_refused(vamana("table", folder / "a"), "does not exist")
    assert_refused(vamana("table", folder), "not a store")
    assert contents(folder) == before


@pytest.mark.slow
def test_a_spent_budget_exits_with_3_and_is_marked(folder):
    study = write_study(folder, sampler={"max_updates": 10, "evidence": False})
    result = vamana("run", study, "--output", folder / "store", "--serial")
    assert result.exit_code == 3
    assert "NOT CONVERGED" in result.stderr
    assert "max_updates" in result.stdout
    assert "not converged" in (folder / "store-report" / "index.html").read_text()
    assert vamana("table", folder / "store").stdout == result.stdout
    (row,) = json.loads(vamana("table", folder / "store", "--format", "json").stdout)
    assert (row["model"], row["converged"], row["log_evidence"]) == ("mixture", False, None)


def test_check_shows_what_was_understood(folder):
    study = write_study(folder, models={"mixture": {"n_components": [2, 3], "r_eff": [0, 0.1]}})
    text = vamana("check", study).stdout
    assert "3 events" in text and "3,000 found injections" in text and "Fits to run: 4" in text
    assert max(map(len, text.splitlines())) <= 80
    rows = list(csv.DictReader(io.StringIO(vamana("check", study, "--format", "csv").stdout)))
    assert [row["event"] for row in rows] == ["GW150910", "GW150911", "GW150912"]
    assert (rows[0]["n_samples"], rows[0]["prior_distance"]) == ("200", "euclidean")
    # Detector-frame masses of 14 and 11.2 at 500 Mpc, where z = 0.105; they scatter by 10%.
    assert float(rows[0]["chirp_mass_source"]) == pytest.approx(10.89 / 1.105, rel=0.03)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "vamana_workflow", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rsplit("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "inject" in result.stdout
    assert not imported & {"numpy", "pydantic", "dask", "xarray"}


def test_progress_shows_before_any_event_is_read(folder):
    (folder / "events" / "GW150910.hdf5").write_bytes(b"")
    result = vamana("run", write_study(folder), "--output", folder / "store", "--serial")
    assert_refused(result, "GW150910.hdf5")
    assert result.stderr.splitlines()[0].endswith("inputs: reading the events")


@pytest.mark.parametrize("key", ["injections", "semi_analytic"])
def test_inject_names_the_key_that_a_campaign_would_replace(folder, key):
    study = write_study(folder, selection={"injections": None, key: "paper"})
    assert_refused(vamana("inject", study, "-o", folder / "store"), f"Replace selection.{key} ")
