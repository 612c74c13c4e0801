"""Fills the server with small files under the releases' names, and the saved lists of events."""

import csv
import io
import json

import h5py
import numpy as np

from tests.workflow.readers.files import posterior
from tests.workflow.readers.injections import sets

MIXTURE = "mixture-semi_o1_o2-real_o3_o4a_o4b-cartesian_spins_20260410130052UTC-clipped.hdf"
RUNS = {"O1": 1130e6, "O2": 1170e6, "O3a": 1245e6, "O3b": 1260e6}
ROWS = sets.draw(2000)
RUN = np.arange(2000) % len(RUNS)


def table(path, delimiter="\t"):
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def samples_of(event, label):
    return posterior([*f"{event}{label}".encode()], mass=36.0, size=100)


def metafile(event, labels):
    with h5py.File(content := io.BytesIO(), "w") as file:
        for label in labels:
            columns = vars(samples_of(event, label))
            records = np.rec.fromarrays([*columns.values()], names=[*columns])
            file[f"{label}/posterior_samples"] = records
    return content.getvalue()


def early_name(event, kind="nocosmo"):
    record, release = (6513631, "2p1") if event < "GW1910" else (8177023, "3p0")
    return record, f"IGWN-GWTC{release}-v2-{event}_PEDataRelease_mixed_{kind}.h5"


def publish_events(server, real_data, before):
    """Those before a date. O4a's files have their true names, and their true labels if known."""
    index = real_data / "release-index"
    labels = {row["event"]: row["labels"].split(",") for row in table(index / "gwtc4-labels.tsv")}
    listed = [row["file"] for row in table(index / "zenodo-files.tsv")]
    sample = table(real_data / "gwosc-events" / "population-bbh-events.tsv")
    for number, event in enumerate(row["event"] for row in sample if row["event"] < before):
        if event < "GW23":
            server.publish(*early_name(event), metafile(event, ["C01:Mixed", "C01:IMRPhenomXPHM"]))
            server.publish(*early_name(event, "cosmo"), b"the reweighted twin")
            continue
        pair = ["C00:IMRPhenomXPHM-SpinTaylor", "C00:SEOBNRv5PHM"]
        content = metafile(event, labels.get(event, pair))
        ending = f"{event}-combined_PEDataRelease.hdf5"
        for name in (name for name in listed if name.endswith(ending)):
            server.publish(17602505, name, content)
        if event < "GW2404":
            server.publish(20275769, f"IGWN-GWTC4p1-18965dda8_5-{ending}", content)
        else:
            server.publish(20348005 + number % 2, f"IGWN-GWTC5p0-29ebe06b7_25-{ending}", content)


def publish_injections(server, real_data, scratch):
    rows = ROWS | {"far": np.where(RUN < 2, np.inf, ROWS["far"])}
    layouts = json.loads((real_data / "release-index" / "o4-injection-layouts.json").read_text())
    layout = next(layout for name, layout in layouts.items() if name.startswith("mixture"))
    dated = {"time_geocenter": np.take([*RUNS.values()], RUN), sets.SNR: (RUN < 2) * rows["snr"]}
    mixture = sets.write_mixture(scratch, rows, layout=layout, **dated).read_bytes()
    o3 = sets.write_o3(scratch, rows, name=np.take([b"o1", b"o2", b"o3", b"o3"], RUN)).read_bytes()
    server.publish(19500052, MIXTURE, mixture)
    for row in table(real_data / "release-index" / "zenodo-files.tsv"):
        if row["zenodo_record"] == "16740128":
            server.publish(16740128, row["file"], mixture)
        elif row["zenodo_record"] == "5636816":  # the earlier version, with the same files
            server.publish(7890398, row["file"], o3)


def list_rates(server, real_data):
    """The saved export, which ends before O4, as pages of JSON."""
    for row in table(real_data / "gwosc-events" / "api_v2_event-versions.csv", ","):
        values = {key: float(row[key]) if row[key] else None for key in ("mass_1_source", "far")}
        parameters = [{"name": key, "best": value} for key, value in values.items()]
        fields = {key: row[key] for key in ("name", "shortName", "gps", "version", "catalog")}
        server.events.append(fields | {"default_parameters": parameters})
