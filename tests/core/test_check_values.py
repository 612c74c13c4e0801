"""Values for the real catalogues, which two independent float64 programs computed."""

import numpy as np
import pytest
import tomli_w

from tests.core import plain
from vamana_core.dataset import make_dataset
from vamana_core.reference import fit_reference
from vamana_core.sampling.target import Target, Walker
from vamana_workflow import run_study
from vamana_workflow.configuration import load_study
from vamana_workflow.inputs import read_inputs

PRIOR = {"masses": "detector_components", "distance": "euclidean", "max_spin": 1.0}
CATALOGUES = {
    "o1o2": ("o1o2/events/*.hdf5", "o1o2/o1o2_bbhpop_siminj.hdf"),
    "gwtc3": ("gwtc3/events/*_BBH_*.hdf5", "lvk-injections/o1o2o3_bbhpop_found.h5"),
}
# By (N, r_eff): ln Z, the prior's share above r_eff, and the rate's 5%, 50% and 95% points.
PLAIN_MONTE_CARLO = {
    (3, 0.0): (-49.90, 1.00, 12.7, 28.5, 62.9),
    (3, 0.2): (-49.37, 0.51, 13.8, 30.0, 64.4),
    (5, 0.0): (-49.76, 1.00, 12.2, 26.6, 56.9),
    (5, 0.2): (-49.29, 0.49, 13.7, 28.9, 59.7),
    (8, 0.0): (-49.86, 1.00, 11.6, 24.8, 51.5),
    (8, 0.2): (-49.41, 0.47, 13.2, 27.2, 54.6),
}


def write_study(folder, real_data, name, **model):
    events, injections = (str(real_data / part) for part in CATALOGUES[name])
    study = {
        "catalog": {"events": events, "prior": PRIOR},
        "selection": {"injections": injections},
        "models": {"mixture": {"priors": name, **model}},
    }
    (folder / f"{name}.toml").write_text(tomli_w.dumps(study))
    return folder / f"{name}.toml"


def read_dataset(folder, real_data, name):
    inputs = read_inputs(load_study(write_study(folder, real_data, name)))
    return make_dataset(inputs.events, inputs.selection)


@pytest.fixture(scope="module")
def o1o2(real_data, tmp_path_factory):
    return read_dataset(tmp_path_factory.mktemp("o1o2"), real_data, "o1o2")


def assert_likelihood(dataset, position, log_likelihood, others, *, absolute, relative):
    found = Walker(Target(dataset, plain.mixture(len(position)))).evaluate(position)
    n_effective = len(dataset.events) ** 2 / found["injection_variance"]
    assert found["log_likelihood_total"] == pytest.approx(log_likelihood, abs=absolute)
    assert (found["sensitive_volume"], n_effective, found["likelihood_variance"]) == pytest.approx(
        others, rel=relative
    )


def test_single_events(o1o2):
    found = Walker(Target(o1o2, plain.mixture(2))).evaluate(plain.A)
    log_events = found["event_log_likelihood"] + np.log(found["sensitive_volume"])
    by_name = dict(zip((event.name for event in o1o2.events), log_events, strict=True))
    assert (by_name["GW150914"], by_name["GW170729"]) == pytest.approx((-4.2430, -9.6921), abs=1e-3)


@pytest.mark.parametrize(
    ("position", "log_likelihood", "others"),
    [(plain.A, -44.1385, (0.40559, 5247, 0.02133)), (plain.C, -59.8125, (0.68613, 39.48, 2.540))],
)
def test_o1o2_likelihood(o1o2, position, log_likelihood, others):
    assert_likelihood(o1o2, position, log_likelihood, others, absolute=0.005, relative=1e-3)


def test_gwtc3_likelihood(real_data, tmp_path):
    dataset = read_dataset(tmp_path, real_data, "gwtc3")
    assert len(dataset.events) == 69
    others = (4.0367, 8743, 0.5648)
    assert_likelihood(dataset, plain.B, -529.721, others, absolute=0.03, relative=3e-3)


def test_reference_and_smoothness(o1o2):
    reference = fit_reference(o1o2)
    assert reference.chirp_mass_low == pytest.approx(7.711, abs=0.005)
    assert reference.chirp_mass_high == pytest.approx(37.815, abs=0.005)
    assert reference.chirp_mass_slope == pytest.approx(2.48, abs=0.03)
    assert (reference.spin_mean, reference.spin_std) == pytest.approx((0.040, 0.085), abs=0.005)
    assert reference.q_slope < -7
    assert reference.log_likelihood == pytest.approx(-41.543, abs=0.01)
    found = Walker(Target(o1o2, plain.mixture(2, reference=reference))).evaluate(plain.A)
    assert found["r_eff"] == pytest.approx(0.324, abs=0.01)


@pytest.mark.parametrize(
    ("n_components", "r_eff"),
    [pytest.param(*key, marks=[pytest.mark.slow] * (key != (3, 0.2))) for key in PLAIN_MONTE_CARLO],
)
def test_evidence_and_rate(real_data, tmp_path, n_components, r_eff):
    """The known values are good to 0.05 in ln Z and 3% in the rate; three of our errors add."""
    log_evidence, share, *rates = PLAIN_MONTE_CARLO[n_components, r_eff]
    study = write_study(tmp_path, real_data, "o1o2", n_components=n_components, r_eff=r_eff)
    row = run_study(study, tmp_path / "store", serial=True).isel(fit=0)
    assert row.converged
    assert not row.variance_limited
    assert abs(row.log_evidence - log_evidence) < 0.05 + 3 * row.log_evidence_error
    assert abs(row.r_eff_share - share) <= 0.005 + 3 * row.r_eff_share_error  # it is rounded
    for name, rate in zip(("rate_05", "rate_median", "rate_95"), rates, strict=True):
        assert abs(row[name] - rate) < 0.03 * rate + 3 * row[f"{name}_error"]
