import csv
import re
from datetime import datetime, timedelta

import pytest

from tests.workflow.readers.files import posterior
from tests.workflow.readers.releases import analytic, write_metafile, write_table
from vamana_core.errors import InputError
from vamana_core.sampling_prior import SamplingPrior
from vamana_workflow.configuration import load_study
from vamana_workflow.inputs import events as events_module
from vamana_workflow.inputs.events import read_events
from vamana_workflow.readers.event_names import event_key
from vamana_workflow.readers.far_table import read_far_table
from vamana_workflow.readers.posteriors.flat import write_flat_posterior

NAMES = ["GW150914_095045", "GW190521_030229", "GW190521_074359"]
RECORDED = SamplingPrior("source_components", "source_frame", 0.9, cosmology="Planck18")
DECLARED = 'prior = { masses = "detector_chirp_mass_ratio", distance = "euclidean" }'
FAR = "event,far\nGW150914,1e-7\nGW190521,2\nGW190521_074359,0.25\nGW200129_065458,0.1\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "events").mkdir()
    for seed, name in enumerate(NAMES):
        write_flat_posterior(tmp_path / "events" / f"{name}.h5", posterior(seed), RECORDED)
    return tmp_path


def read(folder, catalog="", selection=""):
    (folder / "study.toml").write_text(
        f'[catalog]\nevents = "events"\n{catalog}\n[selection]\ninjections = "found.hdf"\n'
        f'{selection}\n[models.m]\nkind = "chirp_mass_mixture"\n'
    )
    return read_events(load_study(folder / "study.toml"))


def cut(folder, threshold, table=FAR, catalog=""):
    (folder / "far.csv").write_text(table)
    selection = f"far_threshold = {threshold}" if threshold else ""
    return read(folder, f'far_table = "far.csv"\n{catalog}', selection)


def test_an_override_beats_the_file_which_beats_the_catalogue(folder):
    write_table(folder / "events" / "typed.csv", vars(posterior(5)))
    override = (
        'overrides.GW150914.prior = { masses = "detector_components", distance = "euclidean" }'
    )
    catalog = read(folder, f"{DECLARED}\n{override}")
    assert [origin.prior_origin for origin in catalog.origins.values()] == [
        "overridden",
        "recorded",
        "recorded",
        "declared",
    ]
    assert [prior.masses for prior in catalog.priors.values()][::3] == [
        "detector_components",
        "detector_chirp_mass_ratio",
    ]
    assert catalog.priors[NAMES[1]] == RECORDED


def test_the_catalogues_prior_does_not_hide_one_that_is_recorded(folder):
    priors = analytic(luminosity_distance="Uniform(minimum=10, maximum=1000)")
    write_metafile(folder / "events" / "own.h5", {"run": priors})
    with pytest.raises(InputError, match=r"own\.h5: records a prior .*luminosity_distance Uniform"):
        read(folder, DECLARED)


def test_the_catalogues_prior_must_agree_with_a_part_that_is_recorded(folder):
    priors = {key: text for key, text in analytic().items() if key != "luminosity_distance"}
    write_metafile(folder / "events" / "own.h5", {"run": priors}, seed=7)
    with pytest.raises(InputError, match=r"own\.h5: records a prior with masses = detector_comp"):
        read(folder, DECLARED)


def test_names_a_second_apart_are_one_event(folder):
    write_flat_posterior(folder / "events" / "GW150914_095044.h5", posterior(8), RECORDED)
    with pytest.raises(InputError, match="one event twice: their times are within 2 seconds"):
        read(folder)


def test_a_threshold_that_cannot_cut_both_halves_alike_is_refused(folder):
    with pytest.raises(InputError, match="would admit more injections but no more events"):
        cut(folder, 2, FAR.replace(",2\n", ",0.5\n"))
    with pytest.raises(InputError, match="would leave out GW150914_095045, but it does not cut"):
        cut(folder, 1, FAR.replace("1e-7", "3"))
    with pytest.warns(UserWarning, match="cuts only the injections"):
        read(folder, selection="far_threshold = 0.25")


def test_labels_for_all_and_for_one(folder):
    for seed, name in enumerate(["one", "two"]):
        write_metafile(folder / "events" / f"{name}.h5", dict.fromkeys("AB", analytic()), seed=seed)
    catalog = read(folder, 'label = "A"\noverrides.two.label = "B"')
    assert [origin.label for origin in catalog.origins.values()] == ["", "", "", "A", "B"]
    assert [len(event.samples) for event in catalog.events[3:]] == [100, 200]
    with pytest.raises(InputError, match=r"GW150914_095045\.h5: has no labels"):
        read(folder, 'overrides.GW150914.label = "B"')
    write_flat_posterior(folder / "events" / "extract.h5", posterior(6), RECORDED, label="B")
    with pytest.raises(InputError, match=r"extract\.h5: has no label 'A'. It holds B"):
        read(folder, 'label = "A"')


@pytest.mark.parametrize("setting", [DECLARED, 'label = "A"'])
def test_a_setting_that_no_event_takes_is_reported(folder, setting):
    with pytest.warns(UserWarning, match=f"catalog.{setting.split()[0]} has no effect"):
        read(folder, setting)


def test_a_short_name_is_one_event_only(folder):
    assert read(folder, 'exclude = "gw190521"').choice.left_out == {NAMES[1]: "excluded"}


def test_neutron_stars_are_named_together(folder):
    for seed, name in enumerate(["GW170817", "GW190425"], start=7):
        write_flat_posterior(folder / "events" / f"{name}.h5", posterior(seed, mass=1.9), RECORDED)
    with pytest.raises(InputError, match=r"neutron-star .* GW170817 \(1\.\d+\), GW190425"):
        read(folder)
    assert len(read(folder, "min_secondary_mass = 1").events) == 5


def test_a_large_file_is_known_by_the_samples_read(folder, monkeypatch):
    monkeypatch.setattr(events_module, "_MAX_BYTES_HASHED", 0)
    before = read(folder).sources
    write_flat_posterior(folder / "events" / f"{NAMES[0]}.h5", posterior(9), RECORDED)
    after = read(folder).sources
    assert [before[file] == after[file] for file in after] == [False, True, True]
    assert all(re.fullmatch("samples:[0-9a-f]{64}", digest) for digest in after.values())


def test_the_threshold_cuts_events_aloud(folder):
    with pytest.warns(UserWarning, match=r"leaves out GW190521_030229 \(2\)"):
        catalog = cut(folder, 1)
    assert [event.name for event in catalog.events] == NAMES[::2]
    assert catalog.choice.far == {NAMES[0]: 1e-7, NAMES[2]: 0.25}
    assert (catalog.choice.absent, "far.csv" in catalog.sources) == (("GW200129_065458",), True)


def test_include_decides_a_tie(folder):
    assert len(cut(folder, 0.25, catalog=f"include = {NAMES[::2]}").events) == 2


@pytest.mark.parametrize(
    ("threshold", "table", "message"),
    [
        (1e-9, FAR, "far.csv: no event has a far below far_threshold = 1e-09"),
        (0.25, FAR, "far.csv: gives GW190521_074359 a far of exactly"),
        (1, FAR.replace("0.25", ""), "far.csv: gives no far for GW190521_074359"),
        (1, FAR.replace("GW190521,2\n", ""), "far.csv: gives no far for GW190521_030229"),
        (
            1,
            FAR + "GW150914_095045,3",
            "far.csv: gives GW150914_095045 two rates, on lines 2 and 6",
        ),
        (1, FAR.replace("far", "ifar"), "far.csv: has no column far"),
        (1, FAR.replace("0.25", "-1"), "far.csv: far is -1 on line 4"),
        (None, FAR, "study.toml: catalog.far_table needs far_threshold"),
    ],
    ids=range(8),
)
def test_mistakes_in_the_cut(folder, threshold, table, message):
    with pytest.raises(InputError, match=re.escape(message)):
        cut(folder, threshold, table)


def test_gwoscs_table_passes_the_published_sample_of_gwtc3(real_data):
    folder = real_data / "gwosc-events"
    table = read_far_table(folder / "api_v2_event-versions.csv")
    with (folder / "population-bbh-events.tsv").open() as file:
        sample = [r["event"] for r in csv.DictReader(file, delimiter="\t") if r["gwtc3"] == "1"]
    assert [table[event_key(name)][1] < 1 for name in sample] == [True] * 69
    # These changed sides between GWTC-2 and GWTC-2.1.
    assert (table["gw190514_065416"][1], table["gw190719_215514"][1]) == (2.8, 0.63)


def test_long_names_agree_with_gwoscs_times(real_data):
    with (real_data / "gwosc-events" / "api_v2_event-versions.csv").open() as file:
        times = {
            r["name"]: r["gps"] for r in csv.DictReader(file) if re.fullmatch(r"GW\d{6}", r["name"])
        }
    assert len(times) == 15
    for name, gps in times.items():
        leap_seconds = 17 if name < "GW17" else 18
        utc = datetime(1980, 1, 6) + timedelta(seconds=float(gps) - leap_seconds)
        assert (
            abs(datetime.strptime(event_key(name), "gw%y%m%d_%H%M%S") - utc).total_seconds() < 1.5
        )
