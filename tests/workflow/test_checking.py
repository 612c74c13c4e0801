import csv
import io

import h5py
import numpy as np
import pytest

from tests.workflow.small_study import write_inputs, write_study
from vamana_core.cosmology import named_cosmology
from vamana_core.points import Points
from vamana_core.summaries.forecast import expected_detections, published_rate_density
from vamana_workflow import check_study
from vamana_workflow.check_text import format_check
from vamana_workflow.readers.injections import read_injections

pytestmark = pytest.mark.filterwarnings("ignore:.*(the injections predict|variance of ln L)")


@pytest.fixture
def folder(tmp_path):
    return write_inputs(tmp_path)


def text_of(check):
    text = format_check(check)
    assert max(map(len, text.splitlines())) <= 80
    return " ".join(text.split())


def test_the_variance_against_the_formula(folder):
    check = check_study(write_study(folder))
    reference, parts = check.plan.reference, []
    for _, points in check.plan.dataset.groups():
        mass, spins = points.chirp_mass_source, np.array([points.spin_1z, points.spin_2z])
        terms = (
            points.weight
            * mass**-reference.chirp_mass_slope
            * points.mass_ratio**-reference.q_slope
        )
        terms *= np.exp(-0.5 * (((spins - reference.spin_mean) / reference.spin_std) ** 2).sum(0))
        terms *= (reference.chirp_mass_low <= mass) & (mass <= reference.chirp_mass_high)
        parts.append((terms**2).sum() / terms.sum() ** 2)
    np.testing.assert_allclose(check.events["variance"], np.array(parts[:3]) - 1 / 200)
    assert check.variance.total == pytest.approx(sum(parts[:3]) - 3 / 200 + 9 * parts[3])


def test_what_was_understood_and_left_out(folder):
    check = check_study(write_study(folder, catalog={"exclude": "GW150911"}))
    text = text_of(check)
    for words in (
        "Sampling prior: detector_components, euclidean, isotropic spins to 1 (from [catalog])",
        "Left out, excluded: GW150911.",
        f"2 observed; {check.expected.value:,.1f} ±",
        f"at the reference: {check.variance.total:.2g}, against a limit of 1",
        "Likely cost: roughly",
    ):
        assert words in text
    row = next(csv.DictReader(io.StringIO(format_check(check, "csv"))))
    assert list(row)[:7] == [
        "event",
        "n_samples",
        "chirp_mass_source",
        "mass_ratio",
        "chi_eff",
        "redshift",
        "prior_masses",
    ]
    assert (row["file"], row["prior_origin"]) == ("events/GW150910.hdf5", "declared")


def test_warnings_of_a_mismatch_and_of_too_much_variance(folder):
    with h5py.File(folder / "found.hdf", "r+") as file:
        file.attrs["analysis_time_yr"] *= 365  # days taken for years
    with pytest.warns(UserWarning) as caught:
        check_study(write_study(folder, sampler={"max_variance": 1e-3}))
    mismatch, variance = (str(warning.message) for warning in caught)
    assert mismatch.startswith("3 events, but") and "above max_variance = 0.001" in variance


def test_the_cost_grows_with_the_work(folder):
    one, finer, two = (
        check_study(write_study(folder, **changes)).cpu_seconds
        for changes in (
            {},
            {"sampler": {"target_ess": 400, "evidence_error": 0.01}},
            {"models": {"mixture": {"r_eff": [0, 0.1]}}},
        )
    )
    assert finer > 4 * one > 0 and two == pytest.approx(2 * one)


def test_prior_only(folder):
    text = text_of(check_study(write_study(folder, sampler={"prior_only": True})))
    assert "prior_only" in text and "no evidence" in text and "Variance" not in text


def test_exact_observations_without_selection(folder):
    rows = "".join(f"{10 + n},0.8,0.1,{n / 100}\n" for n in range(25))
    (folder / "seen.csv").write_text(f"chirp_mass_source,mass_ratio,spin_1z,spin_2z\n{rows}")
    catalog = {"events": None, "prior": None, "observations": "seen.csv"}
    check = check_study(write_study(folder, catalog=catalog, selection={"injections": "none"}))
    assert (check.expected, check.variance.total) == (None, 0)
    assert all(words in text_of(check) for words in ("25 events", "5 more", "Selection: none"))


def test_the_published_population_integrates_to_its_rate():
    log_mass, ratio = np.linspace(np.log(4), np.log(80), 1500), np.linspace(0.05, 1, 400)
    mass, q = (grid.ravel() for grid in np.meshgrid(np.exp(log_mass), ratio))
    spin = np.full(len(q), 0.99 / np.e)  # where an isotropic spin's density is 1/(2·0.99)
    density = published_rate_density(Points(mass, q, spin, spin, np.full(len(q), 0.2), q))
    per_ratio = np.trapezoid((1.98**2 * mass * density).reshape(len(ratio), -1), log_mass)
    assert np.trapezoid(per_ratio, ratio) == pytest.approx(28.3, rel=5e-3)


@pytest.mark.parametrize(("runs", "count"), [("o3", 63), ("o1o2o3", 70)])
def test_real_injections_predict_the_real_catalogue(real_data, runs, count):
    path = real_data / "lvk-injections" / f"{runs}_bbhpop_found.h5"
    expected = expected_detections(read_injections(path, named_cosmology("Planck15")))
    # The counts are those of the posterior's median curve, not of its median parameters.
    assert expected.value == pytest.approx(count, rel=0.05)
