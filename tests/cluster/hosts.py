"""What the tests that start daemons and namespaces share."""

import os
import shutil
import sys
import time

import pytest

VAMANA = [sys.executable, "-m", "vamana_workflow"]


def require(*programs):
    missing = [program for program in programs if shutil.which(program) is None]
    if missing or os.geteuid():
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report(f"needs root and {', '.join(programs)}")


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result
