import re
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from astropy.cosmology import Planck15

from tests.workflow.readers.files import posterior, write_columns, write_injections
from vamana_core.cosmology import named_cosmology
from vamana_core.errors import InputError
from vamana_core.sampling_prior import SamplingPrior
from vamana_workflow.readers.event_names import event_name
from vamana_workflow.readers.injections import read_injections
from vamana_workflow.readers.posteriors import read_posterior
from vamana_workflow.readers.posteriors.flat import write_flat_posterior

COSMOLOGY = named_cosmology("Planck15")
COLUMNS = vars(posterior(0))


def refused(path, message):
    return pytest.raises(InputError, match=f"{re.escape(path.name)}: .*{re.escape(message)}")


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("GW150914_o1o2_BBH_1000.hdf5", "GW150914"),
        ("gw190521_074359.h5", "GW190521_074359"),
        ("IGWN-GWTC2p1-v2-GW190521_074359_PEDataRelease.h5", "GW190521_074359"),
        ("S190814bv_o3a_NSBH_1000.hdf5", "S190814bv"),
        ("runs190814b.hdf5", "runs190814b"),
        ("IGWN-GWTC4p0-0f954158d_720-GW230630_234532-combined.hdf5", "GW230630_234532"),
        ("H1L1V1-EXTRACT_POSTERIOR_150914_09H_50M_45UTC-0-1.hdf", "GW150914_095045"),
        ("GW170608/nest/posterior_samples.dat", "GW170608"),
        ("run7/posterior_samples.dat", "run7"),
        ("mine.csv.gz", "mine"),
    ],
)
def test_event_names(file, name):
    assert event_name(Path(file)) == name


def test_a_posterior_is_read_as_written_whatever_its_suffix(tmp_path):
    write_flat_posterior(tmp_path / "event.dat", posterior(0))
    np.testing.assert_equal(vars(read_posterior(tmp_path / "event.dat").samples), COLUMNS)


def test_a_flat_file_records_its_prior_and_label(tmp_path):
    prior = SamplingPrior("source_components", "source_frame", 0.9, "uniform_aligned", "Planck18")
    write_flat_posterior(path := tmp_path / "event.h5", posterior(0), prior, label="C01:Mixed")
    assert (read_posterior(path).prior, read_posterior(path).label) == (prior, "C01:Mixed")
    with refused(write_columns(path, COLUMNS, prior_masses="source_components"), "prior_distance"):
        read_posterior(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mass_1": np.r_[30, np.nan, COLUMNS["mass_1"][2:]]}, "mass_1 is nan in row 2"),
        ({"mass_2": -COLUMNS["mass_2"]}, "solar masses"),
        ({"mass_2": COLUMNS["mass_2"] * 2e30}, "solar masses"),
        ({"mass_2": COLUMNS["mass_2"][1:]}, "differ in length"),
        ({"mass_2": np.ones((200, 2))}, "not a column of numbers"),
        ({"mass_2": np.full(400, b"30")}, "not a column of numbers"),
        ({"luminosity_distance": COLUMNS["luminosity_distance"] / 1000}, "in Mpc"),
        ({"spin_1z": None, "spin_2z": None}, "has no spins: spin_1z and spin_2z"),
        ({"spin_2z": np.zeros(400)}, "has no spins: spin_2z is"),
        ({name: np.zeros(0) for name in COLUMNS}, "has 0 rows"),
        (dict.fromkeys(COLUMNS) | {"strain": np.ones(3)}, "unknown layout: its root holds strain"),
    ],
)
def test_bad_posteriors(tmp_path, changes, message):
    path = write_columns(tmp_path / "event.h5", COLUMNS | changes)
    with refused(path, message):
        read_posterior(path)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with h5py.File(path := tmp_path / "event.h5", "w") as file:
        for name in COLUMNS:
            file.create_dataset(name, (10**12,), "f8", chunks=(1000,))
    with refused(path, "10,000,000"):
        read_posterior(path)


def test_files_of_the_wrong_kind(tmp_path):
    event = write_columns(tmp_path / "event.h5", COLUMNS)
    with refused(event, "holds posterior samples"):
        read_injections(event, COSMOLOGY)
    with refused(path := write_injections(tmp_path / "found.h5"), "holds found injections"):
        read_posterior(path)
    for content, message in [
        (event.read_bytes()[:-1000], "truncated"),
        (b"<html>Not found</html>", "is a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ]:
        path.write_bytes(content)
        with refused(path, message):
            read_posterior(path)


def test_injection_weights_agree_with_astropy(tmp_path):
    path = write_injections(tmp_path / "found.h5", ndraw=2e4, years=0.3, rec_pdf=np.full(50, 0.02))
    points = read_injections(path, COSMOLOGY)
    volume = 4 * np.pi * Planck15.differential_comoving_volume(points.redshift).to_value("Gpc3/sr")
    expected = volume / (1 + points.redshift) * 0.3 / (0.02 * 2e4)
    np.testing.assert_allclose(points.weight, expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ndraw": None}, "ndraw is missing"),
        ({"ndraw": 10}, "below its 50 found"),
        ({"years": -1.0}, "analysis_time_yr is -1"),
        ({"rec_pdf": np.zeros(50)}, "rec_pdf is 0 in row 1"),
        ({"q_rec": np.full(50, 2.0)}, "m2/m1"),
    ],
)
def test_bad_injections(tmp_path, changes, message):
    with refused(path := write_injections(tmp_path / "found.h5", **changes), message):
        read_injections(path, COSMOLOGY)


def test_a_campaigns_store(tmp_path):
    points = read_injections(write_injections(tmp_path / "found.h5"), COSMOLOGY)
    (store := tmp_path / "campaign.zarr").mkdir()
    with refused(store, "no Zarr group injections"):
        read_injections(store, COSMOLOGY)
    variables = {name: ("injection", column) for name, column in points.columns().items()}
    group = xr.Dataset(variables, attrs={"cosmology": "Planck15"})
    group.to_zarr(store, group="injections", consolidated=False, zarr_format=3)
    np.testing.assert_equal(read_injections(store, COSMOLOGY).columns(), points.columns())
    with refused(store, 'Set cosmology = "Planck15"'):
        read_injections(store, named_cosmology("Planck18"))
    chunk = store / "injections" / "weight" / "c" / "0"
    chunk.write_bytes(chunk.read_bytes()[:20])
    with refused(store, "damaged"):
        read_injections(store, COSMOLOGY)
    chunk.unlink()
    with refused(store, "weight is nan"):
        read_injections(store, COSMOLOGY)
