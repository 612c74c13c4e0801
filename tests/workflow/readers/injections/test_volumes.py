import json

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from tests.workflow.readers.files import write_columns
from tests.workflow.readers.injections import sets
from vamana_core.cosmology import named_cosmology
from vamana_core.points import component_masses
from vamana_workflow.readers.injections import read_injections

COSMOLOGY = named_cosmology("Planck15_LAL")
ROWS = sets.draw(3000)


def read(path, far_threshold=1.0, **thresholds):
    return read_injections(path, COSMOLOGY, far_threshold=far_threshold, **thresholds)


def volume(points, mass=22.0, spin=(0.0, 0.2)):  # of the first body
    """VT and its error, for a normal chirp mass and spins, q from 0.5 to 1 and z below 1.9."""
    terms = (
        points.weight
        * norm.pdf(points.chirp_mass_source, mass, 0.1 * mass)
        * (2 * (points.mass_ratio > 0.5) * (points.redshift < 1.9))
        * norm.pdf(points.spin_1z, *spin)
        * norm.pdf(points.spin_2z, 0.0, 0.2)
    )
    return terms.sum(), np.sqrt(np.sum(terms**2))


def direct_volume(spin, *, precessing, years=2.0, size=400_000):
    """The same by drawing from the population, with in-plane spins as the posteriors' prior."""
    rng = np.random.default_rng(5)
    masses = component_masses(rng.normal(22, 2.2, size), rng.uniform(0.5, 1, size))
    z, aligned = rng.uniform(size=size), np.clip(rng.normal(*spin, size), -0.99, 0.99)
    # Given s_z, a uniform magnitude and an isotropic direction leave p(a) ∝ 1/a.
    magnitude = np.abs(aligned) * (0.998 / np.abs(aligned)) ** rng.uniform(size=size)
    in_plane = np.sqrt(magnitude**2 - aligned**2) * precessing
    grid = np.linspace(0, 1, 200)
    shell = FlatLambdaCDM(67.9, 0.3065).differential_comoving_volume(grid).to_value("Gpc3/sr")
    terms = years * np.interp(z, grid, 4 * np.pi * shell) / (1 + z)
    terms *= sets.loudness(*masses, z, aligned, in_plane) > 10
    return terms.mean(), terms.std() / np.sqrt(size)


def assert_agree(first, second, *, precision):
    error = np.hypot(first[1], second[1])
    assert error < precision * second[0]
    assert abs(first[0] - second[0]) < 3.5 * error


@pytest.mark.parametrize(
    ("file", "mass", "expected", "error", "digit"),
    [
        ("o3", 8, 0.591, 0.013, 1e-3),
        ("o3", 15, 2.435, 0.040, 1e-3),
        ("o3", 28, 8.394, 0.104, 1e-3),
        ("o3", 45, 16.87, 0.20, 1e-2),
        ("o1o2o3", 8, 0.714, 0.024, 1e-3),
        ("o1o2o3", 15, 2.839, 0.071, 1e-3),
        ("o1o2o3", 28, 9.735, 0.183, 1e-3),
        ("o1o2o3", 45, 19.66, 0.34, 1e-2),
    ],
)
def test_the_lvk_extracts_give_the_reference_volumes(real_data, file, mass, expected, error, digit):
    points = read(real_data / "lvk-injections" / f"{file}_bbhpop_found.h5")
    assert volume(points, mass) == pytest.approx((expected, error), abs=0.6 * digit)


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """More rows than one slab holds."""
    return read(sets.write_o4(tmp_path_factory.mktemp("many") / "o4.hdf", sets.draw(300_000)))


@pytest.mark.parametrize(("spin", "precision"), [((0.05, 0.1), 0.015), ((-0.5, 0.1), 0.06)])
def test_spins_drawn_as_in_o4_are_marginalised_exactly(many, spin, precision):
    assert_agree(volume(many, spin=spin), direct_volume(spin, precessing=True), precision=precision)


def test_the_reference_is_sensitive_to_in_plane_spins(many):
    with pytest.raises(AssertionError):
        aligned = direct_volume((0.05, 0.1), precessing=False)
        assert_agree(volume(many, spin=(0.05, 0.1)), aligned, precision=1)


@settings(max_examples=8)
@given(seed=st.integers(0, 2**32), years=st.floats(0.01, 20))
def test_every_layout_and_spin_form_gives_the_same_points(tmp_path_factory, seed, years):
    rows, path = sets.draw(500, seed), tmp_path_factory.mktemp("forms") / "found.hdf"
    rows["weights"] = np.random.default_rng(seed).uniform(0.1, 3, 500)
    first, *others = (read(write(path, rows, years=years)) for write in sets.WRITERS.values())
    assert len(first) == np.sum(rows["far"] < 1)
    for other in others:
        assert volume(other) == pytest.approx(volume(first), rel=1e-9)
        for name, column in first.columns().items():
            np.testing.assert_allclose(getattr(other, name), column, rtol=1e-7, atol=1e-12)


def test_the_true_layouts_of_o4(real_data, tmp_path):
    text = (real_data / "release-index" / "o4-injection-layouts.json").read_text()
    expected = volume(read(sets.write_extract(tmp_path / "extract.h5", ROWS)))
    layouts = json.loads(text)
    assert len(layouts) == 2
    for name, layout in layouts.items():
        write = sets.write_mixture if name.startswith("mixture") else sets.write_o4
        points = read(write(tmp_path / name, ROWS, layout=layout))
        assert volume(points) == pytest.approx(expected, rel=1e-9)


def test_the_mixture_weight_multiplies(tmp_path):
    plain = read(sets.write_mixture(tmp_path / "a.hdf", ROWS))
    tripled = read(sets.write_mixture(tmp_path / "b.hdf", ROWS, weights=3 * ROWS["weights"]))
    np.testing.assert_allclose(tripled.weight, 3 * plain.weight)


def test_magnitudes_above_the_ceiling_weigh_nothing(tmp_path):
    magnitude = np.r_[np.full(100, 0.999), ROWS["spin1_magnitude"][100:]]
    points = read(sets.write_o4(tmp_path / "o4.hdf", ROWS, spin1_magnitude=magnitude))
    beyond = np.sum(ROWS["far"][:100] < 1)
    assert beyond > 0 and not points.weight[:beyond].any() and points.weight[beyond:].mean() > 0


def test_draws_with_a_lower_ceiling_lose_no_volume(tmp_path):
    """Everything is found, so the population's own spins cannot matter."""
    rng, size = np.random.default_rng(1), 40_000  # not the stream that draws the masses
    rows = sets.draw(size) | {"far": np.full(size, 0.9)}
    rows["spin1_magnitude"] = rng.uniform(0, 0.5, size)
    rows["lnpdraw_spin1_magnitude"] = np.full(size, np.log(2))
    with pytest.warns(UserWarning, match="spins stop at 0.50"):
        narrow = read(sets.write_o4(tmp_path / "narrow.hdf", rows))
    wide = read(sets.write_o4(tmp_path / "wide.hdf", sets.draw(size) | {"far": rows["far"]}))
    assert_agree(volume(narrow, spin=(0, 0.1)), volume(wide, spin=(0, 0.1)), precision=0.04)


@pytest.mark.parametrize("layout", ["o3a", "o3a with zeros in the plane", "plain"])
def test_aligned_spins(tmp_path, layout):
    size = 60_000
    rows = sets.draw(size)
    rows["spin1z"], rows["spin2z"] = np.random.default_rng(1).uniform(-1, 1, (2, size))
    masses = rows["mass1_source"], rows["mass2_source"]
    rows["far"] = np.exp(
        10 - sets.loudness(*masses, rows["redshift"], rows["spin1z"], 0).clip(0, 99)
    )
    density = 2 * rows["redshift"] / (35 * 0.6 * masses[0]) / 4
    if layout == "plain":
        columns = {f"mass_{body}_source": rows[f"mass{body}_source"] for body in "12"}
        columns |= {f"spin_{body}z": rows[f"spin{body}z"] for body in "12"}
        columns |= {"redshift": rows["redshift"], "draw_density": density, "far": rows["far"]}
        path = write_columns(tmp_path / "found.h5", columns, n_drawn=size, analysis_time_yr=2.0)
    else:
        in_plane = None if layout == "o3a" else np.zeros(size)
        changes = dict.fromkeys(("spin1x", "spin1y", "spin2x", "spin2y"), in_plane)
        changes |= {"sampling_pdf": density, "mixture_weight": None}
        searches = ("gstlal", "pycbc_bbh", "pycbc_full")
        path = sets.write_o3(tmp_path / "found.hdf", rows, searches=searches, **changes)
    assert_agree(volume(read(path)), direct_volume((0, 0.2), precessing=False), precision=0.04)


def test_a_distant_cosmology_is_pointed_out(tmp_path):
    path = sets.write_o3(tmp_path / "found.hdf", ROWS)
    with pytest.warns(UserWarning, match="WMAP9 differ by -1.*Planck15_LAL"):
        read_injections(path, named_cosmology("WMAP9"), far_threshold=1)
