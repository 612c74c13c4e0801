import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vamana_core.errors import InputError
from vamana_workflow.readers.noise_text import read_noise

FREQUENCY = [10.0, 20.5, 100.25, 1024.0]
ASD = [1.5e-20, 2.5e-22, 4.25e-24, 2e-23]
TEXT = "".join(f"{f} {a}\n" for f, a in zip(FREQUENCY, ASD, strict=True))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise")

    def read(content, kind="asd"):
        path = folder / ("noise.txt.gz" if content[:2] == b"\x1f\x8b" else "noise.txt")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_noise(path, kind, (20, 1000))

    return read


@given(
    style=st.sampled_from(
        [(s, ".") for s in (",", ", ", " ", "\t", ";", " | ")] + [(s, ",") for s in " \t;"]
    ),
    header=st.sampled_from(
        ["", "# f asd\n", "20 to 1024 Hz\n", "O2 noise – Hz^-½\n2017\n\nFrequency (Hz),ASD\n"]
    ),
    quote=st.sampled_from(["", '"']),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n", " % note\n"]),
    order=st.permutations(range(4)),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_every_way_to_save_a_curve(read, style, header, quote, ending, order, encoding, pack):
    separator, point = style
    rows = [
        [f"{quote}{x}{quote}".replace(".", point) for x in (FREQUENCY[i], ASD[i])] for i in order
    ]
    curve = read(pack((header + ending.join(map(separator.join, rows))).encode(encoding)))
    np.testing.assert_array_equal(curve.frequency, FREQUENCY)
    np.testing.assert_array_equal(curve.psd, np.square(ASD))


def test_a_column_of_labels(read):
    np.testing.assert_array_equal(read(TEXT.replace("\n", " H1\n")).frequency, FREQUENCY)


def test_placeholders_outside_the_band_and_repeated_rows(read):
    curve = read("0 inf\n5 nan\n10 0.5\n20 1e-46\n20 1e-46\n1000 2e-46\n2000 0\n", "psd")
    np.testing.assert_array_equal(curve.psd, [np.inf, np.nan, 0.5, 1e-46, 2e-46, 0])


@pytest.mark.parametrize(
    ("content", "kind", "message"),
    [
        (TEXT, "psd", "list it under asd"),
        ("10 1e-40\n2000 1e-46", "asd", "list it under psd"),
        ("10 1\n20 2", "asd", "strain noise"),
        (TEXT + "200 nan", "asd", "NaN at 200 Hz"),
        (TEXT[:-14], "asd", "covers 10 to 100.25 Hz"),
        (TEXT + "2000 -1e-23", "asd", "line 5 holds a negative"),
        (TEXT + "2000", "asd", "line 5, '2000', is not two numbers"),
        (TEXT + "2,000 1e-23", "asd", "thousands"),
        (TEXT + "10 1e-23", "asd", "lines 1 and 5 give two densities at 10 Hz"),
        (TEXT.replace("\n", " 1e-23\n"), "asd", "line 1"),
        ("<html>Not found</html>", "asd", "no table"),
        (TEXT.encode("utf-16"), "asd", "UTF-8"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-10], "asd", "truncated"),
    ],
)
def test_mistakes(read, content, kind, message):
    with pytest.raises(InputError, match=r"noise\.txt(\.gz)?: .*" + re.escape(message)):
        read(content, kind)


def test_real_curves_agree_with_numpy(real_data):
    for name, kind, power in [
        ("O2_H1_asd.txt.gz", "asd", 2),
        ("O3b_H1_asd.txt.gz", "asd", 2),
        ("O3a_H1_psd_GW190828_063405.dat", "psd", 1),
    ]:
        curve = read_noise(real_data / "noise-curves" / name, kind, (20, 1000))
        _, density = np.loadtxt(real_data / "noise-curves" / name, unpack=True)
        np.testing.assert_array_equal(curve.psd, density**power)
