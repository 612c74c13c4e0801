"""Powers and logarithms of two in float32, in operations that vectorise. Arguments are finite."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from vamana_core.compiled import inlined

__all__ = [
    "EXP2_CONSTANTS",
    "LEAST",
    "LOG2_E",
    "LOG2_ZERO",
    "exp2",
    "exp2_of_fraction",
    "floored_exp2",
    "log2",
    "rough_exp2",
]

LOG2_E = 1 / math.log(2)
LOG2_ZERO = np.float32(-1e6)
"""Stands for the logarithm of zero, since vectorised loops take no infinities."""
LEAST = 2.0**-60
"""Smaller powers of two count as zero, so that their squares stay normal numbers."""

_FLOOR = np.float32(math.log2(LEAST))
_C0, _C1, _C2, _C3, _C4, _C5 = (
    Chebyshev.interpolate(np.exp2, 5, domain=[0, 1]).convert(kind=Polynomial).coef.astype("f4")
)
_QUARTIC = (
    Chebyshev.interpolate(np.exp2, 4, domain=[1, 2]).convert(kind=Polynomial).coef.astype("f8") / 2
)
EXP2_CONSTANTS = tuple(np.array([_FLOOR, 2**23, 127 * 2**23, *_QUARTIC], np.float32))
_A1, _A3, _A5, _A7 = np.float32(2 * LOG2_E) / np.arange(1, 8, 2, dtype=np.float32)
_ROOT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))
_ONE = np.float32(1)


@inlined
def exp2_of_fraction(f: np.float32) -> np.float32:
    """2^f on [0, 1], to a relative 3e-7."""
    return _C0 + f * (_C1 + f * (_C2 + f * (_C3 + f * (_C4 + f * _C5))))


@inlined
def exp2(x: np.float32) -> np.float32:
    """2^x for x below 127, or zero below `LEAST`."""
    whole = np.floor(x)
    power = np.int32((np.int32(max(whole, _FLOOR)) + 127) << 23).view(np.float32)
    return exp2_of_fraction(x - whole) * power if x > _FLOOR else np.float32(0)


@inlined
def floored_exp2(x: np.float32, constants: tuple[np.float32, ...]) -> np.float32:
    """2^x to 1e-5 and right on average, or else `LEAST`, in a quarter fewer operations.

    It takes `EXP2_CONSTANTS` as variables, which stay in registers. Literals are loaded anew.
    """
    floor, scale, bias, c0, c1, c2, c3, c4 = constants
    bits = np.int32(max(x, floor) * scale + bias)
    m = np.int32((bits & (2**23 - 1)) | (127 << 23)).view(np.float32)  # 1 + the fraction of x
    return np.int32(bits & -(2**23)).view(np.float32) * (
        c0 + m * (c1 + m * (c2 + m * (c3 + m * c4)))
    )


@inlined
def rough_exp2(x: np.float32) -> np.float32:
    """2^x within 4%, and right on average, by reading a linear function as a float's bits."""
    return np.int32(max(x, _FLOOR) * np.float32(2**23) + np.float32(126.9425 * 2**23)).view(
        np.float32
    )


@inlined
def log2(x: np.float32) -> np.float32:
    """log2 x for x > 0, to 2e-7 and rounding."""
    bits = np.float32(x).view(np.int32)
    whole = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - (whole << 23)).view(np.float32)  # between √½ and √2
    t = (mantissa - _ONE) / (mantissa + _ONE)
    square = t * t
    return np.float32(whole) + t * (_A1 + square * (_A3 + square * (_A5 + square * _A7)))
