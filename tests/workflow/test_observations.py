import re

import numpy as np
import pytest
from astropy.cosmology import Planck15

from tests.workflow.readers.files import write_injections
from vamana_core.errors import InputError
from vamana_workflow.configuration import load_study
from vamana_workflow.inputs import read_inputs

TABLE = """\
event,chirp_mass_source,mass_ratio,spin_1z,spin_2z,redshift
second,30.5,0.8,0.1,-0.2,0.4
first,8.25,0.5,0,0.3,0.1
"""
UNNAMED = re.sub(r"(?m)^\w+,", "", TABLE)


def read(folder, table=TABLE, injections="none", catalog=""):
    (folder / "seen.csv").write_text(table)
    write_injections(folder / "found.hdf")
    (folder / "study.toml").write_text(
        f'[catalog]\nobservations = "seen.csv"\n{catalog}\n[selection]\n'
        f'injections = "{injections}"\n[models.m]\nkind = "chirp_mass_mixture"\n'
    )
    return read_inputs(load_study(folder / "study.toml"))


def test_without_selection_each_is_one_point_of_unit_weight(tmp_path):
    inputs = read(tmp_path)
    assert [event.name for event in inputs.events] == ["first", "second"]
    assert np.ravel([*inputs.events[0].samples.columns().values()]).tolist() == [
        8.25,
        0.5,
        0,
        0.3,
        0,
        1,
    ]
    assert (inputs.priors, list(inputs.sources)) == ({}, ["seen.csv"])


def test_with_selection_the_weight_is_the_merger_volume(tmp_path):
    weight = read(tmp_path, injections="found.hdf").events[1].samples.weight
    volume = 4 * np.pi * Planck15.differential_comoving_volume(0.4).to_value("Gpc3/sr")
    assert weight == pytest.approx([volume / 1.4])


def test_unnamed_rows_keep_their_order(tmp_path):
    table = UNNAMED + "".join(f"{mass},1,0,0,0.1\n" for mass in range(40, 50))
    events = read(tmp_path, table).events
    assert [event.name for event in events][::11] == ["01", "12"]
    assert [event.samples.chirp_mass_source[0] for event in events][:3] == [30.5, 8.25, 40]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.replace("redshift", "distance"), "has no column redshift"),
        (TABLE.replace("0.8", "1.25"), "mass_ratio is 1.25 on line 2"),
        (TABLE.replace("0.4", "0"), "redshift is 0 on line 2"),
        (TABLE.replace("first", "Second"), "Second is given twice, on lines 2 and 3"),
        (UNNAMED + "8.25,0.5,0,0.3,0.1", "an event is given twice, on lines 3 and 4"),
    ],
)
def test_mistakes(tmp_path, table, message):
    with pytest.raises(InputError, match=rf"seen\.csv: {message}"):
        read(tmp_path, table, "found.hdf")


@pytest.mark.parametrize("key", ['events = "*.h5"', "max_samples = 10"])
def test_keys_of_posterior_samples_are_refused(tmp_path, key):
    with pytest.raises(InputError, match=key.split()[0]):
        read(tmp_path, catalog=key)
