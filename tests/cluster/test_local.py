import os
import signal

import psutil
import pytest

from vamana_cluster import allotted_cpus, local, local_client


@pytest.mark.parametrize("name", ["SLURM_CPUS_PER_TASK", "NCPUS", "_CONDOR_MACHINE_AD"])
def test_a_batch_job_limits_the_default_workers(monkeypatch, tmp_path, name):
    (tmp_path / "slot").write_text("TotalCpus = 64\nCpus = 1\n")
    monkeypatch.setattr(local, "cpu_count", lambda: 64)
    monkeypatch.setenv(name, str(tmp_path / "slot") if "CONDOR" in name else "1")
    assert allotted_cpus() == 1


def test_a_private_cluster_that_outlives_its_worker():
    with local_client(1) as client:
        assert client.scheduler.address.startswith("tls://127.0.0.1:")
        worker = psutil.Process(client.submit(os.getpid, pure=False).result())
        sockets = [*worker.net_connections(), *psutil.Process().net_connections()]
        assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}

        worker.send_signal(signal.SIGINT)  # Ctrl-C is for the client to act on
        assert client.submit(os.getpid, pure=False).result() == worker.pid
        worker.kill()
        successor = psutil.Process(client.submit(os.getpid, pure=False).result(timeout=60))
        assert successor.pid != worker.pid
    assert not successor.is_running()
