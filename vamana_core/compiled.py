"""How the hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload_method

__all__ = ["ENTRY_POINTS", "compiled", "compiled_methods", "entry_point", "vectorised"]

Function = TypeVar("Function", bound=Callable[..., Any])

ENTRY_POINTS: list[Any] = []
"""The compiled functions that Python calls. The workflow keeps their machine code on disk."""

# Division by zero gives inf or NaN, as in numpy. Dask's heartbeats need the GIL released.
_OPTIONS = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile a function that other compiled functions call."""
    return cast(Function, numba.njit(function, **_OPTIONS))


def vectorised(function: Function) -> Function:
    """Compile a loop over finite numbers, whose sums may be regrouped into vector lanes."""
    return cast(Function, numba.njit(function, fastmath=True, **_OPTIONS))


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls."""
    ENTRY_POINTS.append(compiled(function))
    return cast(Function, ENTRY_POINTS[-1])


def compiled_methods(*names: str, fastmath: bool = False) -> None:
    """Let compiled code call these methods of any named tuple that defines them."""
    for name in names:

        def implementation(self: Any, *args: Any, name: str = name) -> Any:
            return getattr(self.instance_class, name, None)

        overload_method(
            numba.types.BaseNamedTuple,
            name,
            strict=False,
            jit_options={"error_model": "numpy", "fastmath": fastmath},
        )(implementation)
