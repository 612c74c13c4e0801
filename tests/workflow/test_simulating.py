import tomllib

import numpy as np
import pandas as pd
import pytest
import tomli_w
import xarray as xr
from scipy import stats
from typer.testing import CliRunner

from tests.core.channels import PEAK_VALUES, SOURCE, TILTED_VALUES
from tests.workflow.small_study import contents
from vamana_core.pbh.channel import Primordial
from vamana_workflow import InputError, format_table, init_study, run_study, simulate
from vamana_workflow.cli import app
from vamana_workflow.configuration import load_study
from vamana_workflow.inputs import read_inputs

POPULATION = {"weight": [3, 1], "chirp_mass_mean": [10, 30], "chirp_mass_std": [1, 3]}
PEAK = {"kind": "Power-Law Peak", **PEAK_VALUES}
PAIRS = {
    "kind": "component_mass_mixture",
    "mass_1_mean": [12, 40],
    "mass_2_mean": [9, 25],
    "mass_1_std": [1.5, 4],
    "mass_2_std": [1, 3],
}
CAMPAIGN = {
    "found": 20_000,
    "chirp_mass_range": [4.0, 60.0],
    "epochs": [{"days": 200, "psd": {"H1": "aLIGOO3LowT1800545"}}],
}


def simulation_file(folder, **keys):
    (folder / "simulation.toml").write_text(tomli_w.dumps({"population": POPULATION} | keys))
    return folder / "simulation.toml"


def fit(study, n_components, **sampler):
    table = tomllib.loads(study.read_text())
    if n_components:
        table["models"]["mixture"]["n_components"] = n_components
    table["sampler"] = {"chains": 2, "target_ess": 200, "evidence": False} | sampler
    study.write_text(tomli_w.dumps(table))
    rows = run_study(study, study.with_suffix(".zarr"), serial=True)
    group = study.with_suffix(".zarr") / rows["group"].item()
    return rows, xr.open_zarr(group / "posterior", consolidated=False)


def pull(draws, truth):
    return abs(float(draws.mean() - truth) / float(draws.std()))


def mean_of(posterior, name):
    return (posterior["weight"] * posterior[name]).sum("component")


@pytest.mark.slow
def test_a_realistic_catalogue_gives_back_its_population_and_rate(tmp_path):
    file = simulation_file(tmp_path, rate=30, n_samples=500, selection={"campaign": CAMPAIGN})
    study = simulate(file, tmp_path / "out", serial=True)
    truth = tomllib.loads((study.parent / "truth.toml").read_text())
    true_events = pd.read_csv(study.parent / "truth.csv", index_col="event")
    expected = 30 * truth["sensitive_volume"]
    assert truth["population"]["weight"] == [0.75, 0.25]
    assert abs(truth["n_events"] - expected) < 4 * np.sqrt(expected)
    assert true_events["observed_snr"].min() >= 9

    events = read_inputs(load_study(study)).events  # with no prior declared
    assert [event.name for event in events] == list(true_events.index)
    medians = [np.median(event.samples.chirp_mass_source) for event in events]
    assert medians == pytest.approx(true_events["chirp_mass_source"].to_numpy(), rel=0.5)
    _, posterior = fit(study, 2)
    assert pull(mean_of(posterior, "chirp_mass_mean"), 15) < 4
    assert pull(np.log(posterior["rate"]), np.log(30)) < 4


@pytest.mark.slow
def test_exact_observations_with_no_selection_have_no_rate_or_evolution(tmp_path):
    file = simulation_file(tmp_path, mode="exact", rate=1)
    rows, posterior = fit(simulate(file, tmp_path / "out", n_events=200, serial=True), 2)
    assert pull(mean_of(posterior, "chirp_mass_mean"), 15) < 4
    assert "rate" not in posterior
    assert not posterior["kappa"].any()
    assert np.isnan(rows["rate_median"]).all()
    assert "nan" not in format_table(rows)


def test_exact_observations_of_an_observing_run_favour_heavy_binaries(tmp_path):
    campaign = {key: value for key, value in CAMPAIGN.items() if key != "found"}
    file = simulation_file(tmp_path, mode="exact", n_events=400, selection={"campaign": campaign})
    study = load_study(simulate(file, tmp_path / "out", serial=True))
    events = read_inputs(study).events
    assert study.selection.campaign.found > 400**2 / 0.2  # as n_eff is below the number found
    assert np.mean([event.samples.chirp_mass_source > 20 for event in events]) > 0.6
    assert all(event.samples.redshift > 0 for event in events)


@pytest.mark.slow
def test_power_law_peak_is_recovered_by_the_study_that_is_written(tmp_path):
    values = {name: value for name, value in PEAK.items() if name != "kappa"}
    file = simulation_file(tmp_path, mode="exact", n_events=400, population=values)
    rows, posterior = fit(simulate(file, tmp_path / "out", serial=True), None)
    assert rows["model"].item() == "power_law_peak"
    for name in ("alpha", "beta", "min_mass", "peak_share", "spin_mean", "spin_std"):
        assert pull(posterior[name], PEAK[name]) < 4.5


def test_a_class_with_a_rate_sets_the_number_of_events_and_travels_with_the_study(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "mine.py").write_text(SOURCE)
    population = {"kind": "models/mine.py:Counted", **TILTED_VALUES, "amount": 300}
    keys = {"mode": "exact", "selection": {"campaign": CAMPAIGN}, "population": population}
    study = simulate(simulation_file(tmp_path, **keys), tmp_path / "out", serial=True)
    truth = tomllib.loads((study.parent / "truth.toml").read_text())
    expected = 300 * truth["sensitive_volume"]
    assert truth["rate"] == 300
    assert truth["population"] == population | {"kind": "mine:Counted"}
    assert expected > 100
    assert abs(truth["n_events"] - expected) < 5 * np.sqrt(expected)
    assert load_study(study).models["counted"].kind == "mine:Counted"
    assert (study.parent / "mine.py").read_text() == SOURCE

    with pytest.raises(InputError, match="predicts its own rate"):
        simulate(simulation_file(tmp_path, rate=5, **keys), tmp_path / "both", serial=True)
    with pytest.warns(UserWarning, match="on average, not 5"):
        simulate(simulation_file(tmp_path, **keys), tmp_path / "few", n_events=5, serial=True)
    assert len(pd.read_csv(tmp_path / "few" / "truth.csv")) == 5


@pytest.mark.slow
def test_a_mixed_primordial_population_gives_each_channel_its_parameters(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    primordial = {
        "mass_scale": 20,
        "mass_width": 0.4,
        "log10_fraction": -2.7,
        "cutoff_redshift": 20,
    }
    population = {"kind": "pbh", "astrophysical": "mine:Tilted", **primordial, **TILTED_VALUES}
    keys = {"mode": "exact", "selection": {"campaign": CAMPAIGN}}
    with pytest.raises(InputError, match="needs a value for log10_astrophysical_rate"):
        simulate(simulation_file(tmp_path, population=population, **keys), tmp_path / "out")
    population["log10_astrophysical_rate"] = 2
    file = simulation_file(tmp_path, population=population, **keys)
    study = simulate(file, tmp_path / "out", serial=True)
    truth = tomllib.loads((study.parent / "truth.toml").read_text())
    assert truth["population"] == population
    assert truth["rate"] == pytest.approx(100 + Primordial.with_ranges({}).rate(primordial))
    assert load_study(study).models["pbh"].astrophysical == "mine:Tilted"
    assert (study.parent / "mine.py").read_text() == SOURCE


def test_a_mixture_in_component_masses_gets_a_study_of_its_kind(tmp_path):
    file = simulation_file(tmp_path, mode="exact", n_events=400, population=PAIRS)
    study = simulate(file, tmp_path / "out", serial=True)
    assert load_study(study).models["mixture"].kind == "component_mass_mixture"
    events = pd.read_csv(study.parent / "observations.csv").query("chirp_mass_source > 17")
    assert len(events) == pytest.approx(200, abs=50)
    assert events["mass_ratio"].median() == pytest.approx(25 / 40, abs=0.05)


def test_a_truth_outside_the_default_prior_is_pointed_out(tmp_path):
    population = PEAK | {"kappa": 0, "max_mass": 150}
    file = simulation_file(tmp_path, mode="exact", n_events=5, population=population)
    with pytest.warns(UserWarning, match="max_mass = 150 lies outside"):
        simulate(file, tmp_path / "out", serial=True)


@pytest.mark.slow
def test_a_prior_only_study_returns_the_prior(tmp_path):
    study = simulate("toy_ia", tmp_path, n_events=50, serial=True)
    rows, posterior = fit(study, 3, prior_only=True, evidence=True, target_ess=4000)
    # Five effective draws apart, so that these are independent.
    draws = posterior.isel(draw=slice(None, None, posterior.sizes["draw"] // 400), component=0)
    assert rows["converged"].all()
    assert stats.kstest(draws["spin_mean"].values.ravel(), "uniform", (-0.7, 1.4)).pvalue > 1e-5
    assert stats.kstest(draws["weight"].values.ravel(), "beta", (1, 2)).pvalue > 1e-5


def test_the_seed_decides_the_files(tmp_path):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        simulate("Toy-Ib", tmp_path / name, seed=seed, serial=True)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")
    assert len(pd.read_csv(tmp_path / "a" / "observations.csv")) == 1000


@pytest.mark.slow
def test_workers_do_not_change_the_files(tmp_path):
    file = simulation_file(tmp_path, n_events=60, n_samples=200, selection={"campaign": CAMPAIGN})
    simulate(file, tmp_path / "a", serial=True)
    simulate(file, tmp_path / "b", workers=2)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, "exactly one of n_events"),
        ({"n_event": 5}, "unknown key 'n_event'"),
        ({"mode": "exact", "rate": 5}, "need an observing run"),
        ({"n_events": 5, "population": POPULATION | {"q_min": [0.1] * 3}}, "3 of q_min"),
        ({"n_events": 5, "population": {"kind": "toy_ia", "q_min": 0.3}}, "toy_ia is fixed"),
        ({"n_events": 5, "population": {"weight": 1}}, "population.chirp_mass_mean is missing"),
        ({"n_events": 5, "population": PEAK | {"alfa": 1}}, "Did you mean 'alpha'"),
        ({"n_events": 5, "population": PEAK | {"alpha": [1, 2]}}, "population.alpha is [1, 2]"),
        ({"n_events": 5, "population": PEAK | {"peak_share": 2}}, "peak_share is 2"),
        ({"n_events": 5, "population": {"kind": "power_law_peek"}}, "'power_law_peak'?"),
        ({"n_events": 5, "population": {"kind": "power_law_peak", "beta": 1}}, "alpha, min_mass"),
        ({"n_events": 5, "population": {"kind": "absent:Class"}}, "there is no file"),
        ({"n_events": 5, "mode": "exact", "population": PEAK}, "need an observing run"),
        ({"n_events": 5, "population": PAIRS | {"mass_2_mean": 20}}, "above its mass_1_mean"),
        ({"n_events": 5, "population": PAIRS | {"mass_2_std": [1] * 3}}, "3 of mass_2_std"),
        ({"n_events": 5, "population": {"kind": "emulator"}}, "population.emulator is missing"),
        ({"n_events": 1000, "n_samples": 10**5}, "at most 500 of these"),
        ({"rate": 1e-6, "selection": {"campaign": CAMPAIGN}}, "detections on average"),
    ],
)
def test_a_bad_simulation_names_its_cause_and_leaves_nothing(tmp_path, keys, cause):
    file = simulation_file(tmp_path, **keys)
    result = CliRunner().invoke(app, ["simulate", str(file), "-o", f"{tmp_path}/out", "--serial"])
    assert result.exit_code == 2
    assert str(file) in result.stderr
    assert cause in result.stderr
    assert list(tmp_path.iterdir()) == [file]


def test_nothing_is_overwritten(tmp_path):
    study = init_study(tmp_path / "study.toml")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="exists already"):
        init_study(study)
    with pytest.raises(InputError, match="is in use"):
        simulate("toy_ia", tmp_path, serial=True)
    assert contents(tmp_path) == before


def test_the_commented_keys_of_a_new_study_are_valid(tmp_path):
    study = init_study(tmp_path / "study.toml")
    defaults = load_study(study).sampler
    lines = study.read_text().splitlines()
    keys = [line.removeprefix("# ") for line in lines]
    kept = [line for line in keys if line.startswith("[") or line.split(" ")[1:2] == ["="]]
    study.write_text("\n".join(line for line in kept if not line.startswith(("inj", "far_"))))
    uncommented = load_study(study)
    assert uncommented.sampler == defaults
    assert uncommented.models["baseline"].priors["beta"] == (1, 1)
    assert uncommented.selection.campaign.epochs[0].days == 100
