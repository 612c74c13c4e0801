"""How the hot loops are compiled."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload_method

__all__ = [
    "ENTRY_POINTS",
    "INLINED_OPTIONS",
    "calling_python",
    "compiled",
    "compiled_method",
    "entry_point",
    "inlined",
    "lean",
    "vectorised",
]

Function = TypeVar("Function", bound=Callable[..., Any])

ENTRY_POINTS: list[Any] = []
"""The compiled functions that Python calls. The workflow keeps their machine code on disk."""

# Division by zero gives inf or NaN, as in numpy. Dask's heartbeats need the GIL released.
_OPTIONS = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
# Half of the time to compile would go on unpacking arguments from Python, which never calls these.
_INNER = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}
# Infinities keep their meaning.
INLINED_OPTIONS = _INNER | {"forceinline": True, "fastmath": {"reassoc", "contract", "nsz", "arcp"}}


def compiled(function: Function) -> Function:
    """Compile a function that other compiled functions call."""
    return cast(Function, numba.njit(function, **_OPTIONS))


def lean(function: Function) -> Function:
    """Likewise, counting no references to arrays. It may allocate none, nor Python call it."""
    return cast(Function, numba.njit(function, **_INNER))


def vectorised(function: Function) -> Function:
    """Compile a loop over finite numbers, whose sums may be regrouped into vector lanes."""
    return cast(Function, numba.njit(function, fastmath=True, **_OPTIONS))


def inlined(function: Function) -> Function:
    """Both `lean` and `vectorised`, and copied into its callers: tuples of arrays pass slowly."""
    return cast(Function, numba.njit(function, **INLINED_OPTIONS))


def calling_python(function: Function) -> Function:
    """Compile a function that takes the GIL for a call to Python."""
    return cast(Function, numba.njit(function, **_OPTIONS | {"nogil": False}))


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls."""
    ENTRY_POINTS.append(compiled(function))
    return cast(Function, ENTRY_POINTS[-1])


def compiled_method(declared: Callable[..., Any], *, fastmath: bool = False) -> None:
    """Let compiled code call a protocol's method on any named tuple that defines it."""

    @wraps(declared)  # numba takes the arguments from this signature
    def implementation(self: Any, *args: Any) -> Any:
        return getattr(self.instance_class, declared.__name__, None)

    options = _INNER | {"fastmath": fastmath, "forceinline": fastmath}  # the loops over points
    overload_method(
        numba.types.BaseNamedTuple, declared.__name__, strict=False, jit_options=options
    )(implementation)
