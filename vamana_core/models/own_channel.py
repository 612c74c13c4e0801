"""The user's own model: a class of plain numpy functions, which travels as its source."""

import inspect
import math
import sys
import traceback
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256
from numbers import Real
from typing import Any

import numpy as np

from vamana_core.errors import InputError, suggestion
from vamana_core.fast_math import LOG2_ZERO
from vamana_core.models.channel import (
    GROWTH_PRIORS,
    SPIN_PRIORS,
    STANDARD_LIMITS,
    Binaries,
    Channel,
    Factor,
    SpinVariable,
    Values,
)
from vamana_core.models.ranges import Range, resolve_ranges
from vamana_core.points import Array

__all__ = ["OwnChannel", "OwnClass", "own_channel"]

_MASSES = ("mass_1_source", "mass_2_source", "chirp_mass_source", "mass_ratio")
_COORDINATES = {
    "masses": _MASSES,
    "aligned_spin": ("aligned_spin", *_MASSES, "redshift"),
    "chi_eff": ("chi_eff", *_MASSES, "redshift"),
    "growth": ("redshift", *_MASSES),
    "rate": (),
}
_RESERVED = {"rate", "chain", "draw", "component"}.union(*_COORDINATES.values())
_MAX_PARAMETERS = 50
_BLOCK = 2**14  # binaries in a call, whose intermediate arrays then stay in the processor's cache


@dataclass(frozen=True)
class OwnClass:
    """A class, given as ``module:Class`` and the text of that module."""

    name: str
    source: str

    @property
    def instance(self) -> Any:
        """Made once in each process, by running the source."""
        return _instantiate(self)

    @contextmanager
    def blamed(self, doing: str) -> Iterator[None]:
        """Turn the class's own errors into bad input, with their line."""
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == self.name]
            place = f" at line {lines[-1]}" if lines else ""
            raise InputError(
                f"{self.name}: {doing} raised {type(error).__name__}{place}: {error}"
            ) from error


@cache
def _instantiate(own: OwnClass) -> Any:
    module = types.ModuleType(f"_vamana_own_{sha256(own.source.encode()).hexdigest()[:16]}")
    sys.modules[module.__name__] = module  # dataclasses look their module up
    with own.blamed("its module"):
        exec(compile(own.source, own.name, "exec", dont_inherit=True), vars(module))
    classes = {
        name: value
        for name, value in vars(module).items()
        if inspect.isclass(value) and value.__module__ == module.__name__
    }
    if (name := own.name.partition(":")[2]) not in classes:
        remedy = suggestion(name, classes) if classes else "Define it there."
        raise InputError(f"{own.name}: the module defines no class {name!r}. {remedy}")
    with own.blamed(f"{name}()"):
        return classes[name]()


@cache
def _arguments(own: OwnClass, method: str) -> tuple[str, ...]:
    return tuple(inspect.signature(getattr(own.instance, method)).parameters)


@dataclass(frozen=True)
class OwnChannel(Channel):
    """Made by `own_channel`. A method gets the coordinates and parameters that it names."""

    own: OwnClass

    def _has(self, method: str) -> bool:
        return hasattr(self.own.instance, method)

    @property
    def mass_range(self) -> Range:
        low, high = self.own.instance.mass_range
        return float(low), float(high)

    @property
    def spin_variable(self) -> SpinVariable:
        return "chi_eff" if self._has("chi_eff") else "aligned_spin"

    @property
    def has_standard_growth(self) -> bool:
        return not self._has("growth")

    @property
    def cost(self) -> tuple[float, float]:
        return 100_000, 15.0

    def masses(self, binaries: Binaries) -> Factor:
        return self._factor("masses", binaries)

    def spin(self, binaries: Binaries) -> Factor:
        if self._has("chi_eff"):
            return self._factor("chi_eff", binaries)
        if not self._has("aligned_spin"):
            return super().spin(binaries)
        swapped = replace(binaries, spin_1z=binaries.spin_2z, spin_2z=binaries.spin_1z)
        factors = [self._factor("aligned_spin", each) for each in (binaries, swapped)]

        def add_both(values: Values, out: Array) -> None:
            for factor in factors:
                factor(values, out)

        return add_both

    def growth(self, binaries: Binaries) -> Factor:
        return self._factor("growth", binaries) if self._has("growth") else super().growth(binaries)

    def rate(self, values: Values) -> float | None:
        return self._caller("rate")(values, {}, ()).item() if self._has("rate") else None

    def _caller(self, method: str) -> Callable[[Values, Mapping[str, Array], tuple], Array]:
        function = getattr(self.own.instance, method)
        names = [name for name in _arguments(self.own, method) if name in self.priors]

        def call(values: Values, coordinates: Mapping[str, Array], shape: tuple) -> Array:
            given = {name: values[name] for name in names}
            with self.own.blamed(method), np.errstate(all="ignore"):
                result = np.broadcast_to(np.asarray(function(**coordinates, **given), float), shape)
            if not (result.min() >= 0 and result.max() < np.inf):
                row = np.argmin((result >= 0) & (result < np.inf))
                at = {name: column[row] for name, column in coordinates.items()} | given
                raise InputError(
                    f"{self.own.name}: {method} gave {result.flat[row]:g} at "
                    f"{', '.join(f'{name} = {value:.6g}' for name, value in at.items())}. "
                    "It must be finite and not negative; return 0 outside the support."
                )
            return result

        return call

    def _factor(self, method: str, binaries: Binaries) -> Factor:
        call, columns = self._caller(method), {}
        low, high = self.mass_range
        within = (low <= binaries.mass_1_source) & (binaries.mass_1_source <= high)
        # Only binaries within mass_range are passed, so the class need not guard against others.
        rows = None if within.all() else np.flatnonzero(within)
        for name in set(_arguments(self.own, method)) & set(_COORDINATES[method]):
            columns[name] = getattr(binaries, "spin_1z" if name == "aligned_spin" else name)[within]
            columns[name].flags.writeable = False
        count = int(within.sum())
        blocks = [slice(start, min(start + _BLOCK, count)) for start in range(0, count, _BLOCK)]
        beyond = np.flatnonzero(~within)

        def add(values: Values, out: Array) -> None:
            for block in blocks:
                coordinates = {name: column[block] for name, column in columns.items()}
                density = call(values, coordinates, (block.stop - block.start,))
                with np.errstate(divide="ignore"):
                    logarithm = np.maximum(np.log2(density).astype(np.float32), LOG2_ZERO)
                out[block if rows is None else rows[block]] += logarithm
            out[beyond] += LOG2_ZERO

        return add


def _as_range(own: OwnClass, what: str, value: Any) -> Range:
    ends = [value, value] if isinstance(value, Real) else value
    if not (
        isinstance(ends, list | tuple)
        and len(ends) == 2
        and all(isinstance(end, Real) and math.isfinite(end) for end in ends)
    ):
        raise InputError(f"{own.name}: {what} is {value!r:.60}. Give two numbers, (low, high).")
    return float(ends[0]), float(ends[1])


def _declared_priors(own: OwnClass) -> dict[str, Range]:
    priors = getattr(own.instance, "priors", None)
    if not isinstance(priors, Mapping) or len(priors) > _MAX_PARAMETERS:
        raise InputError(
            f"{own.name} needs priors, a dict of at most {_MAX_PARAMETERS} parameters such as "
            '{"slope": (-4, 12)}.'
        )
    for name in priors:
        if not (isinstance(name, str) and name.isidentifier()) or name in _RESERVED:
            raise InputError(f"{own.name}: {name!r} cannot be a parameter's name. Choose another.")
    return {name: _as_range(own, f"the prior of {name}", ends) for name, ends in priors.items()}


def own_channel(own: OwnClass, overrides: Mapping[str, Range]) -> OwnChannel:
    """The class as a channel, with some of its priors replaced. Its form is checked here."""
    methods = [method for method in _COORDINATES if hasattr(own.instance, method)]
    if "masses" not in methods or not all(callable(getattr(own.instance, m)) for m in methods):
        raise InputError(
            f"{own.name} needs a method masses(self, mass_1_source, mass_ratio, ...). Any of "
            "aligned_spin, chi_eff, growth and rate must be methods too."
        )
    if {"aligned_spin", "chi_eff"} <= set(methods):
        raise InputError(f"{own.name} has both aligned_spin and chi_eff. Keep one.")
    low, high = _as_range(own, "mass_range", getattr(own.instance, "mass_range", None))
    if not 0.01 <= low < high <= 1e4:
        raise InputError(
            f"{own.name}: mass_range is {low:g} to {high:g}. Give the lightest and the heaviest "
            "primary that the model allows, within 0.01 to 10,000 solar masses."
        )
    standard = {} if {"aligned_spin", "chi_eff"} & set(methods) else dict(SPIN_PRIORS)
    standard |= {} if "growth" in methods else GROWTH_PRIORS
    priors = _declared_priors(own)
    priors |= {name: ends for name, ends in standard.items() if name not in priors}
    for method in methods:
        known = [*_COORDINATES[method], *priors]
        for name in _arguments(own, method):
            if name in standard:
                raise InputError(
                    f"{own.name}: {method} takes {name!r}, which the standard spins or growth "
                    "use. Give yours another name, or write that factor yourself too."
                )
            if name not in known:
                raise InputError(
                    f"{own.name}: {method} takes {name!r}, which is neither in priors nor a "
                    f"coordinate that it may depend on. {suggestion(name, known)}"
                )
    used = {*standard, *(name for method in methods for name in _arguments(own, method))}
    if unused := [name for name in priors if name not in used]:
        raise InputError(f"{own.name}: no method takes {unused[0]!r}. Use it, or remove its prior.")
    limits = {name: STANDARD_LIMITS[name] for name in standard}
    return OwnChannel(resolve_ranges(priors, overrides, limits), own)
