"""The sampling prior from bilby's record of it, as JSON or as text. Nothing is evaluated."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vamana_core.cosmology import named_cosmology
from vamana_core.errors import InputError
from vamana_core.sampling_prior import DistancePrior, MassPrior, SamplingPrior, SpinPrior
from vamana_workflow.readers.posteriors.record import UNRECORDED, PriorRecord

__all__ = ["PRIOR_KEYS", "interpret_priors"]

_MASS_KEYS = (
    *(
        name + frame
        for name in ("mass_1", "mass_2", "chirp_mass", "total_mass")
        for frame in ("", "_source")
    ),
    "mass_ratio",
    "symmetric_mass_ratio",
)
_DISTANCE_KEYS = ("luminosity_distance", "redshift", "comoving_distance", "chirp_distance")
_SPIN_KEYS = (
    *(f"{name}_{body}" for name in ("a", "tilt", "cos_tilt", "chi") for body in "12"),
    "chi_eff",
)
PRIOR_KEYS = (*_MASS_KEYS, *_DISTANCE_KEYS, *_SPIN_KEYS)

_IN_COMPONENTS = "UniformInComponentsChirpMass", "UniformInComponentsMassRatio"
_MASS_PRIORS: dict[tuple[tuple[str, ...], tuple[str, ...]], MassPrior] = {
    (("mass_1", "mass_2"), ("Uniform", "Uniform")): "detector_components",
    (("chirp_mass", "mass_ratio"), _IN_COMPONENTS): "detector_components",
    (("chirp_mass", "mass_ratio"), ("Uniform", "Uniform")): "detector_chirp_mass_ratio",
    (("mass_1_source", "mass_2_source"), ("Uniform", "Uniform")): "source_components",
    (("chirp_mass_source", "mass_ratio"), _IN_COMPONENTS): "source_components",
}
_VOLUMES: dict[str, DistancePrior] = {
    "UniformSourceFrame": "source_frame",
    "UniformComovingVolume": "comoving_volume",
}
_UNNAMED_COSMOLOGIES = {(67.9, 0.3065): "Planck15_LAL", (67.74, 0.3075): "Planck15"}
_MAX_TEXT = 5000
_PUNCTUATION = re.compile(r"""'[^']*'|"[^"]*"|[(\[,\])]""")
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


class _ForeignPriorError(Exception):
    """A prior that `SamplingPrior` cannot express."""


@dataclass(frozen=True)
class _Call:
    """A class's name and its keyword arguments, which stay as they were written."""

    kind: str
    arguments: Mapping[str, Any]

    @classmethod
    def of(cls, value: Any) -> "_Call":
        if isinstance(value, dict):
            arguments = value.get("kwargs", value)
            return cls(str(value.get("__name__")), arguments if isinstance(arguments, dict) else {})
        head, opened, rest = str(value)[:_MAX_TEXT].partition("(")
        parts, start, depth = [], 0, 0
        for mark in _PUNCTUATION.finditer(rest):
            depth += (mark[0] in "([") - (mark[0] in ")]")
            if depth < 0 or (depth == 0 and mark[0] == ","):
                parts.append(rest[start : mark.start()].partition("="))
                start = mark.end()
        kind = head.rpartition(".")[2].strip() if opened else "fixed"
        return cls(kind, {key.strip(): text.strip(" '\"") for key, _, text in parts})

    def number(self, key: str, default: float = math.nan) -> float:
        value = self.arguments.get(key, default)
        found = _NUMBER.search(str(value.get("value") if isinstance(value, dict) else value))
        return float(found[0]) if found else math.nan

    def spans(self, kind: str, low: float, high: float) -> bool:
        ends = zip(
            (self.number("minimum", low), self.number("maximum", high)), (low, high), strict=True
        )
        return self.kind == kind and all(abs(end - wanted) < 0.01 for end, wanted in ends)


def _foreign(priors: Mapping[str, _Call]) -> _ForeignPriorError:
    def shown(call: _Call) -> str:
        keys = [key for key in ("alpha", "minimum", "maximum") if key in call.arguments]
        return f"{call.kind}({', '.join(f'{key}={call.number(key):g}' for key in keys)})"

    return _ForeignPriorError(", ".join(f"{key} {shown(call)}" for key, call in priors.items()))


def _masses(priors: Mapping[str, _Call]) -> MassPrior:
    form = tuple(priors), tuple(call.kind for call in priors.values())
    if form not in _MASS_PRIORS:
        raise _foreign(priors)
    return _MASS_PRIORS[form]


def _cosmology(value: Any) -> str:
    call = _Call.of(value)
    parameters = call.number("H0"), call.number("Om0")
    name = call.arguments.get("name") if call.arguments else value
    if value in (None, "None"):
        return "Planck15"  # bilby's default
    try:
        return named_cosmology(_UNNAMED_COSMOLOGIES.get(parameters, str(name))).name
    except InputError:
        shown = "with H0 = {:g} and Om0 = {:g}".format(*parameters) if call.arguments else name
        raise _ForeignPriorError(f"the cosmology {shown}") from None


def _distance(priors: Mapping[str, _Call]) -> tuple[DistancePrior, str | None]:
    (key, call), *others = priors.items()
    if not others and call.kind in _VOLUMES:
        return _VOLUMES[call.kind], _cosmology(call.arguments.get("cosmology"))
    if others or (key, call.kind, call.number("alpha")) != ("luminosity_distance", "PowerLaw", 2):
        raise _foreign(priors)
    return "euclidean", None


def _one_spin(priors: Mapping[str, _Call]) -> tuple[SpinPrior, float] | None:
    """From the priors on ``a``, ``tilt``, ``cos_tilt`` and ``chi`` of one body."""
    if priors.keys() == {"chi"}:
        limit = priors["chi"].number("maximum")
        if priors["chi"].spans("Uniform", -limit, limit):
            return "uniform_aligned", limit
        if priors["chi"].kind != "AlignedSpin":
            return None
        parts = {"a": "a_prior", "cos_tilt": "z_prior"}
        priors = {key: _Call.of(priors["chi"].arguments.get(part)) for key, part in parts.items()}
    isotropic = (priors.keys() == {"a", "tilt"} and priors["tilt"].spans("Sine", 0, math.pi)) or (
        priors.keys() == {"a", "cos_tilt"} and priors["cos_tilt"].spans("Uniform", -1, 1)
    )
    if isotropic and priors["a"].spans("Uniform", 0, limit := priors["a"].number("maximum")):
        return "isotropic", limit
    return None


def _spins(priors: Mapping[str, _Call]) -> tuple[SpinPrior, float]:
    first, second = (
        _one_spin({key[:-2]: call for key, call in priors.items() if key.endswith(body)})
        for body in "12"
    )
    if "chi_eff" in priors or first is None or first != second or not 0 < first[1] <= 1:
        raise _foreign(priors)
    return first


def interpret_priors(entries: Mapping[str, Any]) -> PriorRecord:
    """The prior that bilby's entries, by parameter, amount to.

    Constraints and the ends of the mass and distance ranges only cut the samples off, so they
    play no part.
    """
    calls = {key: _Call.of(entries[key]) for key in PRIOR_KEYS if key in entries}
    of_masses, of_distance, of_spins = (
        {key: calls[key] for key in keys if key in calls and calls[key].kind != "Constraint"}
        for keys in (_MASS_KEYS, _DISTANCE_KEYS, _SPIN_KEYS)
    )
    try:
        masses = _masses(of_masses) if of_masses else None
        distance = _distance(of_distance) if of_distance else None
        spins = _spins(of_spins) if of_spins else None
    except _ForeignPriorError as error:
        return PriorRecord(None, f"records a prior that cannot be divided out: {error}", True)
    if masses and distance and spins:
        prior = SamplingPrior(masses, distance[0], spins[1], spins[0], distance[1])
        return PriorRecord(prior, "recorded")
    if masses or distance or spins:
        known: dict[str, object] = {"masses": masses, "distance": distance and distance[0]}
        known |= dict(zip(("spins", "max_spin"), spins or (), strict=False))
        parts = tuple((key, value) for key, value in known.items() if value)
        return PriorRecord(None, "records only a part of its sampling prior", parts=parts)
    return UNRECORDED
