import json
import shutil

import numpy as np
import pytest
from scipy import stats

from tests.workflow.results.stores import vamana
from tests.workflow.small_study import write_inputs, write_study
from vamana_core.errors import InputError
from vamana_core.pbh.accretion import evolve_isolated
from vamana_workflow import open_results, pbh_bounds, run_study
from vamana_workflow.bounds import stored_bounds
from vamana_workflow.bounds_table import bounds_cells
from vamana_workflow.refits import open_refits
from vamana_workflow.report.bounds_figure import bounds_figure
from vamana_workflow.report.style import render

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Accretion runs away")]

LAW = """
class Nothing:
    def eddington_ratio(self, mass, redshift):
        return 0 * mass
"""
ODD = r"=$\oops{$"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A short fit under the built-in law and one under the user's, and curves for them."""
    folder = write_inputs(tmp_path_factory.mktemp("bounds"))
    (folder / "law.py").write_text(LAW)
    model = {"kind": "pbh", "chi_eff": False}
    own = model | {"accretion": "law:Nothing", "rate": "marginalised"}
    study = write_study(
        folder,
        selection={"injections": None, "semi_analytic": {"n_points": 2048}},
        models={"mixture": None, "pbh": model, "own": own},
        sampler={"evidence": False, "max_updates": 300},
    )
    run_study(study, folder / "study.zarr", serial=True)
    (folder / "curves").mkdir()
    (folder / "curves" / "CMB.txt").write_text("1e-12 1e9\n1e15 1e-18\n")  # 1e-3/m
    (folder / "curves" / f"{ODD}.txt").write_text("# epoch: late\n10 1e-3\n40 1e-3\n")
    return folder


@pytest.fixture
def store(folder, tmp_path):
    return shutil.copytree(folder / "study.zarr", tmp_path / "study.zarr")


def test_limits_and_shares_are_those_of_each_draw(folder, store):
    found = pbh_bounds(store, folder / "curves", "pbh")
    assert list(found["probe"]) == ["CMB", ODD, "any probe"]
    early = 1e-3 / (found["mass_scale"] * np.exp(found["mass_width"] ** 2 / 2))
    assert found["limit"][0].values == pytest.approx(early.values, rel=1e-6)
    draw, initial = found.isel(draw=0), np.geomspace(1, 41, 20_000)
    final, _ = evolve_isolated(initial, float(draw["cutoff_redshift"]))
    density = stats.lognorm.pdf(initial, float(draw["mass_width"]), scale=float(draw["mass_scale"]))
    seen = np.trapezoid(density * final / initial * (abs(final - 25) < 15), initial)
    assert float(draw["limit"][1]) == pytest.approx(1e-3 / seen, rel=0.01)
    excluded = (found["fraction"] > found["limit"][:2]).transpose("probe", "draw").values
    assert found["share_excluded"].values == pytest.approx(
        [*excluded.mean(1), excluded.any(0).mean()]
    )
    # For this curve, the limit times the mean mass depends on the width alone.
    product = found["scan_limit"][0] * found["scan_mean_mass_initial"]
    assert product.values == pytest.approx(1e-3 * np.exp(-(found.scan_mass_width**2)), rel=1e-6)


def test_the_store_keeps_it_for_the_report(folder, store):
    assert stored_bounds(open_results(store)) == []
    found = pbh_bounds(store, folder / "curves", "pbh")
    (kept,) = stored_bounds(open_results(store))
    assert kept.equals(found) and kept.attrs["marks"].startswith("not converged")
    assert bounds_cells(kept) == bounds_cells(found)
    figure = bounds_figure(kept)
    assert len(figure.axes) == 2 and render(figure)["png"].startswith(b"\x89PNG")
    assert f"{ODD} (late)" in [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.filterwarnings("ignore:The fit does not use the number")
def test_an_own_law_is_run_only_from_the_study_that_the_user_names(folder, store, tmp_path):
    with pytest.warns(UserWarning, match="law:Nothing, which is never imported"):
        found = pbh_bounds(store, folder / "curves", "own")
    assert list(found["share_excluded"].isnull()) == [False, True, True]
    assert "does not use the number of events" in found.attrs["caveats"]
    assert len(bounds_figure(found).axes) == 1 and bounds_cells(found).rows[1][2:] == ["-"] * 5

    whole = pbh_bounds(store, folder / "curves", "own", study=folder / "study.toml")
    assert whole["mass_growth"].values == pytest.approx(1)
    assert whole["limit"][0].equals(found["limit"][0])

    shutil.copy(folder / "study.toml", tmp_path)
    (tmp_path / "law.py").write_text(LAW.replace("0 *", "1e-3 *"))
    with pytest.raises(InputError, match="does not give the fit own"):
        pbh_bounds(store, folder / "curves", "own", study=tmp_path / "study.toml")


def test_the_command(folder, store):
    arguments = "bounds", store, "--curves", folder / "curves", "--fit", "pbh"
    assert "any probe" in vamana(*arguments).stdout
    assert f"'{ODD}" in vamana(*arguments, "--format", "csv").stdout
    with open_refits(open_results(store).store):
        result = vamana(*arguments, "--format", "json")
    assert "The report will not show these limits" in result.stderr
    assert [row["epoch"] for row in json.loads(result.stdout)] == ["early", "late", ""]
    result = vamana("bounds", store, "--curves", folder / "absent")
    assert result.exit_code == 2 and "no such folder" in result.stderr


def test_a_store_without_primordial_black_holes(folder, unconverged):
    with pytest.raises(InputError, match="no fit of primordial black holes"):
        pbh_bounds(unconverged, folder / "curves")
