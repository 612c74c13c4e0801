import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import xarray as xr
from distributed import Client

from tests.workflow.own_cluster import one_worker_cluster
from tests.workflow.small_study import CAMPAIGN, contents, open_tree, write_inputs, write_study
from vamana_core.sampling import segments
from vamana_workflow import InputError, executors, inject, read_table, run_study
from vamana_workflow.graph import evidence, fitting
from vamana_workflow.inputs import events
from vamana_workflow.status import format_status, read_status
from vamana_workflow.store import WritableStore, datasets

SHORT = 0.001


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder with the small study, and its store from a serial run in short segments."""
    folder = write_inputs(tmp_path_factory.mktemp("finished"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "_SHORTEST_SECONDS", SHORT)
        run_study(write_study(folder), folder / "store", serial=True)
    return folder


@pytest.fixture
def folder(tmp_path):
    return write_inputs(tmp_path)


@pytest.fixture
def tasks(monkeypatch):
    """The names of the tasks run in this process. Segments shrink, so that there are many."""
    names, perform = [], executors.perform

    def noted(task):
        names.append(task.function.__name__)
        return perform(task)

    monkeypatch.setattr(executors, "perform", noted)
    monkeypatch.setattr(segments, "_SHORTEST_SECONDS", SHORT)
    return names


def run(folder, store="store", **changes):
    return run_study(write_study(folder, **changes), folder / store, serial=True)


def fit(folder, table, store="store", row=0):
    return open_tree(folder / store / table["group"].values[row])


def assert_same_store(folder, expected):
    found, wanted = contents(folder / "store"), contents(expected / "store")
    # The study's group names its own folder.
    assert {name for name in found | wanted if found.get(name) != wanted.get(name)} <= {
        "study/zarr.json"
    }


def test_plain_xarray_reads_the_whole_store(finished):
    tree, table = open_tree(finished / "store"), read_table(finished / "store")
    assert table["converged"].all()
    xr.testing.assert_equal(tree["comparison"].to_dataset(), table)
    group = tree[table["group"].item()]
    assert group["posterior"]["rate"].dims == ("chain", "draw")
    assert group["posterior"]["q_min"].dims == ("chain", "draw", "component")
    assert float(group["posterior"]["rate"].median()) == pytest.approx(table["rate_median"].item())
    replicates = group["evidence"]["log_evidence"]
    assert np.log(np.exp(replicates).mean()) == pytest.approx(table["log_evidence"].item())
    assert tree["injections"].sizes == {"injection": 3000}
    assert tree["events"]["n_samples"].values.tolist() == [200] * 3
    assert "found.hdf" in tree["study"].attrs["sources"]
    assert not tree["work"].children


@pytest.mark.slow
def test_one_worker_of_the_callers_gives_the_same_store(finished, folder, tasks):
    with one_worker_cluster() as cluster, Client(cluster, set_as_default=False) as client:
        run_study(write_study(folder), folder / "store", client=client)
        assert client.submit(abs, -1).result() == 1  # it is left open
    assert_same_store(folder, finished)


@pytest.mark.slow
def test_killed_and_resumed_on_two_workers_gives_the_same_store(folder, tmp_path_factory):
    run(finished := write_inputs(tmp_path_factory.mktemp("usual segments")))
    command = [sys.executable, "-m", "vamana_workflow", "run", "--no-report", write_study(folder)]
    command += ["--output", folder / "store"]
    with subprocess.Popen([*command, "--serial", "--quiet"]) as process:
        while process.poll() is None and not list(folder.glob("store/work/*/stream-0-1")):
            time.sleep(0.02)
        with pytest.raises(InputError, match="another run"):
            run(folder)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    open_tree(folder / "store")
    resumed = subprocess.run([*command, "--workers", "2"], capture_output=True, text=True)
    assert resumed.returncode == 0, resumed.stderr
    assert resumed.stdout.startswith("model")
    assert "Traceback" not in resumed.stderr
    assert_same_store(folder, finished)


@pytest.mark.slow
def test_the_run_that_compiles_the_kernels_equals_later_ones(folder):
    study = write_study(folder, sampler={"evidence": False})
    command = [
        sys.executable,
        "-m",
        "vamana_workflow",
        "run",
        "--no-report",
        study,
        "--serial",
        "--output",
    ]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    for store in ("first", "second"):
        subprocess.run([*command, folder / store], env=environment, check=True)
    assert contents(folder / "first") == contents(folder / "second")


def test_the_same_study_again_computes_and_writes_nothing(finished, tasks, monkeypatch):
    monkeypatch.setattr(datasets, "load_dataset", None)  # nor are the stored arrays read
    before = {path: path.stat().st_mtime_ns for path in finished.glob("store/**/zarr.json")}
    run(finished)
    assert not tasks
    assert {path: path.stat().st_mtime_ns for path in before} == before


def test_a_fit_that_lacks_a_chunk_is_not_read(finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "copy")
    next(folder.glob("store/fits/*/posterior/rate/c/0/0")).unlink()
    with pytest.raises(InputError, match="no finished fit"):
        read_table(folder / "store")


def test_interruptions_and_damaged_segments_change_nothing(folder, tasks, monkeypatch):
    expected = fit(folder, run(folder, "whole"), "whole")
    whole, save = tasks.count("advance_chain") + tasks.count("advance_stream"), []
    save_record = WritableStore.save_record

    def interrupted(store, name, record):
        save_record(store, name, record)
        if name.endswith(("status", "names", "survey")):
            return
        save.append(name)
        if len(save) in (3, 8, 11):
            raise KeyboardInterrupt

    monkeypatch.setattr(WritableStore, "save_record", interrupted)
    tasks.clear()
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            run(folder)
    chunk = next(folder.glob("store/work/*/chain-0/c/0"))
    chunk.write_bytes(chunk.read_bytes()[:-1])
    xr.testing.assert_identical(fit(folder, run(folder)), expected)
    repeated = tasks.count("advance_chain") + tasks.count("advance_stream") - whole
    assert 0 < repeated < whole / 2


def test_higher_targets_extend_to_what_a_fresh_run_gives(folder, tasks):
    low = run(folder, sampler={"evidence": False})
    assert low["converged"].all() and low["log_evidence"].isnull().all()
    middle = run(folder)
    higher = {
        "target_ess": int(1.2 * low["ess"].item()),
        "evidence_error": 0.9 * middle["log_evidence_error"].item(),
    }
    extended = run(folder, sampler=higher)
    in_steps = tasks.count("advance_chain"), tasks.count("advance_stream")
    tasks.clear()
    fresh = run(folder, "fresh", sampler=higher)
    assert in_steps == (tasks.count("advance_chain"), tasks.count("advance_stream"))
    xr.testing.assert_identical(fit(folder, extended), fit(folder, fresh, "fresh"))


def test_a_spent_budget_can_be_raised_and_chains_added(folder, tasks):
    sampler = {"evidence": False, "max_updates": 150, "target_ess": 1000}
    assert not run(folder, sampler=sampler)["converged"].any()
    sampler |= {"max_updates": 10**6, "target_ess": 200}
    two = fit(folder, run(folder, sampler=sampler))
    three = fit(folder, table := run(folder, sampler=sampler | {"chains": 3}))
    assert table["converged"].all()
    assert three["posterior"].sizes["chain"] == 3
    old, new = (
        tree["posterior"]["rate"].assign_coords(draw=tree["sample_stats"]["update"].values[0])
        for tree in (two, three)
    )
    old, new = xr.align(old, new)
    assert old.size and old.equals(new)


def test_scattered_replicates_start_again_under_the_next_plan(folder, tasks, monkeypatch):
    def hasty_plan(target, survey, seed):
        return plan_evidence(target, survey, seed) | {"length": 4}

    plan_evidence = evidence.plan_evidence
    monkeypatch.setattr(evidence, "plan_evidence", hasty_plan)
    table = run(folder)
    assert table["converged"].all()
    assert '"stage": 0' not in fit(folder, table)["checkpoint"]["states"].attrs["layout"]


def test_an_edited_study_adds_fits_and_keeps_the_old(folder, tasks):
    chains_only = {"evidence": False}
    twin = {"n_components": 2}
    sweep = run(
        folder, sampler=chains_only, models={"mixture": {"n_components": [1, 2]}, "b": twin}
    )
    assert sweep["model"].values.tolist() == ["mixture", "mixture", "b"]
    assert sweep["group"][1] == sweep["group"][2]
    assert tasks.count("summarise_fit") == 2
    alone = run(folder, "alone", sampler=chains_only)
    xr.testing.assert_identical(fit(folder, alone, "alone"), fit(folder, sweep, row=1))

    fewer = run(folder, sampler=chains_only, catalog={"exclude": ["GW150911"]})
    everything = read_table(folder / "store", all_fits=True)
    assert fewer.sizes == {"fit": 1}
    assert everything["current"].values.tolist() == [True, False, False]
    assert len(set(everything["dataset"].values)) == 2


def test_a_campaign_grows_by_blocks_and_run_reuses_it(folder, tasks):
    def selection(**changes):
        return {"injections": None, "campaign": CAMPAIGN | changes}

    first = inject(write_study(folder, selection=selection()), folder / "store", serial=True)
    size = first.sizes["injection"]
    run(folder, selection=selection(), sampler={"evidence": False})
    assert tasks.count("_draw") == tasks.count("_tabulate") == 1

    before = contents(folder / "store")
    more = selection(found=int(1.5 * size))
    with pytest.raises(InputError, match="r_eff"):
        run(folder, selection=more, models={"mixture": {"r_eff": 0.99}})
    assert contents(folder / "store") == before

    tasks.clear()
    grown = inject(write_study(folder, selection=more), folder / "store", serial=True)
    assert tasks == ["_draw"]
    np.testing.assert_array_equal(grown["weight"][:size], first["weight"] / 2)
    with pytest.raises(InputError, match="--all"):
        read_table(folder / "store")

    elsewhere = run(folder, "other", selection={"injections": "store"}, sampler={"evidence": False})
    assert elsewhere["converged"].all()
    xr.testing.assert_equal(open_tree(folder / "other" / "injections").to_dataset(), grown)


def test_other_last_bits_of_the_same_data_resume_the_same_fits(
    finished, folder, tasks, monkeypatch
):
    """As on another CPU type."""
    shutil.copytree(finished / "store", folder / "store")
    weigh = events.weigh_samples
    monkeypatch.setattr(
        events, "weigh_samples", lambda *a, **k: weigh(*a, **k).reweighted(1 + 1e-14)
    )
    run(folder)
    assert not tasks
    assert_same_store(folder, finished)


def test_a_lower_target_keeps_the_segments_of_a_higher_one(finished, folder, tasks, monkeypatch):
    store = shutil.copytree(finished / "store", folder / "store")

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting, "summarise_fit", interrupt)
        run(folder, sampler={"chains": 3})
    segments_left = sorted(store.glob("work/*/chain-*"))
    run(folder)
    assert sorted(store.glob("work/*/chain-*")) == segments_left != []


def test_status_tells_of_damage_outside_the_fits(finished, folder):
    store = shutil.copytree(finished / "store", folder / "store")
    (store / "injections" / "weight" / "c" / "0").unlink()
    assert format_status(read_status(store)).startswith("Damaged: injections.")
