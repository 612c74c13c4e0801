import csv
import os
import re
import shutil
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from popsummary import PopulationResult

from tests.workflow.results.stores import EVENTS, LABEL, vamana
from vamana_core.models.chirp_mass_mixture import Components
from vamana_workflow.exporting import export
from vamana_workflow.results import open_results


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    result = vamana("export", store, "--fit", "N=3", "--output", folder)
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout.splitlines() == sorted(map(str, folder.glob("[!.]*")))
    return folder


@pytest.fixture(scope="module")
def marked(unconverged, tmp_path_factory):
    return export(unconverged, tmp_path_factory.mktemp("marked"), prefix="toy")[0].parent


@pytest.fixture(scope="module")
def row(store):
    return open_results(store).row("N=3")


def macros(folder):
    text = (folder / "numbers.tex").read_text()
    return dict(re.findall(r"^\\newcommand\{\\([a-zA-Z]+)\}\{(.*)\}$", text, re.MULTILINE))


def test_popsummary_reads_curves_that_belong_to_its_samples(folder):
    result = PopulationResult(str(folder / "popsummary.h5"), verbose=False)
    assert list(result.get_metadata("model_names")) == [f"{LABEL} N=3 r_eff=0"]
    names = [f"{name}_{k}" for k in range(3) for name in Components.__annotations__]
    mixtures = Components.of(
        result.get_hyperparameter_samples(hyperparameters=names).reshape(-1, 3, 8)
    )
    rate = result.get_hyperparameter_samples(hyperparameters="rate")[:, 0]
    (grid,), rates = result.get_rates_on_grids("chirp_mass_source")
    node = np.searchsorted(grid, 25)
    expected = rate * mixtures.average(mixtures.chirp_mass_pdf(grid[node]))
    np.testing.assert_allclose(rates[:, node], expected, rtol=1e-4, atol=1e-20)
    np.testing.assert_allclose(result.get_rates_on_grids("redshift")[1][:, 0], rate)
    masses = result.get_reweighted_event_samples(events="GW150912", parameters="chirp_mass_source")
    lighter = result.get_reweighted_event_samples(events="GW150910", parameters="chirp_mass_source")
    assert np.median(masses) > 2 * np.median(lighter)
    assert result.tex_result("rate", verbose=False).startswith("$")


def test_arviz_reads_every_draw(folder, store, row):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of its next version, and of three events' Pareto k
        import arviz

        data = arviz.from_netcdf(folder / "posterior.nc")
        assert arviz.loo(data, pointwise=True).pareto_k.size == 3
    stored = xr.open_dataset(store / row["group"] / "posterior", engine="zarr", consolidated=False)
    np.testing.assert_array_equal(data.posterior["weight"], stored["weight"])
    assert float(arviz.rhat(data, var_names="rate")["rate"]) < 1.02


def test_xarray_reads_the_summaries(folder, store):
    with xr.open_datatree(folder / "summaries.nc", engine="h5netcdf") as tree:
        expected = open_results(store).fit("N=3").distribution("chi_eff")
        np.testing.assert_array_equal(tree["chi_eff/density_band"], expected["density_band"])
        assert tree["comparison/model"].values.tolist() == [LABEL, LABEL]


def test_csv_and_latex_give_the_tables_numbers(folder, row):
    evolution = pd.read_csv(folder / "redshift.csv").iloc[0]
    assert evolution["rate"] == pytest.approx(row["rate_median"], rel=0.15)
    assert evolution["rate_05"] < evolution["rate"] < evolution["rate_95"]
    median = float(re.search(r"[\d.]+", macros(folder)["vamanaRateMedian"])[0])
    assert median == pytest.approx(row["rate_median"], rel=0.02)


def test_names_stay_text_and_marks_go_everywhere(marked):
    for path in marked.glob("*.csv"):
        with path.open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        assert not any(cell.startswith("=") for row in rows for cell in row.values())
        if path.name != "comparison.csv":
            assert all(row["marks"] == "not converged" for row in rows)
    assert f"'{EVENTS[2]}" in pd.read_csv(marked / "events.csv")["event"].tolist()
    name = macros(marked)["toyFit"]
    assert name.endswith("(not converged)")
    assert set(re.findall(r"\\([a-z]+)", name)) == {"textless", "textgreater", "textbackslash"}
    assert not re.search(r"(?<!\\)[$%&]", name)
    result = PopulationResult(str(marked / "popsummary.h5"), verbose=False)
    assert result.get_metadata("vamana_marks") == "not converged"
    assert set(EVENTS) < set(result.get_metadata("events"))
    with xr.open_datatree(marked / "posterior.nc", engine="h5netcdf") as tree:
        assert tree["posterior"].attrs["marks"] == "not converged"


@pytest.mark.slow
def test_an_average_pads_fits_of_fewer_components(store, tmp_path):
    export(store, tmp_path, fit="average")
    weights = pd.read_csv(tmp_path / "parameters.csv").filter(like="weight_")
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert 0 < weights["weight_2"].isna().mean() < 1


@pytest.mark.slow
def test_latex_sets_every_macro(folder, marked, tmp_path):
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pdflatex is not installed")
    body = " ".join(rf"\{name}{{}}" for each in (folder, marked) for name in macros(each))
    preamble = "".join((each / "numbers.tex").read_text() for each in (folder, marked))
    table = (folder / "comparison.tex").read_text()
    (tmp_path / "paper.tex").write_text(
        f"\\documentclass{{article}}\n{preamble}\\begin{{document}}\n{body}\n\n{table}\\end{{document}}\n"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stdout
    assert "is not converged" in run.stdout
