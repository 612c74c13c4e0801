"""Runs that fail, are damaged or grow, and how they look from outside."""

import errno
import json
import shlex
import shutil

import pytest
import xarray as xr
from typer.testing import CliRunner

from tests.workflow.small_study import contents, open_tree, write_inputs, write_study
from vamana_core.sampling import segments
from vamana_workflow import executors, read_table, run_study
from vamana_workflow.cli import app
from vamana_workflow.configuration import load_study
from vamana_workflow.executors import SerialExecutor
from vamana_workflow.failures import FitsFailed
from vamana_workflow.graph.fitting import run_fits, survey_fits
from vamana_workflow.graph.planning import plan_study
from vamana_workflow.inputs import read_inputs
from vamana_workflow.jobs import run_job
from vamana_workflow.progress import Progress
from vamana_workflow.status import read_status
from vamana_workflow.store import Store, tree

SWEEP = {"sampler": {"evidence": False}, "models": {"mixture": {"n_components": [1, 2]}}}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A study of two fits in short segments, beside its store from an undisturbed run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "_SHORTEST_SECONDS", 0.001)
        study = write_study(write_inputs(tmp_path_factory.mktemp("whole")), **SWEEP)
        run_study(study, study.with_name("store"), serial=True)
        yield study, study.with_name("store")


@pytest.fixture
def before_tasks(monkeypatch):
    """Have a function called with the name of each task of a fit, and the fit's N."""

    def install(hook):
        def hooked(task):
            if task.samples:
                hook(task.function.__name__, task.arguments[0].model.n_components)
            return perform(task)

        monkeypatch.setattr(executors, "perform", hooked)

    perform = executors.perform
    return install


def vamana(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_one_failing_fit_is_reported_and_replayed(whole, tmp_path, before_tasks):
    def fail(name, n_components):
        if n_components == 1 and name == failing:
            raise FloatingPointError("a NaN")

    before_tasks(fail)
    study, store, failing = whole[0], tmp_path / "my store", "survey_prior"
    with pytest.raises(FitsFailed, match="N=1 r_eff=0: FloatingPointError: a NaN") as failure:
        run_study(study, store, serial=True)
    assert failure.value.table["n_components"].values.tolist() == [2]

    failing = "judge_chains"
    result = vamana("run", "--no-report", study, "--output", store, "--serial")
    assert result.exit_code == 1 and isinstance(result.exception, FloatingPointError)
    assert "Unfinished fits left out: 1" in result.stdout
    assert vamana("table", store).stdout == result.stdout
    assert 'raise FloatingPointError("a NaN")' in (store / "work/log/run.log").read_text()
    status = vamana("status", store).stdout
    assert status.startswith("Stopped") and "N=1 r_eff=0  failed  FloatingPointError" in status

    replayed = set()
    before_tasks(lambda *task: replayed.add(task))
    assert vamana(*shlex.split(result.stderr.splitlines()[-1])[1:]).exit_code == 0
    assert {n for _, n in replayed} == {1} and ("survey_prior", 1) not in replayed
    assert contents(store) == contents(whole[1])
    assert vamana("status", store).stdout.startswith("Finished.\nFits: 2 done.")


def test_status_follows_a_run_that_a_full_disk_then_stops(
    whole, tmp_path, before_tasks, monkeypatch
):
    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def watch(name, _):
        seen.append(json.loads(vamana("status", tmp_path, "--format", "json").stdout))
        if name == "summarise_fit":
            patch.setattr(tree, "seal", no_space)

    seen = []
    before_tasks(watch)
    with monkeypatch.context() as patch:
        result = vamana("run", "--no-report", whole[0], "--output", tmp_path, "--serial")
    assert result.exit_code == 1
    assert "No space left" in result.stderr and "The same command resumes" in result.stderr
    assert all(status["running"] for status in seen) and not seen[0]["fits"]
    assert [fit["state"] for fit in seen[-1]["fits"]] == ["started", "waiting"]
    assert seen[-1]["fits"][0]["detail"].startswith("ESS")
    stopped = read_status(tmp_path)
    assert not stopped.running and "No space left" in stopped.latest[-1]

    before_tasks(lambda *_: None)
    run_study(whole[0], tmp_path, serial=True)
    assert contents(tmp_path) == contents(whole[1])


def flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda content: content[:-1], flip_a_bit])
def test_a_damaged_chunk_is_never_read_and_is_computed_again(whole, tmp_path, damage):
    store = shutil.copytree(whole[1], tmp_path / "store")
    group = read_table(store)["group"].values[0]
    arrays = [f"{group}/posterior/rate", "injections/weight", "events/redshift", "comparison/ess"]
    chunks = [next(p for p in (store / a / "c").rglob("*") if p.is_file()) for a in arrays]
    for file in [*chunks, store / "fits/zarr.json"]:
        file.write_bytes(damage(file.read_bytes()))

    assert Store(store).load_group(group) is None
    assert [fit.state for fit in read_status(store).fits] == ["damaged", "done"]
    with pytest.warns(UserWarning, match="1 of the study's 2 fits"):
        assert group not in read_table(store)["group"]
    with pytest.raises(RuntimeError, match="Zstd"):  # nor does plain xarray take it for data
        open_tree(store / group)
    run_study(whole[0], store, serial=True)
    assert contents(store) == contents(whole[1])


def test_a_study_that_grows_computes_only_what_is_new(whole, tmp_path, before_tasks):
    def tasks_for(**changes):
        done = []
        before_tasks(lambda *task: done.append(task))
        run_study(write_study(folder, **SWEEP | changes), folder / "store", serial=True)
        return done

    folder = shutil.copytree(whole[0].parent, tmp_path / "copy")
    assert {n for _, n in tasks_for(models={"mixture": {"n_components": [1, 2, 3]}})} == {3}
    smoother = tasks_for(models={"mixture": {"r_eff": [0, 0.01]}})
    assert [name for name, _ in smoother].count("summarise_fit") == 1

    group = read_table(folder / "store")["group"].values[0]
    chain = Store(folder / "store").load_record(group, "checkpoint/states")["chains"][0]
    more = tasks_for(models={}, sampler={"evidence": False, "chains": 3})
    names = [name for name, _ in more]
    assert names[: names.index("judge_chains")] == ["advance_chain"] * len(chain["budgets"])


def test_without_a_store_the_same_fits_come_back_in_memory(whole):
    study, executor = load_study(whole[0]), SerialExecutor()
    fit = run_job(plan_study(study, read_inputs(study), None, Progress()), executor).fits[0]
    surveys = run_job(survey_fits([fit], None, Progress()), executor)
    finished = run_job(run_fits(surveys, None, Progress()), executor)[fit]
    stored = open_tree(whole[1] / fit.group)
    xr.testing.assert_equal(finished.groups["posterior"], stored["posterior"].to_dataset())
    assert finished.row == json.loads(stored.attrs["row"])
