"""Everything after the fit, in a store that mixes kinds of model and whose class is gone."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from popsummary import PopulationResult

from tests.core.channels import SOURCE, TILTED_VALUES
from tests.workflow.results.stores import vamana
from tests.workflow.small_study import contents, write_inputs, write_study
from vamana_core.errors import InputError
from vamana_core.models import own_channel
from vamana_workflow.leaving_out import leave_one_out
from vamana_workflow.results import open_results
from vamana_workflow.running import run_study

pytestmark = pytest.mark.slow

MODELS = {
    "peak": {"kind": "power_law_peak"},
    "mine": {"kind": "mine:Counted", "priors": TILTED_VALUES | {"amount": [0.1, 100]}},
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The store, and the folder to which its study and its class were then moved."""
    folder = write_inputs(tmp_path_factory.mktemp("inputs"))
    (folder / "mine.py").write_text(SOURCE)
    sampler = {"evidence_error": 1.0, "max_updates": 2000}
    store = tmp_path_factory.mktemp("mixed") / "study.zarr"
    run_study(write_study(folder, models=MODELS, sampler=sampler), store, serial=True)
    return store, folder.rename(folder.with_name("moved"))


@pytest.fixture
def mixed(made, monkeypatch):
    """The class lies where Python would find it, and running any class fails the test."""
    monkeypatch.chdir(made[1])
    monkeypatch.syspath_prepend(made[1])
    monkeypatch.setattr(own_channel, "_instantiate", lambda own: pytest.fail(f"ran {own.name}"))
    return made[0]


def succeeds(*arguments):
    result = vamana(*arguments)
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


def test_the_commands_that_only_read_need_no_class(mixed):
    rows = json.loads(succeeds("table", mixed, "--format", "json"))
    assert [row["model"] for row in rows] == ["mixture", "peak", "mine"]
    assert re.search(r"^mine +- +- ", succeeds("table", mixed), re.MULTILINE)
    assert re.search(r"^peak +\w+ +ESS", succeeds("status", mixed), re.MULTILINE)
    for row in rows[1:]:
        fit = "--fit", row["model"]
        assert f": {row['rate_median']:#.3g} (5% " in succeeds("rate", mixed, *fit)
        assert f"Peaks of {row['model']}" in succeeds("peaks", mixed, *fit)
        assert "nan" not in succeeds("leave-one-out", mixed, "--no-refit", "--quiet", *fit)


def test_summaries_belong_to_their_parameters(mixed):
    results = open_results(mixed)
    fit = results.fit("peak")
    (parameters,) = fit.parameters()
    rates = fit.rate_evolution(grid=[0, 1])["rate"]
    np.testing.assert_allclose(rates[:, 1], parameters["rate"] * 2 ** parameters["kappa"], 1e-3)
    assert list(fit.numbers()) == [*parameters.attrs["parameters"], "rate"]
    assert list(results.fit("mine").numbers()) == ["amount", "rate"]
    growth = fit.numbers(label_free=True)["growth_index"]
    np.testing.assert_allclose(growth, parameters["kappa"], atol=2e-3)
    evidences = [results.row(each.name)["log_evidence"] for each in results.best_of_each()]
    assert evidences == sorted(results.table["log_evidence"].values, reverse=True)
    with pytest.raises(InputError, match="has no fit"):
        results.fit("N=1")


@pytest.mark.parametrize("fit", ["mine", "average"])
def test_a_report_sets_the_models_side_by_side(mixed, tmp_path, fit):
    succeeds("report", mixed, "--fit", fit, "--output", tmp_path)
    names = {path.stem for path in tmp_path.glob("figures/*.pdf")}
    assert {"corner", "mass-plane", "models", "evidence"} < names
    assert not re.search(r">[^<]*\bnan\b", (tmp_path / "index.html").read_text())


def test_a_named_model_is_exported_with_its_parameters(mixed, tmp_path):
    succeeds("export", mixed, "--fit", "peak", "--output", tmp_path)
    result = PopulationResult(str(tmp_path / "popsummary.h5"), verbose=False)
    rate, kappa = result.get_hyperparameter_samples(hyperparameters=["rate", "kappa"]).T
    (grid,), rates = result.get_rates_on_grids("redshift")
    np.testing.assert_allclose(rates, rate[:, None] * (1 + grid) ** kappa[:, None], rtol=1e-3)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "parameters.csv")["kappa"], kappa)
    with xr.open_datatree(tmp_path / "posterior.nc", engine="h5netcdf") as tree:
        median = float(tree["posterior/min_mass"].median())
    macros = (tmp_path / "numbers.tex").read_text()
    assert rf"\vamanaParameterMinMass}}{{\ensuremath{{{median:.1f}^" in macros
    assert "Components" not in macros


def test_an_average_of_kinds_keeps_their_parameters_apart(mixed, tmp_path, monkeypatch):
    results = open_results(mixed)
    for row in results.rows:
        row["log_evidence"] = 0.0
    monkeypatch.setattr("vamana_workflow.exporting.open_results", lambda _: results)
    succeeds("export", mixed, "--fit", "average", "--output", tmp_path)
    known = pd.read_csv(tmp_path / "parameters.csv").notna()
    assert known[["spin_mean_0", "spin_mean", "amount"]].sum(axis=1).eq(1).all()
    assert known[["spin_mean_0", "spin_mean", "amount", "rate"]].mean().tolist() == pytest.approx(
        [1 / 3, 1 / 3, 1 / 3, 1], abs=0.01
    )


def test_with_a_predicted_rate_an_event_counts_for_its_number_too(mixed):
    """Only the rate is free, so leaving out any event divides the posterior by it."""
    rates = np.sort(open_results(mixed).fit("mine").parameters()[0]["rate"])
    median = rates[np.searchsorted(np.cumsum(1 / rates), np.sum(1 / rates) / 2)]
    found = leave_one_out(mixed, fit="mine", refit_events=())["rate_median"]
    np.testing.assert_allclose(found, median, rtol=0.1)  # the largest weights are smoothed
    assert (found < 0.9 * np.median(rates)).all()


@pytest.mark.parametrize("command", [["significance"], ["leave-one-out", "--refit", "GW150910"]])
def test_a_refit_asks_for_the_study_and_runs_no_class_without_it(mixed, command):
    before = contents(mixed)
    result = vamana(command[0], mixed, *command[1:], "--fit", "mine", "--serial")
    assert result.exit_code == 2
    assert "--study" in result.stderr
    assert contents(mixed) == before


def test_refits_take_the_class_from_a_study_of_the_same_model(made, tmp_path):
    store, folder = (shutil.copytree(path, tmp_path / path.name) for path in made)
    options = "--fit", "mine", "--study", folder / "study.toml", "--serial", "--format", "json"
    rows = json.loads(vamana("leave-one-out", store, "--refit", "GW150910", *options).stdout)
    assert [row["refitted"] for row in rows] == [True, False, False]
    assert rows[0]["shift_rate"] < 0
    result = vamana("significance", store, "--catalogues", 1, *options)
    assert result.exit_code in (0, 3)
    assert (
        "need 0 fits"
        in vamana("significance", store, "--catalogues", 1, "--dry-run", *options).stdout
    )

    (folder / "mine.py").write_text(SOURCE.replace("0.12", "0.13"))
    result = vamana("significance", store, *options)
    assert result.exit_code == 2
    assert "is not the model of the stored fit" in result.stderr


def test_a_built_in_model_is_refitted_from_the_store_alone(mixed, tmp_path):
    store = shutil.copytree(mixed, tmp_path / "copy.zarr")
    found = leave_one_out(store, fit="peak", refit_events=["GW150912"], serial=True)
    assert found["refitted"].values.tolist() == [False, False, True]
