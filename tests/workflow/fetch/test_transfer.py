import hashlib

import numpy as np
import pytest

from vamana_workflow.fetch.transfer import FetchError, Remote, Services, download
from vamana_workflow.fetch.zenodo import record_files

NAME = "o1+o2 data.hdf"
CONTENT = np.random.default_rng(0).bytes(600_000)


@pytest.fixture
def services(server):
    server.publish(1, NAME, CONTENT)
    with Services(server.url) as services:
        yield services


@pytest.fixture
def get(services, tmp_path):
    (remote,) = record_files(services, 1)
    return lambda report=lambda size: None: download(services, remote, tmp_path, report)


@pytest.mark.parametrize(
    "faults",
    [
        [],
        [429, 503, 504],
        ["hang up"],
        ["break"] * 8,
        ["break", 429, "silence", "no ranges"],
        ["corrupt"],
        ["web page"],
    ],
    ids=str,
)
def test_a_true_copy_arrives_in_spite_of(server, get, tmp_path, faults):
    server.faults["/files/"] = left = [*faults]
    sizes = []
    assert get(sizes.append).read_bytes() == CONTENT
    assert not left and sizes[-1] == len(CONTENT)
    assert [path.name for path in tmp_path.iterdir()] == [NAME]


def test_retry_after_is_honoured(server, get, waits):
    server.faults["/files/"] = ["wait 7"]
    get()
    assert waits == [7]


def test_a_later_call_resumes_and_then_downloads_nothing(server, get, tmp_path):
    server.faults["/files/"] = ["break"] + ["silence"] * 6
    with pytest.raises(FetchError, match=r"keeps breaking off at .* of 600,000"):
        get()
    assert not (tmp_path / NAME).exists()
    have = (tmp_path / f"{NAME}.part").stat().st_size
    server.log.clear()
    assert get().read_bytes() == CONTENT == get().read_bytes()
    assert server.requests("/files/") == [f"bytes={have}-"] and have > 200_000


@pytest.mark.parametrize("size", [1000, 600_000, 700_000])
def test_a_damaged_partial_file_is_replaced(get, tmp_path, size):
    (tmp_path / f"{NAME}.part").write_bytes(bytes(size))
    assert get().read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("corrupt", "another checksum"),
        (404, "answered 404"),
        (429, "answered 429"),
        ("hang up", "cannot be reached"),
    ],
)
def test_lasting_faults_leave_no_file(server, get, tmp_path, fault, message):
    server.faults["/files/"] = [fault] * 100
    with pytest.raises(FetchError, match=message):
        get()
    assert not (tmp_path / NAME).exists() and len(server.requests("/files/")) < 10


def test_both_spellings_of_a_listing(server, services):
    expected = record_files(services, 1)
    md5 = hashlib.md5(CONTENT).hexdigest()
    url = f"{server.url}/zenodo.org/records/1/files/o1%2Bo2%20data.hdf?download=1"
    assert expected == [Remote(NAME, url, len(CONTENT), f"md5:{md5}")]
    server.records["1"][NAME] = {"filename": NAME, "filesize": len(CONTENT), "checksum": md5}
    assert record_files(services, 1) == expected


@pytest.mark.parametrize("fault", ["web page", "break"])
def test_a_listing_that_is_none(server, services, fault):
    server.faults["/api/"] = [fault]
    with pytest.raises(FetchError, match="no whole list of files"):
        record_files(services, 1)
