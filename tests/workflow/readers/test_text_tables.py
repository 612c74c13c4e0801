import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.workflow.readers.files import posterior
from tests.workflow.readers.releases import write_table
from vamana_core.cosmology import named_cosmology
from vamana_core.errors import InputError
from vamana_core.points import chirp_mass
from vamana_workflow.readers.columns import Quantity
from vamana_workflow.readers.posteriors import read_posterior
from vamana_workflow.readers.text_table import parse_table

CLEAN = """\
mass_1,mass_2,luminosity_distance,spin_1z,spin_2z,note
35.5,30.25,1412.5,0.125,-0.5,a
36,29.75,380.25,-0.25,0.375,b
"""
EXPECTED = [[35.5, 36], [30.25, 29.75], [1412.5, 380.25], [0.125, -0.25], [-0.5, 0.375]]
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
COSMOLOGY = named_cosmology("Planck18")


def read(folder, text):
    (folder / "event.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_posterior(folder / "event.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("\n", "\t\n"),
        "# " + CLEAN.replace(",", "   "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("1412.5", '"1,412.5"'),
        CLEAN.replace(",", ";").replace(".", ",").replace("1412", "1.412"),
        CLEAN.replace(",", " , ").upper().replace("_", " ").replace("-", "−"),
        re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace('"a"', '"a, b"'),
        "Samples of mass_1 and mass_2,,\n\n" + HEADER + ",,,,,\n# a comment\n" + "\n".join(ROWS),
        CLEAN.replace("mass_1", "mass_1 [Msun]").replace("distance", "distance (Mpc)"),
        f",{HEADER}0,{ROWS[0]}1,{ROWS[1]}",
        HEADER + ROWS[0] + HEADER + ROWS[1].rstrip(),
        re.sub(r"(?m)^(.+)$", r"| \1 |", HEADER + "--,--\n" + "".join(ROWS)).replace(",", " | "),
    ],
    ids=range(14),
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert [list(column) for column in vars(read(tmp_path, text).samples).values()] == EXPECTED


def test_a_gzipped_table(tmp_path):
    (tmp_path / "event.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert list(read_posterior(tmp_path / "event.csv.gz").samples.mass_1) == EXPECTED[0]


def test_a_mass_that_names_the_detector_frame_beats_one_that_names_none(tmp_path):
    both = CLEAN.replace("mass_1,mass_2", "mass_1_detector,mass_2_detector").splitlines()
    text = "".join(
        f"{a},{b}\n" for a, b in zip(["mass_1,mass_2", "28,24", "33,27"], both, strict=True)
    )
    assert [list(column) for column in vars(read(tmp_path, text).samples).values()] == EXPECTED
    with pytest.raises(InputError, match="has no column mass_2"):
        read(tmp_path, CLEAN.replace("mass_1", "mass_1_det"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN[:-12], "line 3 has 4 fields, but the header has 6. The file may be truncated"),
        (CLEAN.replace("1412.5", "1,412.5"), "line 2 has 7 fields"),
        (CLEAN.replace("1412.5", '"1,412"'), "line 2 has '1,412' for luminosity_distance"),
        (CLEAN.replace("29.75", ""), "line 3 has '' for mass_2"),
        (CLEAN.replace("29.75", "nan"), "mass_2 is nan on line 3"),
        (CLEAN.replace("35.5", "#N/A"), "line 2 has '#N/A' for mass_1"),
        (CLEAN + "Total,1,1,0,0,c", "line 4 has 'Total' for mass_1"),
        (CLEAN.replace("mass_2", "other"), "has no column mass_2"),
        (CLEAN.replace("distance", "distance (Gpc)"), "has no column luminosity_distance"),
        (CLEAN.replace("luminosity_distance", "redshift"), "has no column luminosity_distance"),
        (CLEAN.replace("note", "Mass 1"), "has two columns called mass_1"),
        (CLEAN.replace("spin_", "other_"), "has no spins"),
        (CLEAN.replace("380.25", "1412.5"), "luminosity_distance is the same in every sample"),
        (
            CLEAN.replace("note", "weights").replace(",a", ",1").replace(",b", ",2"),
            "its samples differ in weights",
        ),
        (HEADER, "has a header but no rows"),
        ("".join(ROWS), "has no header line"),
    ],
    ids=range(16),
)
def test_mistakes(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(f"event.csv: {message}")):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "names",
    [
        "m1 m2 dist a1 costilt1 a2 tilt2",
        "mc q distance a1z a2z",
        "mass_1_source mass_2_source redshift luminosity_distance a1z a2z",
        "mc_source q redshift a1z a2z",
    ],
)
def test_other_parameters_give_the_same_samples(tmp_path, names):
    expected = vars(posterior(0, size=20))
    mass_1, _, distance, spin_1z, spin_2z = expected.values()
    mass_2 = expected["mass_2"] = np.minimum(expected["mass_2"], mass_1)
    z, mc = COSMOLOGY.redshift(distance / 1000), chirp_mass(mass_1, mass_2)
    columns = {
        **dict.fromkeys(["dist", "distance", "luminosity_distance"], distance),
        **{"m1": mass_1, "m2": mass_2, "mc": mc, "q": mass_2 / mass_1, "redshift": z},
        **{"mass_1_source": mass_1 / (1 + z), "mass_2_source": mass_2 / (1 + z)},
        **{"mc_source": mc / (1 + z), "a1z": spin_1z, "a2z": spin_2z},
        **dict.fromkeys(["a1", "a2"], np.full(20, 0.9)),
        **{"costilt1": spin_1z / 0.9, "tilt2": np.arccos(spin_2z / 0.9)},
    }
    path = write_table(tmp_path / "event.dat", {n: columns[n] for n in names.split()}, "\t")
    for name, column in vars(read_posterior(path, cosmology=COSMOLOGY).samples).items():
        np.testing.assert_allclose(column, expected[name], rtol=1e-7)


@given(
    st.lists(st.tuples(*[st.floats(-1e300, 1e300)] * 2), min_size=1, max_size=5),
    st.sampled_from([",", ";", "\t", " ", " | "]),
)
def test_numbers_come_back_exactly(rows, separator):
    text = "\n".join(separator.join(map(str, row)) for row in [("a", "b"), *rows])
    table, anything = parse_table(text, ["a", "b"], max_rows=5), Quantity(-np.inf, np.inf, "")
    assert list(zip(*(table.numbers(name, anything) for name in "ab"), strict=True)) == rows
