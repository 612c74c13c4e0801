import os

import pytest

from tests.workflow.small_study import write_inputs, write_study
from vamana_workflow import run_study


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a shell script of this name first on the PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def write(name, script):
        (folder / name).write_text(f"#!/bin/bash\ncd {tmp_path}\n{script}\n")
        (folder / name).chmod(0o755)

    return write


@pytest.fixture(scope="session")
def local_run(tmp_path_factory):
    """A study file, and its store from an undisturbed run in this process."""
    sampler = {"evidence": False, "target_ess": 3000}  # several segments, to die between
    study = write_study(write_inputs(tmp_path_factory.mktemp("local")), sampler=sampler)
    run_study(study, study.with_name("store"), serial=True)
    return study, study.with_name("store")
