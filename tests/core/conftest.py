import pytest

from vamana_workflow.kernel_cache import load_kernels


@pytest.fixture(scope="session", autouse=True)
def kernels():
    """Share compiled code between the test processes."""
    load_kernels()
