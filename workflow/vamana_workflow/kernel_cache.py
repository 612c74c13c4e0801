"""Keep the compiled kernels on disk, so that only a machine's first run waits for the compiler."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache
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

_cached: set[Any] = set()


@cache
def _folder(detection: bool = False) -> Path | None:
    """The sampler's or the campaign's cache on this CPU, or None where it cannot be written."""
    # numba looks only at the entry point's own file, and would miss an edit to what it calls.
    machine = (llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features())
    key = hashlib.sha256(
        repr((machine[0], machine[1].flatten(), numba.__version__, sys.version)).encode()
    )
    core = Path(vamana_core.__file__).parent
    for part in (".", "detection") if detection else (".", "likelihood", "models", "sampling"):
        for source in sorted((core / part).glob("*.py")):
            key.update(source.read_bytes())
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("vamana-dask"))
    folder = root / f"kernels-{key.hexdigest()[:16]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


def _locked(compile_or_load: Callable[[Any], Any], lock: FileLock) -> Callable[[Any], Any]:
    def locked(signature: Any) -> Any:
        # numba's own lock comes first, as it does when one kernel is compiled inside another.
        with global_compiler_lock, lock:
            return compile_or_load(signature)

    return locked


def cache_kernels() -> None:
    """Make the kernels imported so far use the disk cache. This compiles nothing."""
    if _folder() is None or numba.config.DISABLE_JIT or len(_cached) == len(ENTRY_POINTS):
        return
    with global_compiler_lock:
        previous = numba.config.CACHE_DIR
        try:
            for kernel in set(ENTRY_POINTS) - _cached:
                folder = _folder(kernel.__module__.startswith("vamana_core.detection"))
                assert folder is not None
                numba.config.CACHE_DIR = str(folder)
                kernel.enable_caching()
                # numba's cache has no lock, and two writers can leave an entry that crashes.
                lock = FileLock(folder / f"{kernel.__module__}.{kernel.__name__}.lock")
                kernel.compile = _locked(kernel.compile, lock)
                _cached.add(kernel)
        finally:
            numba.config.CACHE_DIR = previous


@cache
def load_kernels() -> None:
    """Load the sampler's kernels, compiling them if no process has yet."""
    from vamana_core.sampling.warm_up import warm_up

    cache_kernels()
    folder = _folder()
    if folder is not None and not (folder / "complete").exists():
        # The kernels share most of their code, so one process compiles all while the rest wait.
        with FileLock(folder / "sampler.lock"):
            if not (folder / "complete").exists():
                warm_up()
                (folder / "complete").touch()
