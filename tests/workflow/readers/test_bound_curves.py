import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vamana_core.errors import InputError
from vamana_workflow.readers.bound_curves import read_bound, read_bounds

EPOCH = "# epoch: late\n"


def read(folder, text, name="mine.txt"):
    (folder / name).write_text(text, encoding="utf-8")
    return read_bound(folder / name)


@pytest.mark.parametrize(
    "text",
    [
        "0.5 0.25\n20\t1e-3\n",
        "\ufeffLimits of 2024\r\n\r\nMass,f\r\n0.5,0.25\r\n,\r\n20, 1E-03\r\n",
        "M [Msun];f_max\n0,5;0,25\n20;0,001",
        '"0,5","0,25"\n"20","0,001"\n',
        "| mass | f |\n|---|---|\n| 0.5 | 0.25 |\n| 20 | 1e−3 |",
        "f_max,mass\n0.25,0.5\n0.001,20\n",
        "20 0.001 # the last\n.5 0.25\n",
    ],
)
def test_the_ways_of_saving_a_curve(tmp_path, text):
    bound = read(tmp_path, text + "\n# Epoch = Early\n")
    assert (bound.name, bound.epoch) == ("mine", "early")
    assert (list(bound.mass), list(bound.max_fraction)) == ([0.5, 20], [0.25, 0.001])


@given(
    st.dictionaries(st.floats(1e-20, 1e20), st.floats(1e-12, 10), min_size=2),
    st.sampled_from([" ", "\t", ",", ", ", ";"]),
)
def test_any_curve_is_read_exactly(tmp_path_factory, curve, separator):
    rows = sorted(curve.items())
    text = EPOCH + "".join(f"{mass!r}{separator}{limit!r}\n" for mass, limit in rows)
    bound = read(tmp_path_factory.mktemp("curve"), text)
    assert list(zip(bound.mass, bound.max_fraction, strict=True)) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 0.5\n2 0.1\n", "does not say when"),
        (EPOCH + "1 0.5\n", "holds no curve"),
        (EPOCH + "1 0.5 3\n2 0.1 3\n", "line 2, '1 0.5 3', is not two numbers"),
        (EPOCH + "1 n/a\n2 0.1\n3 0.1\n", "line 2 has 'n/a' for f_max"),
        (EPOCH + "1 0.5\n2 x\n", "line 3 has 'x' for f_max"),
        (EPOCH + "1 -2\n2 -3\n", "no logarithm"),
        (EPOCH + "2e33 0.5\n2e34 0.1\n", "in solar masses"),
        (EPOCH + "1 0.5\n5 0.1\n3 0.4\n", "out of order at line 4"),
        (EPOCH + "#N/A,0.5\n1,0.2\n2,0.1\n", "line 2 has '#N/A' for mass"),
        (EPOCH + "# M [g]  f\n1e17 0.5\n1e18 0.1\n", "has the header"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"mine.txt: .*{message}"):
        read(tmp_path, text)


def test_a_folder(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        read_bounds(tmp_path / "absent")
    (tmp_path / "README.txt").write_text("Notes")
    with pytest.raises(InputError, match=r"holds no \.txt"):
        read_bounds(tmp_path)
    read(tmp_path, EPOCH + "1 0.5\n2 0.1\n", "a.csv")
    read(tmp_path, "1 0.5\n2 0.1\n", "cmb.DAT")
    (tmp_path / "b.xlsx").touch()
    with pytest.warns(UserWarning, match=r"left out.*b\.xlsx"):
        assert [bound.name for bound in read_bounds(tmp_path)] == ["CMB", "a"]
    (tmp_path / "b.xlsx").unlink()
    read(tmp_path, EPOCH + "1 0.5\n2 0.1\n", "a.txt")
    with pytest.raises(InputError, match="second curve called a"):
        read_bounds(tmp_path)


def test_the_published_curves(real_data):
    folder = real_data / "pbh-bounds"
    bounds = read_bounds(folder)
    assert [bound.name for bound in bounds if bound.epoch == "early"] == ["CMB", "NANOGrav"]
    assert len(bounds) == 9
    for path in folder.glob("*.txt"):
        bound = read_bound(path)
        assert np.array_equal(np.c_[bound.mass, bound.max_fraction], np.loadtxt(path))
