"""Keep the compiled kernels on disk, so that only a machine's first run waits for the compiler.

Every process runs the code as it is on disk. One that had compiled a kernel itself would call its
helpers' own machine code, not the copies optimised again within the kernel, and those may group a
sum differently. A first run would then differ from all later ones in the last bits.
"""

import atexit
import hashlib
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock
from platformdirs import user_cache_path

import vamana_core
from vamana_core.compiled import ENTRY_POINTS

__all__ = ["cache_kernels", "load_kernels"]

_ATTEMPTS = 3
_SAMPLER = ("likelihood", "models", "sampling")  # packages whose kernels call each other's
_cached: set[Any] = set()


@cache
def _folder(packages: tuple[str, ...]) -> Path:
    """The cache of these packages' kernels on this CPU; a temporary one if it is read-only."""
    # numba looks only at the entry point's own file, and would miss an edit to what it calls.
    machine = (llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features())
    key = hashlib.sha256(
        repr((machine[0], machine[1].flatten(), numba.__version__, sys.version)).encode()
    )
    core = Path(vamana_core.__file__).parent
    for part in (".", *packages):
        for source in sorted((core / part).glob("*.py")):
            key.update(source.read_bytes())
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("vamana-dask"))
    folder = root / f"kernels-{key.hexdigest()[:16]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        root = Path(tempfile.mkdtemp())
        atexit.register(shutil.rmtree, root, ignore_errors=True)
        (folder := root / folder.name).mkdir()
    return folder


def _use_cache(kernel: Any) -> Path:
    package = kernel.__module__.split(".")[1]
    folder = _folder(_SAMPLER if package in _SAMPLER else (package,))
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        kernel.enable_caching()
    finally:
        numba.config.CACHE_DIR = previous
    return folder


def _compile_on_request() -> None:
    """The whole work of the process that `_always_loaded` starts."""
    module, name, signature = pickle.load(sys.stdin.buffer)
    kernel = getattr(import_module(module), name)
    # A lock of its own, since this process may outlive the one that holds the loader's.
    with FileLock(_use_cache(kernel) / f"{module}.{name}.compiler.lock"):
        kernel.compile(signature)


def _always_loaded(kernel: Any, folder: Path) -> Callable[[Any, Any], Any]:
    """A loader for numba's cache that has another process compile whatever is missing."""
    load, name = kernel._cache.load_overload, (kernel.__module__, kernel.__name__)
    # numba's cache has no lock, and two writers can leave an entry that crashes.
    lock = FileLock(folder / f"{'.'.join(name)}.lock")

    def loading(signature: Any, context: Any) -> Any:
        with lock:
            if (loaded := load(signature, context)) is not None:
                return loaded
            paths = {"PYTHONPATH": os.pathsep.join(sys.path), "NUMBA_CACHE_DIR": str(folder.parent)}
            with suppress(pickle.PicklingError, AttributeError):  # a class that is local to a call
                for _ in range(_ATTEMPTS):
                    compiler = subprocess.run(
                        [sys.executable, "-P", "-m", __name__],
                        input=pickle.dumps((*name, signature)),
                        env=os.environ | paths,
                        capture_output=True,
                    )
                    if compiler.returncode >= 0:  # it was not killed
                        break
            return load(signature, context)  # failing that numba compiles here, and says what fails

    return loading


def cache_kernels() -> None:
    """Make the kernels imported so far use the disk cache. This compiles nothing."""
    if numba.config.DISABLE_JIT or len(_cached) == len(ENTRY_POINTS):
        return
    with global_compiler_lock:
        for kernel in set(ENTRY_POINTS) - _cached:
            folder = _use_cache(kernel)
            kernel._cache.load_overload = _always_loaded(kernel, folder)
            _cached.add(kernel)


@cache
def load_kernels() -> None:
    """Load the sampler's kernels, in one order: the first one loaded supplies any shared code."""
    from vamana_core.sampling.warm_up import warm_up

    cache_kernels()
    warm_up()


if __name__ == "__main__":
    _compile_on_request()
