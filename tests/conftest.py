import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data: skipped where it is absent, but required in CI."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("VAMANA_DATA", default))
    if not (folder / "o1o2").is_dir():
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report("no real data: set VAMANA_DATA to a folder that holds o1o2/ and noise-curves/")
    return folder
