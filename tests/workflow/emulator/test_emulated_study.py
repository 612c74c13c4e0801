"""An emulator in a study, and the refusals of `emulate`. None of this needs JAX."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.workflow.emulator.tables import random_emulator
from tests.workflow.small_study import open_tree, write_inputs, write_study
from vamana_core.emulator.primordial import primordial_space
from vamana_core.emulator.scores import Scores
from vamana_workflow import InputError, emulate, open_results, read_emulator, run_study
from vamana_workflow.configuration.models.emulator import Settings
from vamana_workflow.emulator import emulating
from vamana_workflow.emulator.stored import save_emulator
from vamana_workflow.identity import content_hash
from vamana_workflow.store import open_for_writing

SCORES = Scores(2, -1.0, 0.1, {"redshift": 0.02}, 0.01, None)


def stored(folder, emulator):
    with open_for_writing(folder / "trained") as store:
        save_emulator(store, emulator, SCORES, "identity")
    return folder / "trained"


def channel(path, **keys):
    settings = Settings(kind="emulator", emulator=path, **keys)
    return settings.channel(settings.priors, path.parent)


def test_weights_come_back_whole_as_plain_arrays(tmp_path):
    emulator = random_emulator()
    path = stored(tmp_path, emulator)
    found, scores = read_emulator(path)
    assert content_hash(found) == content_hash(emulator) and scores == SCORES
    assert set(open_tree(path)["emulator/weights"]) == set(emulator.weights)
    next((path / "emulator/weights/chi_eff_output").rglob("0/0/0")).unlink()
    with pytest.raises(InputError, match="damaged emulator"):
        read_emulator(path)


def test_a_study_uses_what_was_learnt_unless_told_not_to(tmp_path):
    path = stored(tmp_path, random_emulator())
    whole, less = channel(path), channel(path, chi_eff=False, rate="Marginalized")
    assert (whole.uses_chi_eff, whole.predicts_rate) == (True, True)
    assert (less.uses_chi_eff, less.predicts_rate) == (False, False)
    assert channel(path, priors={"mass_width": 0.5}).priors["mass_width"] == (0.5, 0.5)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"chi_eff": True}, "without chi_eff"),
        ({"rate": "predicted"}, "without rate"),
        ({"priors": {"mass_scale": [5, 50]}}, "within 5 to 40"),
        ({"priors": {"mass_scal": [5, 30]}}, "Did you mean 'mass_scale'"),
    ],
)
def test_nothing_beyond_the_training_can_be_asked(tmp_path, keys, words):
    space = replace(primordial_space(0.05), chi_eff_width=None)
    with pytest.raises(InputError, match=words):
        channel(stored(tmp_path, random_emulator(0, space, has_rate=False)), **keys)


def test_no_folder_is_read_because_a_store_names_it(tmp_path):
    settings = Settings(kind="emulator", emulator=stored(tmp_path, random_emulator()))
    with pytest.raises(InputError, match="--study"):
        settings.channel({}, None)


def test_training_without_the_extra_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "optax", None)
    with pytest.raises(InputError, match=r"optax.*\[emulator\]"):
        emulate(tmp_path / "trained")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n_simulations": 9}, "n_simulations is 9"),
        ({"n_mergers": 10**6}, "n_mergers is 1,000,000"),
        ({"chi_eff_width": np.nan}, "chi_eff_width is nan"),
        ({"max_redshift": 1.0}, "no meaning without a table"),
        ({"simulations": "lost.csv"}, "lost.csv: no such file"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(tmp_path, monkeypatch, options, words):
    monkeypatch.setattr(emulating, "find_spec", lambda name: name)
    with pytest.raises(InputError, match=words):
        emulate(tmp_path / "trained", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_fit_runs_without_jax(tmp_path):
    emulator = random_emulator(0, primordial_space(0.05))
    stored(write_inputs(tmp_path), emulator)
    fixed = {"mass_width": 0.5, "log10_fraction": -3, "cutoff_redshift": 20}
    model = {"kind": "emulator", "emulator": "trained", "priors": fixed}
    sampler = {"evidence": False, "max_variance": 100}
    study = write_study(tmp_path, models={"mixture": None, "emulated": model}, sampler=sampler)
    (tmp_path / "jax.py").write_text("raise ModuleNotFoundError('jax')")  # hides the real one
    script = "from vamana_workflow.cli import app; app()"
    command = ["run", study, "-o", tmp_path / "study.zarr", "--serial", "--no-report"]
    subprocess.run([sys.executable, "-c", script, *command], check=True, cwd=tmp_path)
    run_study(study, tmp_path / "study.zarr", serial=True)  # which must find the same fit
    results = open_results(tmp_path / "study.zarr")
    assert len(results.store.children("fits")) == 1
    (draws,) = results.fit().parameters()
    parameters = np.column_stack([draws[name] for name in emulator.space.ranges])
    assert draws["rate"].values == pytest.approx(emulator.rate(parameters))
