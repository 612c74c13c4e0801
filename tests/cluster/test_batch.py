"""The pool of jobs, against a queue of shell scripts in which no job ever starts."""

import signal
import time
from contextlib import contextmanager

import psutil
import pytest

from vamana_cluster import ClusterError, SetupError, batch, batch_pool
from vamana_workflow.profiles import load_profile


@pytest.fixture
def queue(tmp_path, install):
    """A function that gives the numbers of the queued jobs."""
    (tmp_path / "queue").mkdir()
    submit = 'echo >> count; n=$(wc -l < count); cp -p "$1" queue/$n; echo Checking /home1; echo '
    install("sbatch", submit + "Submitted batch job $n")
    install("qsub", submit + "$n.server")
    install("condor_submit", submit + "submitted to cluster $n")
    for name in ("scancel", "qdel", "condor_rm"):
        install(name, "rm queue/${1%.0}")
    for name in ("squeue", "qselect", "condor_q"):
        install(name, "ls queue")
    return lambda: sorted(int(job.name) for job in (tmp_path / "queue").iterdir())


@contextmanager
def pool_of(folder, system="slurm", more=""):
    text = (
        f'system = "{system}"\nhost = "127.0.0.1"\nlogs = "logs"\nmax_jobs = 3\ncores = 2\n{more}'
    )
    (folder / "profile.toml").write_text(text)
    with batch_pool(load_profile(folder / "profile.toml")) as pool:
        yield pool


def test_importing_leaves_ctrl_c_alone():
    assert signal.getsignal(signal.SIGINT) in (signal.default_int_handler, signal.SIG_IGN)


def test_jobs_follow_the_work_and_end_with_an_interrupt(tmp_path, queue, monkeypatch):
    with pytest.raises(KeyboardInterrupt), pool_of(tmp_path) as pool:
        assert pool.client.scheduler.address.startswith("tls://127.0.0.1:")
        sockets = psutil.Process().net_connections()
        assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        for tasks, jobs in [(1, [1]), (3, [1, 2]), (100, [1, 2, 3]), (1, [1, 2, 3])]:
            pool.tend(tasks)
            assert queue() == jobs
        monkeypatch.setattr(batch, "_LULL_SECONDS", 0)
        pool.tend(1)
        assert queue() == [1]
        raise KeyboardInterrupt
    assert not queue()


@pytest.mark.parametrize("system", ["slurm", "pbs", "htcondor"])
def test_jobs_that_never_connect_are_replaced_but_not_for_ever(
    tmp_path, queue, monkeypatch, system
):
    monkeypatch.setattr(batch, "_POLL_SECONDS", 0)
    with pool_of(tmp_path, system) as pool:
        pool.tend(4)
        for lost, left in [(1, [2, 3]), (3, [2, 4])]:
            (tmp_path / "queue" / str(lost)).unlink()
            pool.tend(4)
            assert queue() == left
        (tmp_path / "queue" / "4").unlink()
        with pytest.raises(ClusterError, match=f"keep ending.*{tmp_path}/logs"):
            pool.tend(4)
    assert not queue()


def test_a_queue_that_gives_no_worker_ends_at_the_deadline(tmp_path, queue):
    with pool_of(tmp_path, more="max_wait = 0.0001") as pool:
        pool.tend(1)
        time.sleep(0.01)
        with pytest.raises(ClusterError, match=r"no worker for 0\.0001 minutes.*max_wait"):
            pool.tend(1)


def test_only_a_first_refusal_is_fatal(tmp_path, queue, install):
    with pool_of(tmp_path) as pool:
        pool.tend(1)
        install("sbatch", "echo 'invalid partition' >&2; exit 1")
        pool.tend(6)
        assert queue() == [1]
    with pool_of(tmp_path) as pool, pytest.raises(SetupError, match="invalid partition"):
        pool.tend(1)


def test_each_run_has_its_own_key_which_only_its_owner_can_read(tmp_path, queue):
    keys = set()
    for job in ("1", "2"):
        with pool_of(tmp_path, more='setup = "env"\nenvironment = { A = "$(b) c" }') as pool:
            pool.tend(1)
            script = tmp_path / "queue" / job
            assert script.stat().st_mode & 0o077 == 0
            before, key = script.read_text().split("BEGIN PRIVATE KEY")
            assert "export A='$(b) c'\nenv\n" in before
            keys.add(key.split("END PRIVATE KEY")[0])
    assert len(keys) == 2


def test_htcondor_gets_its_group_and_its_keys_as_files(tmp_path, queue):
    more = 'account = "group.a"\ndirectives = ["Transfer_Input_Files = env.tar"]\nsetup = "a=$(b)"'
    with pool_of(tmp_path, "htcondor", more) as pool:
        pool.tend(1)
        submit = (tmp_path / "queue" / "1").read_text()
        (key,) = tmp_path.glob("logs/*/key.pem")
        assert key.stat().st_mode & 0o077 == 0
    assert "PRIVATE KEY" not in submit and "a=$(DOLLAR)(b)" in submit
    assert "accounting_group = group.a\n" in submit and f"{key}, env.tar\n" in submit
    assert not list((tmp_path / "logs").iterdir())
