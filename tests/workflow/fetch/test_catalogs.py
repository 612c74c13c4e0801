import json
import shutil

import numpy as np
import pytest
from filelock import FileLock
from typer.testing import CliRunner

from tests.workflow.fetch import releases
from tests.workflow.fetch.releases import table
from vamana_core.errors import InputError
from vamana_workflow.cli import app
from vamana_workflow.configuration import load_study
from vamana_workflow.fetch import FetchError, fetch_catalog, plan_fetch
from vamana_workflow.fetch.catalogs import named_catalog
from vamana_workflow.inputs import read_inputs
from vamana_workflow.readers.bound_curves import read_bounds
from vamana_workflow.readers.posteriors import read_posterior

FIRST = "GW150914_095045"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "fetched"


@pytest.fixture
def publish(server, real_data, tmp_path):
    releases.publish_injections(server, real_data, tmp_path / "scratch.hdf")
    releases.list_rates(server, real_data)
    return lambda before: releases.publish_events(server, real_data, before)


@pytest.fixture
def fetch(server, folder):
    def fetch(catalog, **options):
        return fetch_catalog(catalog, folder, mirror=server.url, progress=False, **options)

    return fetch


def vamana(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)])


def published(real_data, column):
    rows = table(real_data / "gwosc-events" / "population-bbh-events.tsv")
    return [row["event"] for row in rows if row[column] == "1"]


@pytest.mark.parametrize(
    ("name", "column", "count"),
    [
        ("gwtc3", "gwtc3", 69),
        ("GWTC-4", "gwtc4.0", 153),
        ("gwtc_4.1", "gwtc4.1", 155),
        ("GWTC 5.0", "gwtc5.0", 259),
    ],
)
def test_the_samples_are_the_published_ones(real_data, name, column, count):
    assert named_catalog(name).events == published(real_data, column)
    assert len(named_catalog(name).events) == count


def test_gwtc3_from_fetch_to_check(server, publish, folder, real_data):
    publish("GW23")
    server.faults = {"page=2": [429, 503], "/api/records": [429], FIRST: ["break", 429, "break"]}
    result = vamana("fetch", "GWTC-3", "--output", folder)
    study = folder / "study.toml"
    assert (result.exit_code, result.stdout) == (0, f"{study}\n")
    assert "69 events" in result.stderr.splitlines()[0] and "Warning" not in result.stderr
    assert not any(server.faults.values()) and not (folder / ".downloading").exists()

    saved = json.loads((real_data / "gwosc-events" / "eventapi_v1_GWTC.json").read_text())
    rates = {event["commonName"]: event["far"] for event in saved["events"].values()}
    for row in (rows := table(folder / "far.csv", ",")):
        assert float(row["far"]) == rates.get(row["event"], rates.get(row["event"][:8]))
    inputs = read_inputs(load_study(study))
    assert [event.name for event in inputs.events] == published(real_data, "gwtc3")
    assert {(p.distance, p.max_spin) for p in inputs.priors.values()} == {("euclidean", 0.99)}
    extract = read_posterior(folder / "events" / f"{FIRST}.hdf5")
    np.testing.assert_equal(vars(extract.samples), vars(releases.samples_of(FIRST, "C01:Mixed")))
    assert vamana("check", study).exit_code == 0

    study.write_text(study.read_text().replace("far_threshold = 1.0", "far_threshold = 0.1"))
    with pytest.warns(UserWarning, match="leaves out"):
        stricter = read_inputs(load_study(study))
    assert len(stricter.events) == sum(float(row["far"]) < 0.1 for row in rows) < 69
    assert len(stricter.selection) < len(inputs.selection)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "count", "runs"), [("GWTC-1", 10, 2), ("GWTC-2", 46, 3)])
def test_early_catalogues_get_the_injections_of_their_runs(publish, fetch, name, count, runs):
    publish("GW1910")
    inputs = read_inputs(load_study(fetch(name)))
    found = (releases.ROWS["snr"] > 10) & (runs > releases.RUN)
    assert len(inputs.events) == count
    np.testing.assert_equal(inputs.selection.redshift, releases.ROWS["redshift"][found])


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("GWTC-4", "gwtc4.0"),
        pytest.param("GWTC-4.1", "gwtc4.1", marks=pytest.mark.slow),
        pytest.param("GWTC-5", "gwtc5.0", marks=pytest.mark.slow),
    ],
)
def test_o4_catalogues_are_ready_even_without_rates(
    publish, fetch, folder, real_data, name, column
):
    publish("GW26" if name == "GWTC-5" else "GW2404")
    with pytest.warns(UserWarning, match="no rate below one a year for GW230601_224134"):
        inputs = read_inputs(load_study(fetch(name)))
    assert [event.name for event in inputs.events] == published(real_data, column)
    assert inputs.priors[FIRST].distance == "euclidean"
    assert inputs.priors["GW231123_135430"].distance == "source_frame"
    sources = json.loads((folder / "sources.json").read_text())["files"]
    for row in table(real_data / "release-index" / "gwtc4-labels.tsv"):
        if label := row["label_used_by_lvk_population_paper"]:
            assert sources[f"events/{row['event']}.hdf5"]["label"] == label


def test_the_size_is_stated_from_the_true_listing(server, publish, folder, real_data):
    publish("GW23")
    rows = table(real_data / "release-index" / "zenodo-files.tsv")
    for row in rows:
        record = row["zenodo_record"].replace("16053484", "17602505")
        server.list(record, row["file"], int(row["bytes"]), row["md5"])
    o4a = tuple(f"{e}-combined_PEDataRelease.hdf5" for e in published(real_data, "gwtc4.0")[69:])
    size = 624_783_664 + sum(int(row["bytes"]) for row in rows if row["file"].endswith(o4a))
    result = vamana("fetch", "GWTC-4", "--dry-run", "-o", folder)
    assert "153 events" in result.stdout and f"{size / 1e9:.1f} GB to download" in result.stdout
    assert not folder.exists() and not server.requests("/files/")


def test_the_papers_files(server, fetch, folder, real_data):
    sources = table(real_data / "o1o2" / "sources.tsv")
    for row in sources:
        path = f"/raw.githubusercontent.com/{row['repo']}/{row['commit']}/{row['path']}"
        server.files[path] = (real_data / "o1o2" / row["file"]).read_bytes()
    (folder / "events").mkdir(parents=True)
    shutil.copy(real_data / "o1o2" / "events" / "GW151012.hdf5", folder / "events")
    inputs = read_inputs(load_study(fetch("paper-o1o2")))
    assert inputs.sources == {row["file"]: row["sha256"] for row in sources}
    assert (len(inputs.events), len(inputs.selection), len(server.log)) == (10, 37_767, 10)


def test_the_bounds_on_primordial_black_holes(server, folder, real_data):
    root = "/raw.githubusercontent.com/bradkav/PBHbounds/ae5b701f8a92df396825bc89c21bcf3ff422647f"
    originals = [*(real_data / "pbh-bounds").glob("*.txt"), real_data / "pbh-bounds" / "LICENSE"]
    for path in originals:
        server.files[f"{root}/{'bounds/' if path.suffix else ''}{path.name}"] = path.read_bytes()
    assert "9 curves" in vamana("fetch", "PBH bounds", "-o", folder, "--dry-run").stdout
    server.faults["CMB.txt"] = ["corrupt"]
    for _ in range(2):
        result = vamana("fetch", "pbh-bounds", "-o", folder)
        assert result.stdout == f"{folder}\n" and "vamana bounds STORE --curves" in result.stderr
    assert len(server.log) == 11 and not (folder / "study.toml").exists()
    assert all((folder / path.name).read_bytes() == path.read_bytes() for path in originals)
    assert len(read_bounds(folder)) == 9


def test_a_second_fetch_completes_and_mends_but_keeps_the_study(server, publish, fetch, folder):
    publish("GW19")
    server.faults["/files/mixture"] = ["break"] + ["silence"] * 6
    result = vamana("fetch", "GWTC-1", "-o", folder)
    assert result.exit_code == 1 and "it will resume" in result.stderr
    plan = plan_fetch("GWTC-1", folder, mirror=server.url)
    assert len(plan.missing) == 1 and not (folder / "study.toml").exists()
    remaining = plan.bytes_to_download
    server.log.clear()
    study = fetch("GWTC-1")
    assert server.requests("/files/") == [f"bytes={plan.missing[0].remote.size - remaining}-"]

    study.write_text("# mine")
    good = (event := folder / "events" / f"{FIRST}.hdf5").read_bytes()
    event.write_bytes(good[:-10])
    server.log.clear()
    with pytest.warns(UserWarning, match="had changed"):
        fetch("GWTC-1")
    assert [path.read_bytes() for path in folder.glob("replaced/*/*")] == [good[:-10]]
    assert len(server.requests("/files/")) == 1
    assert (study.read_text(), event.read_bytes()) == ("# mine", good)


def test_labels(server, publish, fetch, folder):
    publish("GW19")
    server.publish(*releases.early_name(FIRST), releases.metafile(FIRST, ["C01:A", "C01:B"]))
    second, pair = "GW151012_095443", ["C01:IMRPhenomXPHM", "C01:SEOBNRv4PHM"]
    server.publish(*releases.early_name(second), releases.metafile(second, pair))
    result = vamana("fetch", "GWTC-1", "-o", folder)
    assert result.exit_code == 2 and "--label" in result.stderr and "C01:A, C01:B" in result.stderr
    assert f"has no C01:Mixed, so {' + '.join(pair)} is read" in result.stderr
    server.log.clear()
    result = vamana(
        "fetch", "GWTC-1", "-o", folder, "--label", f"{FIRST}=C01:B", "--keep-originals"
    )
    assert result.exit_code == 0 and not server.requests("/files/")
    assert read_posterior(folder / "events" / f"{FIRST}.hdf5").label == "C01:B"
    assert (folder / "downloads" / releases.early_name(FIRST)[1]).exists()
    (folder / "events" / f"{FIRST}.hdf5").unlink()
    fetch("GWTC-1")  # from the kept original, under the label that was asked for
    assert read_posterior(folder / "events" / f"{FIRST}.hdf5").label == "C01:B"
    assert (folder / "downloads" / releases.early_name(FIRST)[1]).exists()
    assert not server.requests("/files/")
    with pytest.raises(InputError, match=f"Did you mean '{FIRST}'"):
        fetch("GWTC-1", labels={"GW150914": "C01:A"})


def test_gwosc_being_down_costs_only_the_rates(server, publish, fetch):
    publish("GW1910")
    server.faults["gwosc.org"] = [429] * 100
    with pytest.warns(UserWarning, match="gave no false-alarm rates"):
        assert load_study(fetch("GWTC-2.1")).catalog.far_table is None


def test_an_event_missing_from_its_record_stops_before_any_download(server, publish, fetch):
    publish("GW1708")
    event = "GW170809_082821"
    record, name = releases.early_name(event)
    server.publish(record, name.replace("-v2-", "/../../"), b"outside the folder")
    with pytest.raises(FetchError, match=f"lists 0 files for {event}"):
        fetch("GWTC-1")
    assert not server.requests("/files/")


def test_folders_that_cannot_be_used(server, publish, fetch, folder):
    publish("GW19")
    (folder / "events").mkdir(parents=True)
    (mine := folder / "events" / f"{FIRST}.hdf5").write_text("mine")
    with pytest.raises(InputError, match="was not written by `vamana fetch`"):
        fetch("GWTC-1")
    assert mine.read_text() == "mine"
    mine.unlink()
    with FileLock(folder / ".fetch.lock"), pytest.raises(InputError, match="another fetch"):
        fetch("GWTC-1")
    fetch("GWTC-1")
    with pytest.raises(InputError, match="holds GWTC-1"):
        fetch("GWTC-3")
    server.list(*releases.early_name(FIRST), 10**18, "0" * 32)
    with pytest.raises(InputError, match="free, but needs"):
        fetch("GWTC-1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["GWTC-9"], "Use one of GWTC-1, "), (["GWTC-3", "--label", "C01:Mixed"], "Write it like")],
)
def test_bad_arguments(server, folder, arguments, message):
    result = vamana("fetch", *arguments, "-o", folder)
    assert result.exit_code == 2 and message in result.stderr
    assert not server.log and not folder.exists()
