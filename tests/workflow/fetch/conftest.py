import threading
import time

import gwosc.api.v2
import pytest

from tests.workflow.fetch.server import Server


@pytest.fixture
def waits(monkeypatch):
    """The pauses that clients ask for, which are not made."""
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked


@pytest.fixture(autouse=True)
def server(monkeypatch, waits):
    """Every command of these tests goes to this server, and through no proxy."""
    with Server() as server:
        monkeypatch.setenv("VAMANA_MIRROR", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(gwosc.api.v2, "JSON_CACHE", {})
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()
