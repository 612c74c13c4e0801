import hashlib
import re
import shutil

import numpy as np
import pytest

from tests.workflow.readers.files import STUDY, posterior, write_columns, write_injections
from vamana_core.detection.noise import lal_curve_names
from vamana_core.errors import InputError
from vamana_workflow.configuration import load_study
from vamana_workflow.inputs import read_inputs, read_selection
from vamana_workflow.readers.posteriors.flat import write_flat_posterior

NAMES = ["GW150914", "GW190521_074359", "S190814bv"]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my study [1]"
    (folder / "events").mkdir(parents=True)
    for seed, name in enumerate(NAMES):
        write_flat_posterior(folder / "events" / f"{name}_pe.hdf5", posterior(seed))
    write_injections(folder / "found.hdf")
    return folder


def study(folder, old="", new=""):
    (folder / "study.toml").write_text(STUDY.replace(old, new, 1))
    return load_study(folder / "study.toml")


def read(folder, catalog=""):
    return read_inputs(study(folder, "[selection]", f"{catalog}\n[selection]"))


def names(inputs):
    return [event.name for event in inputs.events]


def test_events_selection_and_sources(folder):
    inputs = read(folder)
    assert names(inputs) == list(inputs.priors) == NAMES
    assert len(inputs.selection) == 50
    assert list(inputs.sources) == [*(f"events/{name}_pe.hdf5" for name in NAMES), "found.hdf"]
    for name, digest in inputs.sources.items():
        assert digest == hashlib.sha256((folder / name).read_bytes()).hexdigest()


def test_a_folder_yields_its_events_and_names_the_rest(folder):
    (folder / "events" / "README.md").write_text("notes")
    (folder / "events" / "._GW150914_pe.hdf5").write_text("left by macOS")
    with pytest.warns(UserWarning, match=r"not read as events: README\.md\.$"):
        assert names(read_inputs(study(folder, "events/*.hdf5", "events"))) == NAMES


def test_include_exclude_and_override(folder):
    assert names(read(folder, 'exclude = ["gw150914"]')) == NAMES[1:]
    assert names(read(folder, 'include = "S190814bv"')) == NAMES[2:]
    own = 'overrides.GW150914.prior = { masses = "source_components", distance = "source_frame" }'
    distances = [prior.distance for prior in read(folder, own).priors.values()]
    assert distances == ["source_frame", "euclidean", "euclidean"]


def test_a_subset_depends_on_the_seed_and_the_name_alone(folder):
    whole = read(folder).events[2].samples
    part = read(folder, "max_samples = 100").events[2].samples
    alone = read(folder, 'max_samples = 100\ninclude = "S190814bv"').events[0].samples
    reseeded = read_inputs(study(folder, "[catalog]", "seed = 2\n[catalog]\nmax_samples = 100"))
    np.testing.assert_array_equal(part.weight, alone.weight)
    np.testing.assert_allclose(part.weight, 4 * whole.weight[np.isin(whole.spin_1z, part.spin_1z)])
    assert not np.array_equal(part.weight, reseeded.events[2].samples.weight)


def test_separate_runs_add_within_the_masses_that_both_span(folder):
    def volume(files):
        return read_selection(study(folder, '"found.hdf"', files))[0].weight.sum()

    def write(name, heaviest, ndraw):
        masses, ratios = np.linspace(5, heaviest, 50), np.ones(50)
        write_injections(folder / name, ndraw=ndraw, mch_rec=masses, q_rec=ratios)

    write("first.hdf", 50, 1000), write("second.hdf", 52, 5000), write("wide.hdf", 140, 5000)
    first, second, wide = map(volume, ('"first.hdf"', '"second.hdf"', '"wide.hdf"'))
    assert volume('["first.hdf", "second.hdf"]') == pytest.approx(first + second)
    assert first + 0.2 * wide < volume('["first.hdf", "wide.hdf"]') < first + 0.5 * wide


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("*.hdf5", "*.h5", "*.h5: matches no file"),
        ("found.hdf", "fund.hdf", "fund.hdf: no such file. Did you mean 'found.hdf'"),
        ('"found.hdf"', '["found.hdf", "found.hdf"]', "List each run once"),
        ('"events/*.hdf5"', '["events", "events/GW15*"]', "GW150914 is given twice"),
        ("prior =", "# prior =", "GW150914_pe.hdf5: does not record its sampling prior"),
        ('"euclidean"', '"euclidean", max_spin = 0.5', "beyond the prior's max_spin"),
        ("prior =", 'exclude = ["GW150915"]\nprior =', "Did you mean 'GW150914'"),
        ("prior =", 'include = ["GW190521"]\nprior =', "Did you mean 'GW190521_074359'"),
        ("prior =", "include = []\nprior =", "leaves no event"),
        ("prior =", "overrides.GW1.prior =", "catalog.overrides names 'GW1'"),
    ],
)
def test_mistakes(folder, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_inputs(study(folder, old, new))


def test_a_thinned_and_rounded_copy_is_the_same_event(folder):
    columns = {name: column[::-3].astype("f4") for name, column in vars(posterior(0)).items()}
    write_columns(folder / "events" / "first.hdf5", columns)
    with pytest.raises(InputError, match="Exclude GW150914 or first"):
        read(folder)
    assert names(read(folder, 'exclude = "first"')) == NAMES


def test_a_second_analysis_is_the_same_event_but_a_second_merger_that_day_is_not(folder):
    write_flat_posterior(folder / "events" / "GW190521.hdf5", posterior(8, mass=150))
    write_flat_posterior(folder / "events" / "S190814c.hdf5", posterior(9))
    assert len(read(folder).events) == 5
    write_flat_posterior(folder / "events" / "S150914a.hdf5", posterior(10))
    with pytest.raises(InputError, match="agree in date"):
        read(folder)


def test_a_campaign_needs_no_events(folder):
    shutil.rmtree(folder / "events")
    frequency = np.geomspace(10, 2048, 50)
    np.savetxt(folder / "h1.txt", np.c_[frequency, np.full(50, 1e-23)])
    table = f"""[selection.campaign]
        snr_threshold = 10
        waveform = "imrphenomd"
        [[selection.campaign.epochs]]
        days = 30
        asd.h1 = "h1.txt"
        psd.L1 = "{next(name for name in lal_curve_names() if "aLIGO" in name).lower()}"
        """
    old = '[selection]\ninjections = "found.hdf"'
    campaign, sources = read_selection(study(folder, old, table))
    assert (campaign.snr_threshold, list(campaign.epochs[0].noise)) == (10, ["H1", "L1"])
    assert (campaign.waveform, list(sources)) == ("IMRPhenomD", ["h1.txt"])
    with pytest.raises(InputError, match=r"study\.toml: no file is called 'h1': LAL has no"):
        read_selection(study(folder, old, table.replace("h1.txt", "h1")))


@pytest.mark.parametrize(("catalogue", "n_events"), [("o1o2", 10), ("gwtc3", 70)])
def test_real_catalogues(tmp_path, real_data, catalogue, n_events):
    (tmp_path / "events").symlink_to(real_data / catalogue / "events")
    (tmp_path / "found.hdf").symlink_to(real_data / "o1o2" / "o1o2_bbhpop_siminj.hdf")
    inputs = read(tmp_path, "min_secondary_mass = 2.5")  # GW190814 is among them
    assert (len(inputs.events), names(inputs)[0], len(inputs.selection)) == (
        n_events,
        "GW150914",
        37767,
    )
    assert all(np.isfinite(event.samples.weight).all() for event in inputs.events)
