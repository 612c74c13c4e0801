"""One batch job of workers, written, submitted and cancelled by dask-jobqueue."""

import getpass
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from distributed import Security

from vamana_cluster.profile import Profile, System

with patch("signal.signal"):  # importing dask-jobqueue would make Ctrl-C exit with status 0
    from dask_jobqueue.core import Job
    from dask_jobqueue.htcondor import HTCondorJob
    from dask_jobqueue.pbs import PBSJob
    from dask_jobqueue.slurm import SLURMJob

__all__ = ["JOB_CLASSES", "Job", "job_maker", "listing_command"]

_WORKER_ENVIRONMENT = {
    "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True",
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__NANNY__PRE_SPAWN_ENVIRON__MALLOC_TRIM_THRESHOLD_": "None",
}
_WORKER_ARGUMENTS = [
    *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    *("--memory-limit", "0"),  # there are no results to spill, so a paused worker would stay so
]


class _PrivateScript(Job):
    @contextmanager
    def job_file(self) -> Iterator[str]:
        """The script may hold the run's key, and dask-jobqueue's own file is readable by all."""
        with tempfile.NamedTemporaryFile("w", suffix=".sh") as file:
            file.write(self.job_script())
            file.flush()
            yield file.name


class _Slurm(_PrivateScript, SLURMJob):
    job_id_regexp = r"Submitted batch job (?P<job_id>\d+)"  # a site may print other numbers first


class _Pbs(_PrivateScript, PBSJob):
    job_id_regexp = r"(?m)^(?P<job_id>\d+)(\.\S+)?\s*$"


class _HTCondor(_PrivateScript, HTCondorJob):
    executable = "/bin/bash"  # as on the other systems, so that `source` works in the setup


JOB_CLASSES: dict[System, Any] = {"slurm": _Slurm, "pbs": _Pbs, "htcondor": _HTCondor}


def listing_command(system: System) -> list[str]:
    """A command that prints a line for each of this user's jobs, starting with its number."""
    return {
        "slurm": ["squeue", "--noheader", "--all", "--format=%i", f"--user={getpass.getuser()}"],
        "pbs": ["qselect", "-u", getpass.getuser()],
        "htcondor": ["condor_q", "-autoformat", "ClusterId"],
    }[system]


def _exports(environment: dict[str, str]) -> list[str]:
    return [f"export {name}={shlex.quote(value)}" for name, value in environment.items()]


def _with_keys_in_script(profile: Profile, setup: list[str], keys: Security) -> dict[str, Any]:
    """SLURM and PBS copy a script to its node, and show it only to its owner."""
    tls = keys.get_tls_config_for_role("worker")
    names = {"CA_FILE": "ca_file", "WORKER__CERT": "cert", "WORKER__KEY": "key"}
    secrets = _exports({f"DASK_DISTRIBUTED__COMM__TLS__{name}": tls[names[name]] for name in names})
    return {
        "queue": profile.queue,
        "account": profile.account,
        "walltime": profile.walltime,
        "job_extra_directives": list(profile.directives),
        # Last, and untraced, so that no line of the setup can print them into a log.
        "job_script_prologue": [*setup, "set +xv", *secrets],
        "worker_extra_args": _WORKER_ARGUMENTS,
    }


def _with_keys_transferred(
    profile: Profile, setup: list[str], keys: Security, folder: Path
) -> dict[str, Any]:
    """HTCondor shows a job's arguments and environment to every user, so the keys go as files."""
    tls = keys.get_tls_config_for_role("worker")
    files = {"ca-file": tls["ca_file"], "cert": tls["cert"], "key": tls["key"]}
    arguments = list(_WORKER_ARGUMENTS)
    for name, text in files.items():
        (folder / f"{name}.pem").touch(0o600)
        (folder / f"{name}.pem").write_text(text)
        arguments += [f"--tls-{name}", f'"$_CONDOR_SCRATCH_DIR/{name}.pem"']
    pairs = (line.split("=", 1) for line in profile.directives)
    own = {key.strip().lower(): value.strip() for key, value in pairs}
    inputs = [str(folder / f"{name}.pem") for name in files]
    inputs += filter(None, [own.pop("transfer_input_files", "")])
    directives = {
        "should_transfer_files": "YES",
        "when_to_transfer_output": "ON_EXIT",
        "transfer_executable": "False",
        "transfer_input_files": ", ".join(inputs),
        "transfer_output_files": '""',
    }
    if profile.account:
        directives["accounting_group"] = profile.account
    return {
        "disk": profile.disk,
        "job_extra_directives": directives | own,
        # The lines are joined into one, in a file where $ starts a macro.
        "job_script_prologue": [
            f"eval {shlex.quote(line)}".replace("$", "$(DOLLAR)") for line in setup
        ],
        "worker_extra_args": arguments,
    }


@contextmanager
def job_maker(profile: Profile, address: str, keys: Security) -> Iterator[Callable[[str], Job]]:
    """A function from a name to an unsubmitted job. Any key files end with the block."""
    setup = [*_exports(_WORKER_ENVIRONMENT | dict(profile.environment)), *profile.setup]
    with ExitStack() as stack:
        if profile.system == "htcondor":
            folder = stack.enter_context(tempfile.TemporaryDirectory("", "keys-", profile.logs))
            options = _with_keys_transferred(profile, setup, keys, Path(folder))
        else:
            options = _with_keys_in_script(profile, setup, keys)
        yield lambda name: JOB_CLASSES[profile.system](
            address,
            name=name,
            job_name="vamana",
            cores=profile.cores,
            processes=profile.cores,
            memory=profile.memory,
            protocol="tls",
            interface=profile.interface,
            python=shlex.quote(profile.python or sys.executable),
            log_directory=str(profile.logs),
            death_timeout=60,  # a job that starts after its run has ended leaves again
            **options,
        )
