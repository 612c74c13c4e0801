"""Studies of primordial black holes: their keys, a mixed fit, and what the report shows."""

import tomllib

import numpy as np
import pytest
import tomli_w

from tests.workflow.small_study import CAMPAIGN, write_inputs, write_study
from vamana_core.errors import InputError
from vamana_core.models.own_channel import _instantiate
from vamana_core.pbh.accretion import trace_back
from vamana_core.reference import Reference
from vamana_workflow import open_results, run_study, simulate
from vamana_workflow.configuration import load_study
from vamana_workflow.configuration.models import Context
from vamana_workflow.identity import content_hash
from vamana_workflow.primordial import fitted_spin_band, spin_bands
from vamana_workflow.report import pbh_figures
from vamana_workflow.report.pbh_section import primordial_sections

LAW = """\
from pathlib import Path

Path({mark!r}).touch()


class Steady:
    def eddington_ratio(self, mass, redshift):
        return mass / {scale}
"""
RIVAL = """\
class Flat:
    priors = {}
    mass_range = (5, 45)

    def masses(self, mass_1_source):
        return 0 * mass_1_source + 1 / 40


class Counted(Flat):
    def rate(self):
        return 7.0
"""
FIXED = {"mass_scale": 20, "mass_width": 0.6, "cutoff_redshift": 20}


def build(folder, *, has_redshift=True, scale=50, **table):
    (folder / "laws.py").write_text(LAW.format(mark=str(folder / "ran"), scale=scale))
    (folder / "rival.py").write_text(RIVAL)
    study = load_study(write_study(folder, models={"mixture": None, "it": {"kind": "PBH"} | table}))
    context = Context(Reference(5.0, 60.0, 1.0, -1.0, 0.0, 0.3, 0.0), has_redshift, folder)
    (model,) = study.models["it"].build(context)
    return model


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"chi_eff": "no"}, "chi_eff"),
        ({"chi_eff_width": 0}, "chi_eff_width"),
        ({"rate": "free"}, "predicted"),
        ({"priors": {"cutoff_redshift": [5, 30]}}, "within 9.5 to 100"),
        ({"priors": {"mas_scale": 10}}, "Did you mean 'mass_scale'"),
        ({"priors": {"alpha": 3}}, "unknown key 'alpha'"),
        ({"accretion": "bondi"}, "not module:Class"),
        ({"accretion": "rival:Flat"}, "needs a method eddington_ratio"),
        ({"astrophysical": "power_law"}, "Did you mean 'power_law_peak'"),
        ({"astrophysical_priors": {"alpha": 3}}, "no astrophysical population"),
        ({"astrophysical": "power_law_peak", "rate": "marginalized"}, "cannot be marginalised"),
        ({"astrophysical": "power_law_peak", "has_redshift": False}, "needs rates"),
        (
            {"astrophysical": "rival:Counted", "priors": {"log10_astrophysical_rate": 1}},
            "unknown key 'log10_astrophysical_rate'",
        ),
    ],
)
def test_mistakes_are_named(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        build(tmp_path, **table)


def test_each_setting_that_acts_is_in_the_identity(tmp_path):
    tables = [{}, {"chi_eff": False}, {"chi_eff_width": 0.1}, {"rate": "marginalised"}]
    tables += [{"accretion": "laws:Steady", "scale": scale} for scale in (50, 60)]
    assert len({content_hash(build(tmp_path, **table)) for table in tables}) == len(tables)
    assert build(tmp_path, chi_eff=False, chi_eff_width=0.1) == build(tmp_path, chi_eff=False)


@pytest.mark.parametrize(("rival", "rate"), [("rival:Flat", 10), ("rival:Counted", 7)])
def test_a_mixed_model_adds_the_rates(tmp_path, rival, rate):
    model = build(tmp_path, astrophysical=rival, priors=FIXED | {"log10_fraction": np.log10(3e-3)})
    middle = np.zeros((1, 1, 1 + sum(low < high for low, high in model.ranges.values())))
    assert model.rate(middle) == pytest.approx(27.75 + rate, rel=1e-3)
    share = model.parameters(middle)["primordial_share"]
    assert share == pytest.approx(27.75 / (27.75 + rate), rel=1e-3)


@pytest.mark.parametrize(("mass", "ratio"), [(60.0, 0.7), (38.0, 0.4), (10.0, 0.9)])
def test_spin_band_holds_two_sigma_of_random_tilts(mass, ratio):
    spins = trace_back(mass, mass * ratio, 20)
    first, second = np.random.default_rng(0).uniform(-1, 1, (2, 200_000))
    chi_eff = (spins.spin_1 * first + ratio * spins.spin_2 * second) / (1 + ratio)
    edge = spin_bands(np.array([mass]), [ratio], [20]).item()
    assert edge == pytest.approx(np.quantile(abs(chi_eff), 0.9545), rel=5e-3)


@pytest.mark.slow
def test_a_simulated_mixture_gives_back_its_primordial_share(tmp_path):
    stars = {"alpha": 3.4, "beta": 1.1, "min_mass": 5, "max_mass": 80, "peak_share": 0.04}
    stars |= {"peak_mean": 34, "peak_std": 4, "taper_width": 4, "spin_std": 0.12, "kappa": 2.7}
    free = {"log10_fraction": -2.8, "log10_astrophysical_rate": 1.3, "spin_mean": 0.2}
    keys = {"kind": "pbh", "astrophysical": "power_law_peak"}
    campaign = CAMPAIGN | {"found": 20_000, "chirp_mass_range": [3.0, 150.0]}
    simulation = {"mode": "exact", "selection": {"campaign": campaign}}
    simulation["population"] = keys | FIXED | stars | free
    (tmp_path / "mixed.toml").write_text(tomli_w.dumps(simulation))
    path = simulate(tmp_path / "mixed.toml", tmp_path / "simulated", serial=True)
    study = tomllib.loads(path.read_text())
    study["models"] = {"mixed": keys | {"priors": FIXED, "astrophysical_priors": stars}}
    study["sampler"] = {"chains": 2, "target_ess": 200, "evidence": False, "max_variance": 4}
    path.write_text(tomli_w.dumps(study))
    row = run_study(path, tmp_path / "mixed.zarr", serial=True).isel(fit=0)

    truth = 1 - 10**1.3 / tomllib.loads(path.with_name("truth.toml").read_text())["rate"]
    results = open_results(tmp_path / "mixed.zarr")
    share = results.fit().parts[0][0].posterior["primordial_share"]
    assert row["primordial_share_median"] == share.median()
    assert share.std() < 0.1  # the prior's is 0.35
    assert abs(share.mean() - truth) < 3 * share.std()
    table, *_ = primordial_sections(results)[0].items
    assert table.header[-1] == "primordial share"


@pytest.mark.slow
def test_figures_never_run_a_law_that_a_store_names(tmp_path):
    (tmp_path / "laws.py").write_text(LAW.format(mark=str(tmp_path / "ran"), scale=45))
    own = {"kind": "pbh", "accretion": "laws:Steady", "chi_eff_width": 0.2, "priors": FIXED}
    sampler = {"evidence": False, "target_ess": 20, "max_variance": 1e6}
    study = write_study(
        write_inputs(tmp_path), models={"mixture": None, "own": own}, sampler=sampler
    )
    run_study(study, tmp_path / "own.zarr", serial=True)
    (tmp_path / "ran").unlink()
    _instantiate.cache_clear()

    results = open_results(tmp_path / "own.zarr")
    table, corner, spins, population, rate = primordial_sections(results)[0].items
    assert corner.name == "pbh-corner"
    assert not (tmp_path / "ran").exists()
    assert any("effective samples" in note for note in table.notes)
    assert [len(each.figure.axes) for each in (spins, population, rate)] == [3, 3, 1]
    band = fitted_spin_band(results, pbh_figures.spin_fit(results))
    unspun = band.sel(mass_1_source=5, mass_ratio=0.85, method="nearest")
    assert unspun == pytest.approx(2 * 0.2, abs=0.005)
