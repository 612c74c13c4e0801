"""Campaigns from the study file to the store."""

import gzip
import shutil
from itertools import pairwise

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

from tests.core.detection.population import volume_time
from tests.workflow.small_study import CAMPAIGN, write_inputs, write_study
from vamana_core.dataset import make_dataset
from vamana_core.detection.noise import lal_noise_curve
from vamana_core.points import Points
from vamana_core.reference import fit_reference
from vamana_workflow import InputError, inject, read_table, run_study
from vamana_workflow.cli import app
from vamana_workflow.configuration import load_study
from vamana_workflow.graph import campaign
from vamana_workflow.inputs import read_inputs

HERTZ = np.geomspace(15, 1100, 300)
ASD = lal_noise_curve("aLIGOO3LowT1800545").inverse(HERTZ) ** -0.5


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """A folder with the small study's events, and a store that holds one block."""
    folder = write_inputs(tmp_path_factory.mktemp("drawn"))
    inject(study(folder), folder / "store", serial=True)
    return folder


@pytest.fixture
def folder(drawn, tmp_path):
    return shutil.copytree(drawn, tmp_path / "study")


def study(folder, **changes):
    table = {key: value for key, value in (CAMPAIGN | changes).items() if value is not None}
    selection = {"injections": None, "campaign": table}
    return write_study(folder, selection=selection, sampler={"evidence": False})


def points(group):
    return Points(**{name: column.values for name, column in group.items()})


def stored(store):
    return xr.load_dataset(store / "injections", engine="zarr", consolidated=False)


def command(path, output):
    arguments = ["inject", str(path), "--output", str(output), "--serial"]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def plain_variance(events, found):
    fit = fit_reference(make_dataset(events, found))
    mass, ratio = found.chirp_mass_source, found.mass_ratio
    terms = found.weight * mass**-fit.chirp_mass_slope * ratio**-fit.q_slope * (ratio >= 0.1)
    terms *= (fit.chirp_mass_low <= mass) & (mass <= fit.chirp_mass_high)
    for spin in (found.spin_1z, found.spin_2z):
        terms *= np.exp(-(((spin - fit.spin_mean) / fit.spin_std) ** 2) / 2)
    return len(events) ** 2 * (terms**2).sum() / terms.sum() ** 2


def test_a_campaign_grows_to_a_variance_target(folder, monkeypatch):
    first, events = points(stored(folder / "store")), read_inputs(load_study(study(folder))).events
    target = plain_variance(events, first) / 2.5
    path = study(folder, found=None, target_variance=target)
    measure, seen = campaign.reference_injection_variance, []

    def noted(dataset):
        seen.append((len(dataset.injections), measure(dataset)))
        return seen[-1][1]

    monkeypatch.setattr(campaign, "reference_injection_variance", noted)
    grown = points(inject(path, folder / "store", serial=True))
    assert seen[-1][1] == pytest.approx(plain_variance(events, grown))
    assert seen[-1][1] <= target
    for (size, variance), (next_size, _) in pairwise(seen):  # within a block of what was needed
        assert variance > target
        assert next_size < size * variance / target + 1.1 * len(first)
    np.testing.assert_array_equal(grown.redshift[: len(first)], first.redshift)

    monkeypatch.setattr(campaign, "draw_block", None)  # a second run has nothing to compute
    monkeypatch.setattr(campaign, "reference_injection_variance", None)
    assert inject(path, folder / "store", serial=True).sizes["injection"] == len(grown)


def test_a_variance_target_out_of_reach_is_refused(folder):
    with pytest.raises(InputError, match=r"target_variance = 1e-09 would take.*Raise it above"):
        inject(study(folder, target_variance=1e-9), folder / "store", serial=True)


@pytest.mark.slow
def test_fits_of_a_grown_campaign_are_kept_apart(folder):
    before = run_study(study(folder), folder / "store", serial=True)
    more = study(folder, found=stored(folder / "store").sizes["injection"] + 1)
    inject(more, folder / "store", serial=True)
    after = run_study(more, folder / "store", serial=True)
    assert after.sizes == {"fit": 1}
    assert after["group"].item() != before["group"].item()
    everything = read_table(folder / "store", all_fits=True)
    assert everything["current"].values.tolist() == [True, False]
    assert len(set(everything["dataset"].values)) == 2


def test_a_store_serves_as_another_studys_injections(folder):
    read = read_inputs(load_study(write_study(folder, selection={"injections": "store"})))
    assert volume_time(read.selection) == volume_time(points(stored(folder / "store")))


def test_events_beyond_max_redshift_are_refused(folder):
    message = r"ends at max_redshift = 0.01, but only 0% of the samples of GW15091"
    near = study(folder, max_redshift=0.01)
    with pytest.raises(InputError, match=message):
        run_study(near, folder / "fits", serial=True)
    inject(near, folder / "near", serial=True)
    with pytest.raises(InputError, match="campaign in .*near " + message):
        run_study(write_study(folder, selection={"injections": "near"}), folder / "b", serial=True)


def test_samples_beyond_max_redshift_weigh_nothing(folder):
    whole = read_inputs(load_study(study(folder))).events[0].samples
    end = float(np.quantile(whole.redshift, 0.7))
    cut = read_inputs(load_study(study(folder, max_redshift=end))).events[0].samples
    np.testing.assert_array_equal(cut.weight, whole.weight * (whole.redshift <= end))


def test_a_curve_gives_the_same_injections_however_it_was_saved(tmp_path):
    rows = [(repr(f), repr(a)) for f, a in zip(HERTZ.tolist(), ASD.tolist(), strict=True)]
    files = {
        "plain.txt": "\n".join(map(" ".join, rows)).encode(),
        "header.csv": ("Frequency (Hz),ASD\r\n" + "\r\n".join(map(",".join, rows))).encode(),
        "tabs.gz": gzip.compress(("# O3\n" + " # H1\n".join(map("\t".join, rows))).encode()),
    }
    hashes = set()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        path = study(tmp_path, epochs=[{"days": 10, "asd": {"H1": name}}])
        assert command(path, tmp_path / "store").exit_code == 0
        hashes.add(stored(tmp_path / "store").attrs["content_hash"])
    assert len(hashes) == 1


@pytest.mark.parametrize(
    ("hertz", "values", "cause"),
    [
        (HERTZ, ASD**2, "a PSD given as an ASD"),
        (HERTZ[:200], ASD[:200], "does not span the frequency range"),
        (HERTZ, np.where(HERTZ > 60, np.nan, ASD), "is NaN at 60"),
        (HERTZ, np.where(HERTZ > 60, -ASD, ASD), "negative"),
    ],
)
def test_a_bad_curve_is_refused_by_its_cause(tmp_path, hertz, values, cause):
    np.savetxt(tmp_path / "bad.txt", np.c_[hertz, values])
    result = command(
        study(tmp_path, epochs=[{"days": 1, "asd": {"H1": "bad.txt"}}]), tmp_path / "a"
    )
    assert result.exit_code == 2
    assert "bad.txt" in result.stderr
    assert cause in " ".join(result.stderr.split())
    assert not (tmp_path / "a").exists()


@pytest.mark.slow
def test_three_hundred_epochs_sum_to_their_kinds(tmp_path):
    """Each epoch has files of its own, within 0.1% of one of three networks."""
    rng = np.random.default_rng(0)
    kinds = [{"H1": 1.0}, {"H1": 1.5, "L1": 0.8}, {"L1": 2.0, "V1": 3.0, "K1": 2.5}]
    days = rng.uniform(0.1, 2, 300)

    def epoch(name, days, kind, jitter):
        for detector, scale in kind.items():
            asd = scale * ASD * np.exp(jitter * rng.normal(size=len(ASD)))
            np.savetxt(tmp_path / f"{name}-{detector}.txt", np.c_[HERTZ, asd])
        return {"days": float(days), "asd": {d: f"{name}-{d}.txt" for d in kind}}

    def measure(name, epochs):
        path = study(tmp_path, epochs=epochs, found=100_000)
        assert command(path, tmp_path / name).exit_code == 0
        return np.array(volume_time(points(stored(tmp_path / name))))

    whole = measure("all", [epoch(i, days[i], kinds[i % 3], 1e-3) for i in range(300)])
    parts = np.array(
        [measure(f"k{i}", [epoch(f"k{i}", days[i::3].sum(), kinds[i], 0)]) for i in range(3)]
    )
    error = np.sqrt(whole[1] ** 2 + (parts[:, 1] ** 2).sum())
    assert error < 0.02 * whole[0]
    assert whole[0] == pytest.approx(parts[:, 0].sum(), abs=3.5 * error)
