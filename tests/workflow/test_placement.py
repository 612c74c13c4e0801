"""A scheduler that somebody else runs, here with its worker in this process."""

import operator
import os
import signal
import threading

import dask.config
import pytest

from tests.workflow.own_cluster import one_worker_cluster
from vamana_workflow import InputError, dask_executor, worker_versions
from vamana_workflow.executors import open_executor
from vamana_workflow.failures import RunError, Terminated
from vamana_workflow.jobs import Task, run_job


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(dask_executor, "_TENDING_SECONDS", 0.02)
    with one_worker_cluster() as cluster:
        yield cluster


def total(numbers):
    (result,) = yield [Task(sum, (numbers,), {str(numbers): numbers})]
    return result


def held(cluster):
    return [value for value in cluster.scheduler.task_metadata["vamana-inputs"].values() if value]


def test_inputs_stay_on_the_scheduler_only_while_they_are_needed(cluster, monkeypatch):
    with open_executor(scheduler=cluster.scheduler_address) as first:
        assert run_job(total([1, 2]), first) == 3
        with open_executor(scheduler=cluster.scheduler_address) as second:
            assert run_job(total([1, 2]), second) == 3
        assert not held(cluster)
        assert run_job(total([1, 2]), first) == 3  # which must send its input again
        monkeypatch.setattr(dask_executor, "_UNUSED_INPUT_SECONDS", 0)
        monkeypatch.setattr(dask_executor, "_TENDING_SECONDS", 1e-3)
        assert run_job(total([3, 4]), first) == 7
        assert len(held(cluster)) == 1
    assert not held(cluster)


def test_a_tasks_error_is_its_own(cluster):
    with open_executor(scheduler=cluster.scheduler_address) as executor:
        executor.submit(Task(operator.truediv, (1, 0)), "ticket")
        ticket, outcome = executor.next_finished()
    assert ticket == "ticket" and isinstance(outcome.error, ZeroDivisionError)


def older_numpy_on_a_worker():
    return {"numpy": "2.0" if threading.current_thread() is threading.main_thread() else "1.0"}


def test_a_worker_with_other_versions_does_no_work(cluster, monkeypatch):
    ours = worker_versions.installed()
    with open_executor(scheduler=cluster.scheduler_address) as executor:
        monkeypatch.setattr(dask_executor, "installed", lambda: ours | {"numba": "0.1"})
        with pytest.raises(RunError, match=rf"has numba {ours['numba']} \(here 0.1\)"):
            run_job(total([1]), executor)

    monkeypatch.setattr(worker_versions, "installed", older_numpy_on_a_worker)
    with (
        pytest.raises(InputError, match=r"tcp://127.0.0.1:\d+ has numpy 1.0"),
        open_executor(scheduler=cluster.scheduler_address),
    ):
        pass


def test_no_worker_by_the_deadline(cluster):
    cluster.scale(0)
    cluster.sync(cluster._correct_state)
    with (
        open_executor(scheduler=cluster.scheduler_address, max_wait=0.001) as executor,
        pytest.raises(RunError, match=r"no worker for 0\.001 minutes"),
    ):
        run_job(total([1]), executor)


def test_a_lost_scheduler_ends_the_run(cluster):
    with open_executor(scheduler=cluster.scheduler_address) as executor:
        assert run_job(total([1]), executor) == 1
        cluster.close()
        with pytest.raises(RunError, match="scheduler was lost"):
            run_job(total([1]), executor)


@pytest.mark.slow
def test_a_task_that_kills_its_workers_fails_alone(monkeypatch):
    monkeypatch.setattr(dask_executor, "_ATTEMPTS", 2)
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        open_executor(workers=1) as executor,
    ):
        executor.submit(Task(os._exit, (1,)), None)
        assert "more memory" in str(executor.next_finished()[1].error)
        assert run_job(total([1, 2]), executor) == 3


def test_sigterm_unwinds_only_while_workers_are_held():
    with pytest.raises(Terminated, match="143"), open_executor(workers=1):
        signal.raise_signal(signal.SIGTERM)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"scheduler": "tcp://127.0.0.1:1", "cluster": "slurm"}, "only one"),
        ({"workers": 0}, "above 0"),
        ({"max_wait": float("nan")}, "above 0"),
        ({"serial": True, "dashboard": 8787}, "Leave out dashboard"),
        ({"cluster": "absent.toml"}, "no such file"),
        ({"scheduler": "nonsense://127.0.0.1:1"}, "No Dask scheduler answers"),
    ],
)
def test_a_bad_placement_is_bad_input(where, words):
    with pytest.raises(InputError, match=words), open_executor(**where):
        pass
