import re

import h5py
import numpy as np
import pytest

from tests.workflow.readers.files import STUDY, write_columns, write_injections
from tests.workflow.readers.injections import sets
from vamana_core.cosmology import named_cosmology
from vamana_core.errors import InputError
from vamana_workflow.configuration import load_study
from vamana_workflow.inputs import read_selection
from vamana_workflow.readers.injections import read_injections

pytestmark = pytest.mark.filterwarnings("error")

SIZE = 3000
ROWS = sets.draw(SIZE)
EARLY = np.arange(SIZE) < 1200
SEARCHED = ["cartesian", "polar", "o4", "o3"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "found.hdf"


def read(path, far_threshold=1.0, **thresholds):
    cosmology = named_cosmology("Planck15")
    return read_injections(path, cosmology, far_threshold=far_threshold, **thresholds)


def refused(message):
    return pytest.raises(InputError, match=f"found.hdf.*: .*{re.escape(message)}")


def selection(folder, lines):
    (folder / "study.toml").write_text(STUDY.replace('injections = "found.hdf"', lines))
    return read_selection(load_study(folder / "study.toml"))[0]


def with_early_runs(path, layout, snr=ROWS["snr"]):
    rows = ROWS | {"far": np.where(EARLY, np.inf, ROWS["far"]), "snr": snr}
    if layout == "o3":
        return sets.write_o3(path, rows, name=np.where(EARLY, [b"o1", b"o2"] * 1500, b"o3"))
    return sets.write_mixture(path, rows, **{sets.SNR: np.where(EARLY, snr, 0)})


def write_plain(path, changes=(), **attributes):
    names = {"mass_1_source": "mass1_source", "mass_2_source": "mass2_source"}
    names |= {"spin_1z": "spin1z", "spin_2z": "spin2z", "redshift": "redshift"}
    columns = {name: ROWS[theirs] for name, theirs in names.items()}
    columns |= {"draw_density": np.full(SIZE, 1e-3)} | dict(changes)
    return write_columns(path, columns, **{"n_drawn": 1e5, "analysis_time_yr": 1} | attributes)


@pytest.mark.parametrize("layout", SEARCHED)
@pytest.mark.parametrize("far", [0.25, 1, 4])
def test_any_search_may_find_an_injection(path, layout, far):
    found = read(sets.WRITERS[layout](path, ROWS), far)
    np.testing.assert_equal(found.redshift, ROWS["redshift"][ROWS["far"] < far])


def test_a_search_that_reports_nan_missed_the_injection(path):
    changes = {"gstlal_far": np.full(SIZE, np.nan), "cwb-bbh_far": ROWS["far"]}
    assert len(read(sets.write_o4(path, ROWS, **changes))) == np.sum(ROWS["far"] < 1)


@pytest.mark.parametrize("layout", ["o3", "mixture"])
@pytest.mark.parametrize("snr", [None, 8, 13])
def test_the_snr_judges_o1_and_o2_alone(path, layout, snr):
    found = read(with_early_runs(path, layout), 0.01, snr_threshold=snr)
    expected = np.where(EARLY, ROWS["snr"] > (snr or 10), ROWS["far"] < 0.01)
    np.testing.assert_equal(found.redshift, ROWS["redshift"][expected])


def test_the_default_threshold_is_announced(path):
    with pytest.warns(UserWarning, match="far_threshold is not set"):
        assert len(read(sets.write_o3(path, ROWS), None)) == np.sum(ROWS["far"] < 1)


def test_o4_leaves_out_its_engineering_run(path):
    time = np.where(EARLY, 1367000000, 1370000000)
    whole = read(sets.write_o4(path, ROWS))
    with pytest.warns(UserWarning, match="outside the observing runs"):
        kept = read(sets.write_o4(path, ROWS, time_geocenter=time))
    np.testing.assert_allclose(kept.weight, whole.weight[~EARLY[ROWS["far"] < 1]])


@pytest.mark.parametrize("layout", SEARCHED)
def test_a_threshold_that_finds_nothing(path, layout):
    sets.WRITERS[layout](path, ROWS | {"far": ROWS["far"] + 1e-3})
    with refused("far_threshold = 1e-05 per year finds none of its 3,000 injections"):
        read(path, 1e-5)


@pytest.mark.parametrize("layout", ["o3", "mixture"])
def test_a_threshold_that_finds_nothing_in_some_runs(path, layout):
    with refused("snr_threshold = 1e+06 finds none of its 1,200 semi-analytic"):
        read(with_early_runs(path, layout), snr_threshold=1e6)


def test_thresholds_that_a_file_cannot_honour(path):
    with refused("cannot be cut at 0.25. Set far_threshold = 1"):
        read(sets.write_extract(path, ROWS), 0.25)
    with refused("records no false-alarm rates"):
        read(write_injections(path))
    with refused("has no semi-analytic injections"):
        read(sets.write_o3(path, ROWS), snr_threshold=10)
    with refused("cannot be cut at snr_threshold = 5"):
        read(with_early_runs(path, "o3", ROWS["snr"].clip(6)), snr_threshold=5)
    found_only = {name: column[ROWS["far"] < 1] for name, column in ROWS.items()}
    with refused("cut more tightly than far_threshold = 10"):
        read(sets.write_mixture(path, found_only), 10)


def test_the_plain_layout_with_and_without_a_cut(path):
    assert len(read(write_plain(path), None)) == SIZE
    assert len(read(write_plain(path, far_threshold=2), 2)) == SIZE
    with refused("Set far_threshold = 2"):
        read(path, 1)
    write_plain(path, {"snr": ROWS["snr"]})
    assert len(read(path, None, snr_threshold=12)) == np.sum(ROWS["snr"] > 12)
    with refused("n_drawn is missing"):
        read(write_plain(path, n_drawn=None), None)
    with refused("has no column draw_density"):
        read(write_plain(path, {"draw_density": None}), None)


@pytest.mark.parametrize("layout", sets.WRITERS)
def test_truncated_files(path, layout):
    content = sets.WRITERS[layout](path, ROWS).read_bytes()
    path.write_bytes(content[: len(content) // 2])
    with refused("is truncated"):
        read(path)


@pytest.mark.parametrize(
    ("layout", "column"),
    [
        ("cartesian", sets.CARTESIAN),
        ("cartesian", "weights"),
        ("cartesian", "o4a_cwb-bbh_far"),
        ("polar", sets.POLAR),
        ("polar", "spin2_polar_angle"),
        ("o4", "lnpdraw_spin1_azimuthal_angle"),
        ("o4", "z"),
        ("o3", "sampling_pdf"),
        ("o3", "spin1x"),
        ("extract", "prior"),
        ("extract", "time"),
    ],
)
def test_missing_columns(path, layout, column):
    sets.WRITERS[layout](path, ROWS, **{column: None})
    with pytest.raises(InputError, match=f"found.hdf: (has no (column )?{column}|time is missing)"):
        read(path)


@pytest.mark.parametrize(
    ("layout", "changes", "message"),
    [
        ("o3", {"sampling_pdf": np.zeros(SIZE)}, "sampling_pdf is 0"),
        ("o3", {"redshift": ROWS["redshift"][1:]}, "differ in length"),
        ("o3", {"redshift": np.full(SIZE, b"1")}, "wrong type"),
        ("o3", {"mass2_source": 3 * ROWS["mass1_source"]}, "mass ratio is 3"),
        ("polar", {"spin1_polar_angle": np.full(SIZE, 90.0)}, "in radians"),
        ("polar", {sets.POLAR: np.full(SIZE, np.nan)}, "is nan"),
        ("polar", {sets.POLAR: np.full(SIZE, -1e4)}, "the weight that follows"),
        ("o4", {"gstlal_far": np.full(SIZE, -1.0)}, "false-alarm rate of -1"),
        ("extract", {"total": [10]}, "its count of draws is 10"),
    ],
)
def test_bad_values(path, layout, changes, message):
    with refused(message):
        read(sets.WRITERS[layout](path, ROWS, **changes))


def test_an_oversized_table_is_refused_unread(path):
    with h5py.File(sets.write_mixture(path, ROWS), "r+") as file:
        dtype = file.pop("events").dtype
        file.create_dataset("events", (10**12,), dtype, chunks=(100,))
    with refused("50,000,000"):
        read(path)


def test_separate_runs_add_and_overlapping_ones_are_refused(tmp_path):
    sets.write_o3(tmp_path / "o3.hdf", ROWS)
    sets.write_o4(tmp_path / "o4.hdf", sets.draw(500, 1))
    write_injections(tmp_path / "o1o2.hdf")
    lines = 'injections = ["o1o2.hdf", "o3.hdf", "o4.hdf"]\nfar_threshold = 0.5'
    parts = [read(tmp_path / "o1o2.hdf", None), *(read(tmp_path / f"o{n}.hdf", 0.5) for n in "34")]
    joined = selection(tmp_path, lines)
    common = [part.weight[np.isin(part.redshift, joined.redshift)] for part in parts]
    assert all(map(len, common))
    assert joined.weight.sum() == pytest.approx(np.concatenate(common).sum())
    sets.write_mixture(tmp_path / "found.hdf", sets.draw(500, 2))
    with refused("the same dates as"):
        selection(tmp_path, lines.replace("o4.hdf", "found.hdf"))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('injections = "found.hdf"\nfar_threshold = 0', "far_threshold"),
        ('injections = "none"\nsnr_threshold = 9', "snr_threshold cuts files of injections"),
        ('injections = "found.hdf"\nfar_threshold = 1', "records no false-alarm rates"),
    ],
)
def test_thresholds_in_a_study(path, lines, message):
    write_injections(path)
    with pytest.raises(InputError, match=message):
        selection(path.parent, lines)
