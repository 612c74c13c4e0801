import json
import re
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.workflow.readers.files import posterior
from tests.workflow.readers.releases import (
    SOURCE_FRAME,
    SQUARED,
    analytic,
    write_bilby_json,
    write_metafile,
)
from vamana_core.errors import InputError
from vamana_core.sampling_prior import SamplingPrior
from vamana_workflow.readers.posteriors import read_posterior
from vamana_workflow.readers.posteriors.bilby_priors import PRIOR_KEYS, interpret_priors

SQUARED_PRIOR = SamplingPrior("detector_components", "euclidean", 0.99)
LVK = replace(SQUARED_PRIOR, distance="source_frame", cosmology="Planck15_LAL")
UNIFORM = "Uniform(minimum=0.1, maximum=100)"
NO_TILTS = dict.fromkeys(["a_1", "a_2", "tilt_1", "tilt_2"])
ALIGNED = (
    "bilby.gw.prior.AlignedSpin(a_prior=Uniform(minimum=0, maximum=0.8, name=None), "
    "z_prior=Uniform(minimum=-1, maximum=1, name=None), name='chi', minimum=-0.8, maximum=0.8)"
)
LAMBDA_CDM = "LambdaCDM(name=None, H0=<Quantity 67.9 km / (Mpc s)>, Om0=0.3065, Ode0=0.6935)"
OLD_VOLUME = (
    'UniformComovingVolume(minimum=100.0, cosmology=FlatLambdaCDM(name="Planck15", H0=67.7 km / '
    "(Mpc s), Om0=0.307, m_nu=[0.   0.   0.06] eV), latex_label='$(d_L$', unit=Unit(\"Mpc\"))"
)
O3_LABELS = {"C01:IMRPhenomXPHM": analytic(), "C01:Mixed": None, "C01:SEOBNRv4PHM": None}
O3_NAME = "IGWN-GWTC3p0-v2-GW200129_065458_PEDataRelease_mixed_{}.h5"
O4_NAME = "IGWN-GWTC4p0-0f954158d_720-GW230601_224134-combined_PEDataRelease.hdf5"
O4 = analytic(luminosity_distance=SOURCE_FRAME)
XPHM, SEOB = "IMRPhenomXPHM-SpinTaylor", "SEOBNRv5PHM"


def both(name, text):
    return {f"{name}_1": text, f"{name}_2": text}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {}),
        ({"chirp_mass": UNIFORM, "mass_ratio": UNIFORM}, {"masses": "detector_chirp_mass_ratio"}),
        ({"chirp_mass": None, "mass_ratio": None} | both("mass", UNIFORM), {}),
        (
            {
                "chirp_mass": None,
                "mass_ratio": None,
                "mass_1_source": UNIFORM,
                "mass_2_source": UNIFORM,
            },
            {"masses": "source_components"},
        ),
        ({"luminosity_distance": SOURCE_FRAME}, vars(LVK)),
        ({"luminosity_distance": SOURCE_FRAME.replace("'Planck15_LAL'", LAMBDA_CDM)}, vars(LVK)),
        (
            {"luminosity_distance": OLD_VOLUME},
            {"distance": "comoving_volume", "cosmology": "Planck15"},
        ),
        (both("tilt", None) | both("cos_tilt", "Uniform(minimum=-1, maximum=1)"), {}),
        (NO_TILTS | both("chi", ALIGNED), {"max_spin": 0.8}),
        (
            NO_TILTS | both("chi", "Uniform(minimum=-0.99, maximum=0.99)"),
            {"spins": "uniform_aligned"},
        ),
    ],
)
def test_bilby_priors_as_text(changes, expected):
    assert interpret_priors(analytic(**changes)).prior == replace(SQUARED_PRIOR, **expected)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"mass_ratio": UNIFORM}, "mass_ratio Uniform(minimum=0.1, maximum=100)"),
        ({"luminosity_distance": UNIFORM}, "luminosity_distance Uniform"),
        ({"luminosity_distance": SQUARED.replace("alpha=2", "alpha=1")}, "PowerLaw(alpha=1,"),
        ({"luminosity_distance": SOURCE_FRAME.replace("Planck15_LAL", "mine")}, "cosmology mine"),
        ({"a_2": "Uniform(minimum=0, maximum=0.05)"}, "maximum=0.05"),
        (both("a", "Uniform(minimum=0.5, maximum=0.99)"), "minimum=0.5"),
        (both("tilt", "Sine(minimum=0, maximum=1.57)"), "maximum=1.57"),
        (both("tilt", "0.0"), "tilt_1 fixed"),
    ],
)
def test_priors_that_cannot_be_divided_out(changes, cause):
    prior, note, foreign, _ = interpret_priors(analytic(**changes))
    assert prior is None and foreign and cause in note


@given(st.sampled_from(PRIOR_KEYS), st.text("Uniform(a=,'[]).1e-") | st.floats() | st.none())
def test_any_entry_gives_a_verdict(key, entry):
    record = interpret_priors(analytic() | {key: entry})
    assert record.prior is None and record.foreign


@pytest.mark.parametrize("extension", ["json", "hdf5"])
def test_a_result_that_bilby_wrote(tmp_path, extension):
    bilby, pandas = pytest.importorskip("bilby"), pytest.importorskip("pandas")
    priors = bilby.gw.prior.BBHPriorDict()
    bilby.core.utils.random.seed(0)
    draws = pandas.DataFrame(priors.sample(50))
    bilby.gw.result.CBCResult(
        label="run", outdir=tmp_path, priors=priors, posterior=draws, search_parameter_keys=[]
    ).save_to_file(extension=extension)
    found = read_posterior(tmp_path / f"run_result.{extension}")
    assert found.prior == replace(LVK, cosmology="Planck15")
    full = bilby.gw.conversion.generate_mass_parameters(draws)
    np.testing.assert_allclose(found.samples.mass_2, full["mass_2"])
    np.testing.assert_allclose(found.samples.spin_1z, draws["a_1"] * np.cos(draws["tilt_1"]))


def test_bilby_json_with_a_null(tmp_path):
    columns = vars(posterior(0))
    path = write_bilby_json(tmp_path / "run.json", columns, analytic())
    assert read_posterior(path).prior == SQUARED_PRIOR
    write_bilby_json(path, columns | {"mass_1": [None, *columns["mass_1"][1:]]}, {})
    with pytest.raises(InputError, match=r"run\.json: mass_1 is nan in row 1"):
        read_posterior(path)


@pytest.mark.parametrize(
    ("name", "labels", "label", "size", "prior"),
    [
        (O3_NAME.format("cosmo"), O3_LABELS, "C01:Mixed", 200, LVK),
        (O3_NAME.format("nocosmo"), O3_LABELS, "C01:Mixed", 200, SQUARED_PRIOR),
        ("GW200129.h5", O3_LABELS, "C01:Mixed", 200, None),
        ("GW200129_no_cosmo.h5", {"mine": analytic()}, "mine", 100, None),
        ("GW200129.h5", {"mine": analytic()}, "mine", 100, SQUARED_PRIOR),
        (
            "GW190412.h5",
            {"C01:NRSur7dq4": None, "PublicationSamples": None},
            "PublicationSamples",
            200,
            SQUARED_PRIOR,
        ),
        (
            "GW190412_comoving.h5",
            {"PublicationSamples": analytic()},
            "PublicationSamples",
            100,
            LVK,
        ),
        (O4_NAME, {"C00:Mixed": None, "C00:NRSur7dq4": O4}, "C00:NRSur7dq4", 200, LVK),
        (O4_NAME, {"C00:Mixed": None, "C00:Mixed+XO4a": None}, "C00:Mixed", 100, LVK),
        ("renamed.h5", {f"C00:{XPHM}": O4, "C00:Mixed": None}, "C00:Mixed", 200, LVK),
        (
            "renamed.h5",
            {"C00:A": O4, "C00:B": analytic(), "C00:Mixed": None},
            "C00:Mixed",
            300,
            None,
        ),
        (
            O4_NAME,
            {f"C01:{XPHM}": O4, "C01:Mixed": None, "C01:NRSur7dq4": O4},
            "C01:NRSur7dq4",
            300,
            LVK,
        ),
        (O4_NAME, {f"C00:{XPHM}": O4, f"C00:{SEOB}": O4}, f"C00:{XPHM} + C00:{SEOB}", 200, LVK),
    ],
)
def test_the_label_and_prior_of_each_release(tmp_path, name, labels, label, size, prior):
    found = read_posterior(write_metafile(tmp_path / name, labels))
    assert (found.label, len(found.samples.mass_1), found.prior) == (label, size, prior)


def test_a_cosmo_file_is_in_the_cosmology_of_its_redshifts_also_through_a_link(tmp_path):
    path = write_metafile(tmp_path / O3_NAME.format("cosmo"), O3_LABELS, cosmology="Planck15")
    (link := tmp_path / "GW200129.h5").symlink_to(path)
    assert read_posterior(link).prior == replace(LVK, cosmology="Planck15")


def test_a_reweighted_analysis_has_lost_its_prior(tmp_path):
    with h5py.File(path := write_metafile(tmp_path / "own.h5", {"mine": analytic()}), "r+") as file:
        file["mine/meta_data/meta_data/reweighting"] = [b"uniform_in_comoving_volume"]
    assert read_posterior(path).prior is None


def test_labels_are_never_guessed_and_a_mixture_takes_only_its_own_siblings(tmp_path):
    low = O4 | both("a", "Uniform(minimum=0, maximum=0.85)")
    labels = {
        "C00:X:HighSpin": O4,
        "C00:X:LowSpin": low,
        "C00:Mixed:HighSpin": None,
        "C00:Mixed:LowSpin": None,
    }
    path = write_metafile(tmp_path / O4_NAME, labels)
    for label, message in [(None, "the label is ambiguous"), ("C00:Mixed", "has no label")]:
        with pytest.raises(InputError, match=f"{re.escape(O4_NAME)}: {message}.*C00:X:LowSpin"):
            read_posterior(path, label=label)
    limits = [
        read_posterior(path, label=f"c00:mixed:{s}spin").prior.max_spin for s in ("high", "low")
    ]
    assert limits == [0.99, 0.85]


def test_old_metafiles_and_json(tmp_path):
    columns = vars(posterior(0))
    rows = np.transpose(list(columns.values()))
    with h5py.File(tmp_path / "old.h5", "w") as file:
        file["posterior_samples/run/parameter_names"] = np.array(list(columns), "S")
        file["posterior_samples/run/samples"] = rows
    table = {"parameter_names": list(columns), "samples": rows.tolist()}
    (tmp_path / "old.json").write_text(json.dumps({"posterior_samples": {"run": table}}))
    new = {"run": {"posterior_samples": table, "priors": {"analytic": analytic()}}, "version": {}}
    (tmp_path / "new.json").write_text(json.dumps(new))
    for name, prior in [("old.h5", None), ("old.json", None), ("new.json", SQUARED_PRIOR)]:
        found = read_posterior(tmp_path / name)
        assert (found.label, found.prior) == ("run", prior)
        np.testing.assert_equal(vars(found.samples), columns)
