import shutil

import pytest

from tests.workflow.results.stores import LABEL, run_exact
from tests.workflow.small_study import write_inputs, write_study
from vamana_workflow.running import run_study


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Two fits with a selection and evidence. Their input files are gone."""
    inputs, path = tmp_path_factory.mktemp("inputs"), tmp_path_factory.mktemp("s") / "study.zarr"
    models = {"mixture": None, LABEL: {"n_components": [2, 3]}}
    run_study(write_study(write_inputs(inputs), models=models), path, serial=True)
    shutil.rmtree(inputs)
    return path


@pytest.fixture(scope="session")
def unconverged(tmp_path_factory):
    """Exact observations with awkward names, no selection, and far too small a budget."""
    return run_exact(tmp_path_factory.mktemp("exact"), max_updates=20, target_ess=400)


@pytest.fixture
def copy(store, tmp_path):
    return shutil.copytree(store, tmp_path / "copy.zarr")
