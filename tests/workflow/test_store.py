import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from tests.workflow.small_study import open_tree
from vamana_core.errors import InputError
from vamana_workflow.failures import StoreError
from vamana_workflow.graph.checkpoints import Workspace, chain_name, stream_name
from vamana_workflow.store import Store, open_for_writing


def test_a_record_comes_back_exactly(tmp_path):
    arrays = {"f": np.arange(6.0).reshape(2, 3).T, "empty": np.empty((0, 3)), "b": np.array(True)}
    record = {"arrays": [arrays], "big": 2**127 + 1, "low": -math.inf, "x": 0.1 + 0.2, "no": None}
    with open_for_writing(tmp_path) as store:
        store.save_record("work/a/record", record)
        store.save_record("work/a/plain", {"n": np.int64(3)})
    loaded = Store(tmp_path).load_record("work/a/record")
    np.testing.assert_equal(loaded, record)
    for name, array in loaded["arrays"][0].items():
        assert array.dtype == arrays[name].dtype and array.flags.writeable and array.flags.aligned
    assert Store(tmp_path).load_record("work/a/plain") == {"n": 3}
    open_tree(tmp_path)


@pytest.mark.parametrize("file", ["c/0", "zarr.json"])
@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda path: path.write_bytes(path.read_bytes()[:-2]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"7777", b"7778")),
    ],
)
def test_a_damaged_record_reads_as_absent(tmp_path, file, damage):
    with open_for_writing(tmp_path) as store:
        store.save_record("record", {"n": 7777, "array": np.frombuffer(b"7777", np.uint8)})
        damage(tmp_path / "record" / file)
        assert store.load_record("record") is None
        store.save_record("record", {"n": 1})
        assert store.load_record("record") == {"n": 1}


@pytest.mark.parametrize(("renames", "expected"), [(0, 1), (1, 1), (2, 2)])
def test_replacing_a_group_survives_a_kill_at_any_rename(tmp_path, monkeypatch, renames, expected):
    def version(number):
        return xr.DataTree.from_dict({"inner": xr.Dataset({"version": number})})

    def mortal(source, target):
        if not next(lives, False):
            raise SystemExit
        return rename(source, target)

    rename, lives = Path.rename, iter([True] * renames)
    with open_for_writing(tmp_path) as store:
        store.save_group("fits/a", version(1))
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(Path, "rename", mortal)
            store.save_group("fits/a", version(2))
    open_tree(tmp_path)
    assert Store(tmp_path).load_group("fits/a")["inner"]["version"] == expected
    with open_for_writing(tmp_path):
        assert open_tree(tmp_path)["fits/a/inner"]["version"] == expected
    assert [path.name for path in (tmp_path / "work" / "staging").iterdir()] == ["zarr.json"]


def test_a_second_writer_is_refused(tmp_path):
    with open_for_writing(tmp_path) as store:
        with pytest.raises(InputError, match="another run"), open_for_writing(tmp_path):
            pass
        store.save_record("record", {})


def test_a_store_that_is_removed_under_its_writer_says_so(tmp_path):
    with pytest.raises(StoreError, match="was removed"), open_for_writing(tmp_path / "a") as store:
        shutil.rmtree(tmp_path / "a")
        store.save_record("work/record", {})
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_other_formats_and_versions_are_refused(tmp_path):
    with open_for_writing(tmp_path / "ours"):
        root = tmp_path / "ours" / "zarr.json"
    metadata = json.loads(root.read_text())
    metadata["attributes"]["format_version"] += 1
    root.write_text(json.dumps(metadata))
    xr.Dataset({"a": 1}).to_zarr(tmp_path / "theirs", consolidated=False)
    for name, cause in [("ours", "format version"), ("theirs", "not a store")]:
        with pytest.raises(InputError, match=cause), open_for_writing(tmp_path / name):
            pass


@pytest.mark.parametrize("is_reopened", [False, True])
@pytest.mark.parametrize(
    ("name", "record", "is_kept"),
    [
        (chain_name(0), {"budgets": [9, 9]}, False),
        (chain_name(0), {"budgets": [9, 9, 9]}, True),
        (chain_name(1), {"budgets": [9]}, True),
        (stream_name(0, 0), {"rounds": 7}, False),
        (stream_name(1, 0), {"rounds": 2}, False),
        (stream_name(1, 0), {"rounds": 3}, True),
        (stream_name(2, 0), {"rounds": 1}, True),
        ("plan", {"stage": 1}, False),
    ],
)
def test_a_workspace_stays_only_if_it_is_ahead(tmp_path, name, record, is_kept, is_reopened):
    evidence = {"plan": {"stage": 1}, "streams": [{"rounds": 2}]}
    with open_for_writing(tmp_path) as store:
        (workspace := Workspace(store, "work/a")).save(name, record)
        if is_reopened:
            workspace = Workspace(store, "work/a")
        workspace.clear({"chains": [{"budgets": [9, 9]}], "evidence": evidence})
    assert (tmp_path / "work/a").exists() == is_kept
