"""A real SLURM of one node, on loopback."""

import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.cluster.hosts import VAMANA, require, wait_for
from tests.workflow.small_study import contents
from vamana_workflow.store.log import read_log

pytestmark = pytest.mark.slow

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
KillWait=5
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=closed Nodes=ALL State=DOWN
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def jobs(states="PENDING,RUNNING"):
    return output_of("squeue", "--noheader", "--format=%i", f"--states={states}")


@pytest.fixture(scope="module", autouse=True)
def slurm():
    require("munged", "slurmctld", "slurmd", "sbatch")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)

        def start(*command):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            stack.callback(stack.enter_context(subprocess.Popen(command, **quiet)).terminate)

        host, ports = socket.gethostname().split(".")[0], (free_port(), free_port())
        file = folder / "slurm.conf"
        file.write_text(CONFIGURATION.format(host=host, ports=ports, folder=folder))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", str(file))
        subprocess.run(["mungekey", "--create", f"--keyfile={folder}/key"], check=True)
        files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_for(lambda: "idle" in output_of("sinfo", "--noheader", "--format=%T"))
        yield
        subprocess.run(["scancel", "--user=root"])
        wait_for(lambda: not jobs("RUNNING,COMPLETING"))


@pytest.fixture
def submit(local_run, tmp_path):
    """Start `vamana run` on the cluster, with more lines for its profile."""
    with ExitStack() as stack:

        def start(more):
            text = f'system = "slurm"\nhost = "127.0.0.1"\nlogs = "logs"\n{more}'
            (tmp_path / "slurm.toml").write_text(text)
            command = [
                *VAMANA,
                "run",
                "--no-report",
                local_run[0],
                "-o",
                "store",
                "--cluster",
                "slurm.toml",
            ]
            command = ["env", "--default-signal=INT", *command]  # a background job ignores it
            process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
            stack.callback(stack.enter_context(process).kill)
            return process

        yield start


def test_a_study_survives_scancel_and_equals_the_local_result(submit, local_run, tmp_path):
    process = submit('max_jobs = 1\ncores = 2\nwalltime = "00:20:00"')
    wait_for(lambda: process.poll() is not None or list(tmp_path.glob("store/work/*/chain-0")))
    (cancelled,) = jobs()
    subprocess.run(["scancel", cancelled], check=True)
    errors = process.communicate(timeout=600)[1]
    assert process.returncode == 0, errors
    assert f"jobs [{cancelled}] lost their workers" in "".join(read_log(tmp_path / "store"))
    assert contents(tmp_path / "store") == contents(local_run[1])
    assert not jobs()


@pytest.mark.parametrize(
    ("number", "queue", "state"),
    [(signal.SIGINT, "closed", "PENDING"), (signal.SIGTERM, "main", "RUNNING")],
)
def test_a_signal_releases_the_jobs(submit, number, queue, state):
    process = submit(f'queue = "{queue}"\nmax_jobs = 1')
    wait_for(lambda: jobs(state))
    process.send_signal(number)
    errors = process.communicate(timeout=120)[1]
    assert process.returncode == 128 + number, errors
    assert "The same command resumes" in errors and "Traceback" not in errors
    assert not jobs()


@pytest.mark.parametrize(
    ("more", "status", "words"),
    [
        ('queue = "closed"\nmax_wait = 0.02', 1, "no worker for 0.02 minutes"),
        ('queue = "absent"', 2, "invalid partition"),
    ],
)
def test_a_queue_that_gives_nothing_ends_in_a_message(submit, tmp_path, more, status, words):
    process = submit(more)
    errors = process.communicate(timeout=120)[1]
    assert process.returncode == status, errors
    assert words in errors and "Traceback" not in errors
    assert (tmp_path / "store").exists() == (status == 1)
    assert not jobs()
