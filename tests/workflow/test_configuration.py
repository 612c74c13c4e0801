import json
import math
import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.workflow.readers.files import STUDY
from vamana_core.errors import InputError
from vamana_workflow.configuration import Study, load_study

ROOT = Path(__file__).parents[2]
CAMPAIGN = STUDY.replace(
    '[selection]\ninjections = "found.hdf"',
    "[[selection.campaign.epochs]]\ndays = 10\n"
    'asd = { H1 = "h1.txt", L1 = "aLIGOZeroDetHighPower" }',
)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "study.toml"

    def load(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_study(path)

    return load


def test_defaults_and_paths(load):
    study = load(STUDY)
    model = study.models["mixture"]
    assert (model.n_components, model.r_eff, model.redshift_evolution) == ((5,), (0.0,), None)
    assert (model.priors.preset, model.priors.q_min) == ("auto", None)
    assert (study.sampler.chains, study.sampler.target_ess) == (4, 1000)
    assert study.selection.injections == (study.path.parent / "found.hdf",)


def test_prior_ranges_replace_a_presets(load):
    priors = (
        load(STUDY + 'priors = { preset = "GWTC3", q_min = [0.2, 0.9], kappa = 2 }')
        .models["mixture"]
        .priors
    )
    assert (priors.preset, priors.q_min, priors.kappa) == ("gwtc3", (0.2, 0.9), (2, 2))


def test_a_bare_word_is_a_lal_curve(load):
    study = load(CAMPAIGN)
    noise = study.selection.campaign.epochs[0].asd
    assert noise == {"H1": study.path.parent / "h1.txt", "L1": "aLIGOZeroDetHighPower"}


@pytest.mark.parametrize("text", [STUDY, CAMPAIGN])
def test_the_resolved_study_survives_json(load, text):
    study = load(text + "[sampler]\nmax_variance = inf")
    again = Study.model_validate(
        json.loads(json.dumps(study.model_dump(mode="json"), allow_nan=False))
    )
    assert again == study
    assert again.sampler.max_variance == math.inf


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + STUDY,
        STUDY.replace("\n", "\r\n"),
        STUDY.replace("euclidean", "Euclidean ").replace("detector_c", "Detector-C"),
        'cosmology = "planck15"\n' + STUDY,
        STUDY + "n_components = 5.0\nr_eff = [0, -0.0]\n[sampler]\nmax_updates = 1e7",
        STUDY.replace('"found.hdf"', '["./found.hdf"]'),
    ],
)
def test_other_ways_to_type_the_same_study(load, text):
    assert repr(load(text)) == repr(load(STUDY))


def test_home_folder(load, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    study = load(STUDY.replace("found.hdf", "~/found.hdf"))
    assert study.selection.injections == (tmp_path / "found.hdf",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STUDY + "n_component = 3", "models.mixture: unknown key 'n_component'. Did you mean 'n_c"),
        (STUDY + "seed = 3", "It belongs at the top"),
        (STUDY + "[Sampler]", "Did you mean 'sampler'"),
        (STUDY + "n_components = [3, 51]", "n_components[2] is 51"),
        (STUDY + "n_components = 2.5", "is 2.5. It should be a valid integer"),
        (STUDY + "n_components = true", "Give a number"),
        (STUDY + "n_components = []", "at least one"),
        (STUDY + "r_eff = 1", "less than 1"),
        (STUDY + "r_eff = nan", "r_eff[1] is nan"),
        (STUDY + "r_eff = 0,2", "not valid TOML"),
        (STUDY + 'priors = "o102"', "Did you mean 'o1o2'"),
        (STUDY + "priors.kappa = [2]", "as [low, high]"),
        (STUDY + "[sampler]\nchains = 1", "sampler.chains is 1"),
        (STUDY + "[sampler]\ntarget_ess = 32001", "Add chains"),
        (STUDY + "[sampler]\nmax_variance = nan", "max_variance is nan"),
        (STUDY.replace("[models.mixture]", "[models]"), "[models.mixture]"),
        (STUDY.replace('injections = "found.hdf"', ""), "exactly one"),
        (STUDY.replace(', distance = "euclidean"', ""), "catalog.prior.distance is missing"),
        (STUDY.replace("[catalog]", '[catalog]\ninclude = "a"\nexclude = "b"'), "Keep one"),
        (STUDY.replace("found.hdf", "data\\new.hdf"), "with / between"),
        ('cosmology = "Plank15"\n' + STUDY, "Planck15"),
        (CAMPAIGN.replace("L1", "h1"), "a detector twice"),
        (CAMPAIGN + "[selection.campaign]\nfound = 1e9", "20000000"),
        (CAMPAIGN + '[selection.campaign]\nwaveform = ""', "unknown waveform"),
        (STUDY + "r_eff =\xa00.2", "in 'r_eff =\\xa00.2'"),
        (STUDY.encode("utf-16"), "UTF-8"),
        (STUDY + "#" * 10**6, "1 MB"),
        ("", "is empty"),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_mistakes_name_the_file_and_the_cause(load, text, message):
    with pytest.raises(InputError, match=r"study\.toml: .*" + re.escape(message)):
        load(text)


@given(st.integers(0, len(CAMPAIGN)), st.integers(0, 8), st.text('[]{}"=,.\n\\01aé', max_size=4))
def test_any_slip_of_the_keyboard_is_a_study_or_an_input_error(load, start, length, typed):
    with suppress(InputError):
        load(CAMPAIGN[:start] + typed + CAMPAIGN[start + length :])


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("workflow/examples/*.toml")), ids=lambda p: p.stem
)
def test_examples_load(path):
    assert load_study(path).models


def test_the_manuals_study_loads(load):
    manual = (ROOT / "docs" / "study-file.md").read_text()
    assert load(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)[0]).models
