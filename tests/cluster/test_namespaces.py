"""Workers on other hosts: network namespaces, which cannot see the study or its store."""

import os
import shutil
import signal
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.cluster.hosts import VAMANA, require
from tests.workflow.small_study import contents

pytestmark = pytest.mark.slow


def ip(line):
    return subprocess.run(["ip", *line.split()], check=True, capture_output=True).stdout


def remove(namespace):
    for pid in ip(f"netns pids {namespace}").split():
        os.kill(int(pid), signal.SIGKILL)
    ip(f"netns delete {namespace}")


@pytest.fixture
def hosts():
    """The prefix of three namespaces on a bridge, joined to nothing else. The client's is 0."""
    require("ip")
    prefix = f"vamana-{uuid.uuid4().hex[:8]}"
    with ExitStack() as stack:
        for host in range(3):
            ip(f"netns add {prefix}-{host}")
            stack.callback(remove, f"{prefix}-{host}")
            ip(f"-n {prefix}-{host} link set lo up")
        ip(f"-n {prefix}-0 link add net type bridge")
        for host in (1, 2):
            ip(f"-n {prefix}-0 link add to{host} type veth peer name net netns {prefix}-{host}")
            ip(f"-n {prefix}-0 link set to{host} master net up")
        for host in range(3):
            ip(f"-n {prefix}-{host} address add 10.0.0.{host + 1}/24 dev net")
            ip(f"-n {prefix}-{host} link set net up")
        yield prefix


@pytest.mark.parametrize(
    ("system", "submit", "cancel"),
    [("pbs", "qsub", "qdel"), ("htcondor", "condor_submit", "condor_rm")],
)
def test_workers_that_cannot_see_the_store_give_the_local_result(
    hosts, install, local_run, tmp_path, tmp_path_factory, system, submit, cancel
):
    nodes, stand_in = tmp_path_factory.mktemp("nodes"), Path(__file__).with_name("stand_in.py")
    install(submit, f'{sys.executable} {stand_in} {system} {hosts} {nodes} "$1"')
    install(cancel, "kill -- -$(cat job-${1%.0}); rm job-${1%.0}")
    shutil.copytree(local_run[0].parent, tmp_path / "study", ignore=shutil.ignore_patterns("store"))
    (tmp_path / "profile.toml").write_text(f'system = "{system}"\nmax_jobs = 2\ninterface = "net"')

    command = [
        *VAMANA,
        "run",
        "--no-report",
        "study/study.toml",
        "-o",
        "store",
        "--cluster",
        "profile.toml",
    ]
    command = ["ip", "netns", "exec", f"{hosts}-0", *command, "--max-wait", "3"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    logs = [log.read_text() for log in nodes.glob("*/log")]
    assert result.returncode == 0, (result.stderr, logs)
    assert any("Registered to:" in log and "tls://10.0.0.1:" in log for log in logs)
    assert {seen.read_text() for seen in nodes.glob("*/seen")} == {""}
    assert not list(tmp_path.glob("job-*"))
    found, wanted = contents(tmp_path / "store"), contents(local_run[1])
    # The study's group names its own folder.
    assert {name for name in found | wanted if found.get(name) != wanted.get(name)} == {
        "study/zarr.json"
    }
