import h5py
import numpy as np
import pytest

from tests.workflow.emulator.tables import simulations
from vamana_core.cosmology import named_cosmology
from vamana_core.errors import InputError
from vamana_workflow.identity import content_hash
from vamana_workflow.readers.simulation_table import read_simulations

TABLE = simulations(12, 100).round(6)


def read(path, parameters=None, max_redshift=None):
    return read_simulations(path, parameters, max_redshift, named_cosmology("Planck15"), 0.05)


def saved(table, folder, **options):
    table.to_csv(folder / "table.csv", **{"index": False} | options)
    return folder / "table.csv"


def test_a_table_gives_its_simulations(tmp_path):
    found = read(saved(TABLE.sample(frac=1, random_state=0), tmp_path))
    assert found.space.ranges == {k: (TABLE[k].min(), TABLE[k].max()) for k in ("kappa", "peak")}
    assert np.diff(found.starts).tolist() == [100] * 12
    for index, (_, peak) in enumerate(found.parameters):
        own, rows = TABLE[TABLE.peak == peak], slice(*found.starts[index : index + 2])
        mean = np.average(found.mergers[:, rows], 1, found.weight[rows])
        assert mean == pytest.approx(
            np.average(own[["m1", "q", "z", "chi_eff"]], 0, own.weight), abs=1e-5
        )
        assert found.rates.rate[index] == own.rate.iloc[0]


def test_other_layouts_give_the_same(tmp_path):
    clean = content_hash(read(saved(TABLE, tmp_path)))
    names = {"m1": "Mass 1 Source (Msun)", "z": "Redshift", "q": "mass-ratio", "peak": "PEAK"}
    typed = TABLE.rename(columns=names).iloc[:, ::-1]
    assert content_hash(read(saved(typed, tmp_path, sep=";", decimal=",", index=True))) == clean
    extra = saved(TABLE.assign(delay=TABLE.z, origin="field"), tmp_path)
    assert content_hash(read(extra, ["Peak", "kappa"])) == clean
    with h5py.File(tmp_path / "records.h5", "w") as records:
        records["mergers"] = typed.to_records(index=False)
    with h5py.File(tmp_path / "columns.h5", "w") as columns:
        columns.update({name: column.to_numpy() for name, column in typed.items()})
    assert {content_hash(read(tmp_path / name)) for name in ("records.h5", "columns.h5")} == {clean}


def test_masses_may_come_in_either_order_and_the_rest_is_optional(tmp_path):
    swapped = TABLE[["peak", "z"]].assign(m1=TABLE.m1 * TABLE.q, m2=TABLE.m1)
    found = read(saved(swapped, tmp_path), max_redshift=0.9)
    kept = TABLE[TABLE.z <= 0.9].sort_values("peak", kind="stable")
    assert pytest.approx(kept[["m1", "q", "z"]].to_numpy(), rel=1e-6) == found.mergers.T
    assert found.rates is None and found.space.chi_eff_width is None


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (TABLE.drop(columns="q"), "no column mass_ratio or mass_2_source"),
        (TABLE.drop(columns=["peak", "kappa"]), "0 columns of parameters"),
        (TABLE.assign(delay=TABLE.m1), "delay alone has 1,200 values.*--parameter"),
        (TABLE.assign(redshift=TABLE.z), "both z and redshift"),
        (TABLE.assign(m2=TABLE.m1 / 9), "not m2/m1"),
        (TABLE.assign(q=1 / TABLE.q), "q is .* on line 2"),
        (TABLE.assign(rate=TABLE.weight), "rate varies within the simulation at kappa"),
        (TABLE.assign(z=TABLE.z**3), "grows from z = 0 with the volume"),
        (TABLE.assign(z=0.2), "grows from z = 0 with the volume"),
        (TABLE.assign(weight=0), "no merger with a weight"),
        (TABLE.rename(columns={"peak": "draw"}), "'draw' cannot be a parameter's name"),
        (TABLE.assign(origin="field"), "'field' for origin.*--parameter"),
        (TABLE[:900], "has 9 simulations"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, table, words):
    with pytest.raises(InputError, match=f"table.csv: .*{words}"):
        read(saved(table, tmp_path))
