import json
import shutil

import numpy as np
import pytest
import tomli_w
import xarray as xr

from tests.workflow.results.stores import run_exact, vamana
from tests.workflow.small_study import contents, open_tree
from vamana_core.errors import InputError
from vamana_core.populations import Toy
from vamana_workflow import executors, leaving_out, significance
from vamana_workflow.comparison import read_table
from vamana_workflow.leaving_out import leave_one_out, stored_influence
from vamana_workflow.results import open_results
from vamana_workflow.running import run_study
from vamana_workflow.significance import peak_significance, significance_cost, stored_significance


@pytest.fixture
def quick(unconverged, tmp_path):
    return shutil.copytree(unconverged, tmp_path / "quick.zarr")


def outside_refits(store):
    return {name: value for name, value in contents(store).items() if not name.startswith("refits")}


def test_significance_states_its_cost_first_and_leaves_the_study_alone(quick):
    before = contents(quick)
    assert "need 3 fits" in vamana("significance", quick, "--catalogues", 2, "--dry-run").stdout
    assert contents(quick) == before
    result = vamana("significance", quick, "--catalogues", 2, "--serial", "--format", "json")
    assert result.exit_code == 3
    assert "CPU minutes" in result.stderr.splitlines()[0]
    (stored,) = stored_significance(open_results(quick))
    assert stored.sizes["peak"] > 0
    for row in json.loads(result.stdout):
        louder = int((stored["null_score"] >= row["score"]).sum())
        assert row["false_alarm_probability"] == (louder + 1) / 3
        assert row["marks"] == "not converged, 2 null fits not converged"
    assert outside_refits(quick) == before
    assert read_table(quick, all_fits=True).sizes["fit"] == 1


@pytest.mark.slow
def test_an_interrupted_significance_resumes_to_the_same_result(quick, tmp_path, monkeypatch):
    whole = peak_significance(shutil.copytree(quick, tmp_path / "whole"), catalogues=2, serial=True)
    perform, calls = executors.perform, []

    def failing(task):
        calls.append(task)
        if sum(each is significance._find_peaks for call in calls for each in call.arguments) == 2:
            raise KeyboardInterrupt
        return perform(task)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(executors, "perform", failing)
        peak_significance(quick, catalogues=2, serial=True)
    assert "of which 1 are done, need 2 fits" in significance_cost(quick, catalogues=2)
    xr.testing.assert_identical(peak_significance(quick, catalogues=2, serial=True), whole)
    monkeypatch.setattr(executors, "perform", None)  # nothing is left to compute
    fewer = peak_significance(quick, catalogues=1, serial=True)
    assert fewer["null_score"][0] == whole["null_score"][0]


def test_a_null_catalogue_that_cannot_be_fitted_is_left_out_with_a_warning(quick, monkeypatch):
    fit_reference, calls = significance.reference_record, []

    def refusing(dataset):
        calls.append(dataset)
        if len(calls) == 2:
            raise InputError("no range")
        return fit_reference(dataset)

    monkeypatch.setattr(significance, "reference_record", refusing)
    with pytest.warns(UserWarning, match="1 of 2 null catalogues"):
        assert peak_significance(quick, catalogues=2, serial=True).sizes["catalogue"] == 1


@pytest.mark.slow
def test_unreliable_events_are_refitted_once(copy, monkeypatch):
    before, said = contents(copy), []
    results = open_results(copy)
    sizes = stored_influence(results, results.row())["ess"]
    monkeypatch.setattr(leaving_out, "_MIN_ESS", float(sizes.median()))
    doubtful = ~stored_influence(results, results.row())["reliable"]
    assert doubtful.any()
    found = leave_one_out(copy, serial=True, announce=said.append)
    assert (found["refitted"] == doubtful).all()
    assert found["reliable"].all()
    assert f"{int(doubtful.sum())} fit" in said[0]
    assert outside_refits(copy) == before
    assert "refits" in open_tree(copy).children
    monkeypatch.setattr(executors, "perform", None)
    assert "refit" in vamana("leave-one-out", copy, "--serial").stdout
    xr.testing.assert_allclose(leave_one_out(copy, serial=True), found)


@pytest.mark.slow
def test_workers_give_the_same_false_alarm_probabilities(copy, tmp_path):
    other = shutil.copytree(copy, tmp_path / "other.zarr")
    serial = peak_significance(copy, catalogues=3, serial=True)
    xr.testing.assert_identical(peak_significance(other, catalogues=3, workers=2), serial)


@pytest.mark.slow
def test_a_real_peak_beats_every_null_catalogue(tmp_path):
    """These 75 events in a narrow peak score about 30, and a null catalogue seldom over 5.

    Toy Ib's peak would not do: with 600 events even its true curve scores only 4.6 ± 3.1.
    """
    toy = Toy((2.0, 6.0, 46.0), ((0.25, 20.0, 1.0),))
    store = run_exact(tmp_path, toy, 300, n_components=5, max_updates=400)
    found = peak_significance(store, catalogues=4, serial=True)
    peak = found.isel(peak=found["score"].argmax("peak"))
    assert 19 < peak["position_median"] < 21
    assert found["null_score"].max() < 15 < peak["score"]
    assert peak["false_alarm_probability"] == 1 / 5


@pytest.mark.slow
def test_leaving_out_gw151012_by_reweighting_agrees_with_a_refit(real_data, tmp_path):
    prior = {"masses": "detector_components", "distance": "euclidean", "max_spin": 1.0}
    study = {
        "catalog": {"events": str(real_data / "o1o2/events/*.hdf5"), "prior": prior},
        "selection": {"injections": str(real_data / "o1o2/o1o2_bbhpop_siminj.hdf")},
        "models": {"mixture": {"priors": "o1o2", "n_components": 5}},
        "sampler": {"evidence": False, "target_ess": 4000},
    }
    (tmp_path / "study.toml").write_text(tomli_w.dumps(study))
    store = tmp_path / "study.zarr"
    run_study(tmp_path / "study.toml", store, serial=True)
    weighted = leave_one_out(store, refit_events=[]).sel(event="GW151012")
    refitted = leave_one_out(store, refit_events=["GW151012"], serial=True).sel(event="GW151012")
    assert refitted["refitted"] and not weighted["refitted"]
    error = float(np.sqrt(1 / weighted["ess"] + 1 / refitted["ess"]))  # in standard deviations
    name, mass = "chirp_mass_source_density", weighted["chirp_mass_source"]
    spread = open_results(store).fit().distribution(mass.name, grid=mass)["density"].std("draw")
    largest = float(abs((weighted[name] - refitted[name]) / spread).max())
    assert largest < 4 * error < float(refitted["shift_chirp_mass_source"])
    assert weighted["shift_rate"] == pytest.approx(float(refitted["shift_rate"]), abs=4 * error)
