"""Masses, distances and aligned spins, from the columns of any parameter-estimation code."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from vamana_core.cosmology import Cosmology, named_cosmology
from vamana_core.errors import InputError
from vamana_core.points import Array, component_masses
from vamana_core.sampling_prior import PosteriorSamples
from vamana_workflow.readers.columns import (
    COSINE,
    DISTANCE,
    MAGNITUDE,
    MASS,
    MASS_RATIO,
    REDSHIFT,
    SPIN,
    Quantity,
)

__all__ = ["COLUMN_NAMES", "Load", "cosmology_of", "load_parameters", "mixed", "to_samples"]

Load = Callable[[Mapping[str, Quantity]], dict[str, Array]]
"""Reads and checks the named columns of one analysis."""

_TILT = Quantity(0.0, 3.1416, "in radians, from 0 to pi")
_WEIGHT = Quantity(-np.inf, np.inf, "a number")

# Each parameter's range and its other names. A # stands for either body.
_FORMS = {
    "mass_#": (MASS, "m# mass# m#_detector_frame_msun mass_#_detector mass_#_det"),
    "luminosity_distance": (DISTANCE, "luminosity_distance_mpc distance dist"),
    "spin_#z": (SPIN, "a#z spin#z s#z chi_#"),
    "chirp_mass": (MASS, "mc mchirp"),
    "mass_ratio": (MASS_RATIO, "q"),
    "mass_#_source": (MASS, "m#_source mass#_source srcmass#"),
    "chirp_mass_source": (MASS, "mc_source srcmchirp"),
    "redshift": (REDSHIFT, "z"),
    "a_#": (MAGNITUDE, "a# spin# spin#_a"),
    "cos_tilt_#": (COSINE, "costilt#"),
    "tilt_#": (_TILT, "tilt# spin#_polar"),
    "weight": (_WEIGHT, "weights log_weight log_weights ln_weight logwt"),
}
_RANGES = {name.replace("#", body): form[0] for name, form in _FORMS.items() for body in "12"}
COLUMN_NAMES = {
    spelling.replace("#", body): name.replace("#", body)
    for name, (_, others) in _FORMS.items()
    for spelling in (name, *others.split())
    for body in "12"
}
"""The parameter that each known column name, in lower case, stands for."""
_EXPLICITLY_DETECTOR = re.compile(r"mass_[12]_det(ector)?|m[12]_detector_frame_msun")
_OF_NO_FRAME = {"mass_1", "mass_2", "m1", "m2", "mass1", "mass2", "chirp_mass", "mc", "mchirp"}

# Without distances, "mass_1" beside "redshift" is as often in the source frame as not.
_MASSES_AND_DISTANCE = (
    ("mass_1", "mass_2", "luminosity_distance"),
    ("chirp_mass", "mass_ratio", "luminosity_distance"),
    ("mass_1_source", "mass_2_source", "redshift"),
    ("chirp_mass_source", "mass_ratio", "redshift"),
)
_SPINS = (("spin_#z",), ("a_#", "cos_tilt_#"), ("a_#", "tilt_#"))


def load_parameters(names: Iterable[str], load: Load, also: Sequence[str] = ()) -> dict[str, Array]:
    """The fewest columns that give masses, distance and spins, under their standard names.

    The parameters named by ``also`` are added where they are present.
    """
    present = {name.casefold(): name for name in names}
    if any(_EXPLICITLY_DETECTOR.fullmatch(name) for name in present):
        # Beside such a column, a mass that names no frame is in the source frame.
        present = {key: name for key, name in present.items() if key not in _OF_NO_FRAME}
    own = {COLUMN_NAMES[name]: present[name] for name in reversed(COLUMN_NAMES) if name in present}
    wanted = [*next((form for form in _MASSES_AND_DISTANCE if own.keys() >= set(form)), ())]
    if not wanted:
        missing = [name for name in _MASSES_AND_DISTANCE[0] if name not in own]
        raise InputError(
            f"has no column {' or '.join(missing)}. Give mass_1 and mass_2 in the detector frame "
            "with luminosity_distance, or mass_1_source and mass_2_source with redshift."
        )
    for body in "12":
        forms = ([name.replace("#", body) for name in form] for form in _SPINS)
        wanted += next((form for form in forms if own.keys() >= set(form)), [])
    wanted += [name for name in ("luminosity_distance", "weight", *also) if name in own]
    columns = load({own[name]: _RANGES[name] for name in wanted})
    if "weight" in own and np.ptp(columns[own["weight"]]) != 0:
        raise InputError(
            f"its samples differ in {own['weight']}, but all must count equally. "
            "Resample them by their weights, and leave that column out."
        )
    return {name: columns[column] for name, column in own.items() if column in columns}


def to_samples(parameters: Mapping[str, Array], cosmology: Cosmology) -> PosteriorSamples:
    """Samples from what `load_parameters` gave. Spins that are missing are zero."""
    frame = "" if {"mass_1", "chirp_mass"} & parameters.keys() else "_source"
    if "mass_ratio" in parameters:
        masses = component_masses(parameters[f"chirp_mass{frame}"], parameters["mass_ratio"])
    else:
        masses = parameters[f"mass_1{frame}"], parameters[f"mass_2{frame}"]
    stretch = 1 + parameters["redshift"] if frame else 1
    distance = parameters.get("luminosity_distance")
    if distance is None:
        distance = 1000 * cosmology.luminosity_distance(parameters["redshift"])
        DISTANCE.check("the distance at its redshift", distance)
    spins = []
    for body in "12":
        if f"a_{body}" not in parameters:
            spins.append(parameters.get(f"spin_{body}z", np.zeros_like(distance)))
        elif f"tilt_{body}" in parameters:
            spins.append(parameters[f"a_{body}"] * np.cos(parameters[f"tilt_{body}"]))
        else:
            spins.append(parameters[f"a_{body}"] * parameters[f"cos_tilt_{body}"])
    return PosteriorSamples(masses[0] * stretch, masses[1] * stretch, distance, *spins)


def mixed(parts: Sequence[PosteriorSamples]) -> PosteriorSamples:
    """Equally many samples of each analysis, spread evenly over the rows of the longer ones."""
    size = min(len(part.mass_1) for part in parts)
    rows = [np.arange(size) * len(part.mass_1) // size for part in parts]
    return PosteriorSamples(
        **{
            name: np.concatenate([getattr(p, name)[r] for p, r in zip(parts, rows, strict=True)])
            for name in vars(parts[0])
        }
    )


def cosmology_of(parameters: Mapping[str, Array], otherwise: str) -> str:
    """Which of the two Planck 2015 cosmologies, 0.2% apart, relates a file's z to its distances."""
    if {"redshift", "luminosity_distance"} <= parameters.keys():
        redshift, distance = parameters["redshift"][:200], parameters["luminosity_distance"][:200]
        for name in ("Planck15_LAL", "Planck15"):
            ratio = 1000 * named_cosmology(name).luminosity_distance(redshift) / distance
            if np.median(abs(ratio - 1)) < 5e-4:
                return name
    return otherwise
