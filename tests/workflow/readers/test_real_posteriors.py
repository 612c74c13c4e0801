import csv
import shutil

import h5py
import numpy as np
import pytest

from vamana_core.cosmology import named_cosmology
from vamana_core.errors import InputError
from vamana_core.sampling_prior import SamplingPrior, weigh_samples
from vamana_workflow.readers.posteriors import read_as_stored, read_posterior
from vamana_workflow.readers.posteriors.record import Request

N_ROWS = 17
GWTC1 = SamplingPrior("detector_components", "euclidean", 0.99)
OGC = SamplingPrior("source_components", "comoving_volume", 0.99, cosmology="Planck15")
OLD_PYCBC = "pycbc/gw150914_posteriors_thinned.hdf"
OGC2 = "pycbc/H1L1V1-EXTRACT_POSTERIOR_150914_09H_50M_45UTC-0-1.hdf"


@pytest.fixture
def formats(real_data):
    return real_data / "posterior-formats"


@pytest.mark.parametrize("place", range(N_ROWS))
def test_expected_counts_and_medians(formats, place):
    with (formats / "expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert len(rows) == N_ROWS
    row = rows[place]
    path, label = formats / row["file"], row["group"] or None
    # bilby and PyCBC store redshifts of astropy's Planck15; the rest are the LVK's.
    by_astropy = row["z_from"] == "file" and any(code in row["file"] for code in ("bilby", "pycbc"))
    cosmology = named_cosmology("Planck15" if by_astropy else "Planck15_LAL")
    if row["chi_eff"] in ("none", "0.0"):
        with pytest.raises(InputError, match=f"{path.name}: has no spins"):
            read_posterior(path, label=label)
        samples = read_as_stored(Request(path, label, cosmology)).samples
    else:
        samples = read_posterior(path, label=label).samples
    points = weigh_samples(samples, GWTC1, cosmology)
    assert (len(points), sum(samples.mass_2 > samples.mass_1)) == (
        int(row["n"]),
        int(row["swapped"]),
    )
    # Each is good to the last digit of the table.
    assert np.median(points.chirp_mass_source) == pytest.approx(
        float(row["chirp_mass_source"]), abs=1e-4
    )
    assert np.median(points.mass_ratio) == pytest.approx(float(row["q"]), abs=1e-4)
    assert np.median(points.redshift) == pytest.approx(float(row["redshift"]), abs=1e-5)
    chi_eff = float(row["chi_eff"].replace("none", "0"))
    assert np.median(points.chi_eff) == pytest.approx(chi_eff, abs=1e-4)


@pytest.mark.parametrize(
    ("file", "label", "prior"),
    [
        ("gwtc1/GW170608_GWTC-1.hdf5", "Overall_posterior", GWTC1),
        (OLD_PYCBC, None, GWTC1),
        ("pycbc/gw170823_posteriors_thinned.hdf", None, GWTC1),
        (OGC2, None, OGC),
        ("pycbc/GW200210_005122-PYCBC-POSTERIOR-IMRPhenomXPHM.hdf", None, OGC),
        ("rewritten/GW170608_pesummary.h5", "C01:Mixed", None),
    ],
)
def test_default_labels_and_priors(formats, file, label, prior):
    posterior = read_posterior(formats / file)
    assert (posterior.label, posterior.prior) == (label, prior)


def test_gw170817_has_no_default_and_a_spin_limit_for_each_label(formats):
    path = formats / "gwtc1" / "GW170817_GWTC-1.hdf5"
    with pytest.raises(InputError, match=r"GW170817_GWTC-1\.hdf5: the label is ambiguous"):
        read_posterior(path)
    labels = (f"IMRPhenomPv2NRT_{spin}Spin_posterior" for spin in ("high", "low"))
    assert [read_posterior(path, label=label).prior.max_spin for label in labels] == [0.89, 0.05]


@pytest.mark.parametrize(
    ("file", "dataset"), [(OLD_PYCBC, "likelihood_stats/prior"), (OGC2, "samples/logprior")]
)
def test_a_pycbc_run_with_another_prior_does_not_pass_for_the_release(
    formats, tmp_path, file, dataset
):
    path = shutil.copyfile(formats / file, tmp_path / "own.hdf")
    with h5py.File(path, "r+") as changed:
        changed[dataset][:] -= 2 * np.log(changed["samples/distance"][:])
    assert read_posterior(path).record[::2] == (None, True)


def test_gwtc1s_layout_with_other_prior_samples_does_not_pass_for_the_release(formats, tmp_path):
    path = shutil.copyfile(formats / "gwtc1" / "GW170608_GWTC-1.hdf5", tmp_path / "own.hdf5")
    source_frame = np.load(formats / "gwtc2" / "GW190828_063405_prior.npy")["luminosity_distance"]
    with h5py.File(path, "r+") as file:
        file["prior"]["luminosity_distance_Mpc"] = source_frame[: len(file["prior"])]
    assert read_posterior(path).prior is None


@pytest.mark.parametrize(
    "file", [OGC2, "bilby/GW150914_v2.2.2_result.json", "lalinference/posterior_samples.dat"]
)
def test_a_truncated_file(formats, tmp_path, file):
    (path := tmp_path / "cut").write_bytes((formats / file).read_bytes()[:300_000])
    with pytest.raises(InputError, match=r"cut: .*truncated"):
        read_posterior(path)


def test_a_pycbc_run_that_only_samples_as_4_ogc_did_has_no_known_prior(formats, tmp_path):
    released = formats / "pycbc" / "GW200210_005122-PYCBC-POSTERIOR-IMRPhenomXPHM.hdf"
    assert read_posterior(shutil.copyfile(released, tmp_path / "own.hdf")).prior is None
