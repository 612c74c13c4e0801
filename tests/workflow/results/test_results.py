import shutil

import numpy as np
import pytest

from tests.workflow.results.stores import LABEL, vamana
from vamana_core.errors import InputError
from vamana_workflow.fits import dataset_hash
from vamana_workflow.results import open_results


@pytest.fixture(scope="module")
def results(store):
    return open_results(store)


def test_the_store_gives_back_the_dataset_that_was_fitted(results):
    assert dataset_hash(results.dataset) == results.rows[0]["dataset"]


def test_fits_are_chosen_by_any_part_of_their_name(results):
    two, three = results.rows
    for name in ("N=2", "n = 2, r_eff=0", f"{LABEL} N=2", two["group"]):
        assert results.row(name) == two
    best = max(two, three, key=lambda row: row["log_evidence"])
    assert results.row() == results.row(LABEL) == best
    with pytest.raises(InputError, match="vamana table"):
        results.fit("N=7")


def test_rates_are_the_tables_and_add_up(results):
    fit, row = results.fit("N=3"), results.row("N=3")
    total = fit.rate()
    assert total["rate_band"].sel(quantile=0.5) == pytest.approx(row["rate_median"], rel=0.02)
    later = fit.rate(redshift=0.2)["rate_band"].sel(quantile=0.5)
    assert later == pytest.approx(row["rate_z02_median"], rel=0.02)
    halves = [fit.rate(where={"mass_1_source": limits}) for limits in [(0, 25), (25, np.inf)]]
    np.testing.assert_allclose(halves[0]["rate"] + halves[1]["rate"], total["rate"], rtol=1e-9)


def test_a_conditional_rate_integrates_to_the_rate_within_its_range(results):
    fit, where = results.fit(), {"chirp_mass_source": (15, 30)}
    curves = fit.distribution("chi_eff", where=where, redshift=0.2, draws=50)
    expected = fit.rate_evolution(where=where, grid=[0.2], draws=50)["rate"].squeeze()
    np.testing.assert_allclose(curves["rate"].integrate("chi_eff"), expected, rtol=2e-3)
    assert curves.attrs["where"] == "15 < chirp_mass_source < 30"


@pytest.mark.parametrize(
    ("quantity", "where"),
    [
        ("mass_1_source", {"mass_1_source": (70, np.inf)}),
        ("mass_1_source", {"chirp_mass_source": (40, np.inf)}),
        ("chirp_mass_source", {"chirp_mass_source": (14, 15)}),
        ("mass_ratio", {"mass_ratio": (0.9, 0.97)}),
    ],
)
def test_conditional_densities_integrate_to_one_on_their_own_grids(results, quantity, where):
    curves = results.fit().distribution(quantity, where=where, draws=100)
    assert curves["density"].integrate(quantity).median() == pytest.approx(1, abs=0.01)


def test_a_rate_beyond_the_injections_is_called_extrapolation(results):
    with pytest.warns(UserWarning, match="only for redshift from 0 to"):
        results.fit().rate(redshift=5)


def test_fits_are_never_combined_with_other_events(copy, unconverged):
    shutil.rmtree(copy / "events")
    shutil.copytree(unconverged / "events", copy / "events")
    with pytest.raises(InputError, match="other data than its fits were made from"):
        open_results(copy).fit()


def test_a_fit_that_is_replaced_after_it_was_opened_is_not_read(copy):
    results = open_results(copy)
    first, second = (copy / row["group"] for row in results.rows)
    shutil.rmtree(first)
    shutil.copytree(second, first)
    with pytest.raises(InputError, match="was replaced after it was opened"):
        results.fit("N=2").rate()


def test_the_mass_plane_adds_up_to_the_rate_within_its_ranges(results):
    fit, where = results.fit(), {"mass_1_source": (12, 30)}
    plane = fit.mass_plane(where=where, redshift=0.2, draws=50)
    mass = plane["mass_1_source"].values
    widths = mass * np.log(mass[1] / mass[0])
    areas = np.outer(widths, widths) * (1 - np.eye(len(mass)) / 2)
    expected = fit.rate_evolution(where=where, grid=[0.2], draws=50)["rate"].squeeze()
    assert np.median((plane["rate"].values * areas).sum((1, 2)) / expected) == pytest.approx(
        1, 0.03
    )


def test_an_average_weighs_fits_by_evidence(results):
    average = results.fit("average")
    evidence = np.exp(results.table["log_evidence"].values)
    counts = [part.sizes["draw"] for part in average.parameters()]
    np.testing.assert_allclose(np.divide(counts, sum(counts)), evidence / evidence.sum(), atol=2e-3)
    assert average.distribution("mass_ratio")["density"].sizes["draw"] == sum(counts)


def test_what_a_study_lacks_is_explained(unconverged):
    results = open_results(unconverged)
    with pytest.raises(InputError, match="no selection effects"):
        results.fit().rate()
    with pytest.raises(InputError, match="evidence = true"):
        results.average()
    assert results.fit().distribution("mass_ratio").attrs["marks"] == "not converged"


def test_rate_command(store, results):
    expected = results.fit().rate(where={"chi_eff": (-1, 0)})["rate_band"].sel(quantile=0.5)
    assert (
        f": {float(expected):#.3g} (5% " in vamana("rate", store, "--within", "chi_eff=:0").stdout
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["rate", "--within", "mass_1_source=20-50"], "20:50"),
        (["rate", "--redshift", "-1"], "zero or more"),
        (["peaks", "--window", "24:16"], "low, then high"),
        (["peaks", "--power-law", "6:46"], "6:46:2"),
        (["report", "--fit", "other"], "has no fit 'other'"),
        (["export", "--prefix", "o3"], "letters"),
        (["significance", "--catalogues", "0"], "Give 1 to"),
        (["leave-one-out", "--refit", "GW1"], "has no event 'GW1'"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(store, arguments, words):
    result = vamana(arguments[0], store, *arguments[1:])
    assert result.exit_code == 2
    assert words in result.stderr
    assert [path.name for path in store.parent.iterdir()] == [store.name]
    assert not (store / "refits").exists()
