"""One simulated injection set, and writers that put it into each released layout."""

import h5py
import numpy as np
from scipy.special import erf

from tests.workflow.readers.files import write_columns

YEAR = 365.25 * 86400
O3, O4A = (1238166018, 1269363618), (1368975618, 1389456018)
CARTESIAN = "lnpdraw_mass1_source_mass2_source_redshift_spin1x_spin1y_spin1z_spin2x_spin2y_spin2z"
POLAR = (
    "lnpdraw_mass1_source_mass2_source_redshift_spin1_magnitude_spin1_polar_angle_"
    "spin1_azimuthal_angle_spin2_magnitude_spin2_polar_angle_spin2_azimuthal_angle"
)
SNR = "semianalytic_observed_phase_maximized_snr_net"


def loudness(mass_1, mass_2, redshift, aligned, in_plane):
    """A stand-in for the SNR, which depends on both parts of the first spin."""
    return 0.3 * np.sqrt(mass_1 * mass_2) / redshift**0.7 * (1 + 0.3 * aligned + 0.4 * in_plane)


def _accepted(rng, size, low, density):
    tried = rng.uniform(low, 1, 8 * size + 100)
    return tried[rng.uniform(size=len(tried)) < density(tried)][:size]


def draw(size, seed=0):
    """Spins as O4 draws them. ``factors`` are the log densities, by the names of that release."""
    rng = np.random.default_rng(seed)
    mass_1 = rng.uniform(15, 50, size)
    rows = {"mass1_source": mass_1, "mass2_source": mass_1 * rng.uniform(0.4, 1, size)}
    rows["redshift"] = z = rng.uniform(size=size) ** (1 / 2)
    factors = {
        "mass1_source": np.full(size, 1 / 35),
        "mass2_source_GIVEN_mass1_source": 1 / (0.6 * mass_1),
        "z": 2 * z,
    }
    for spin in ("spin1", "spin2"):
        a = _accepted(rng, size, 0, lambda a: np.exp(-2 * a**2))
        cos = _accepted(rng, size, -1, lambda c: 0.35 + 0.075 * (1 + c) ** 3)
        sin, azimuth = np.sqrt(1 - cos**2), rng.uniform(0, 2 * np.pi, size)
        rows |= {
            f"{spin}_magnitude": a,
            f"{spin}_polar_angle": np.arccos(cos),
            f"{spin}_azimuthal_angle": azimuth,
            f"{spin}x": a * sin * np.cos(azimuth),
            f"{spin}y": a * sin * np.sin(azimuth),
            f"{spin}z": a * cos,
        }
        factors |= {
            f"{spin}_magnitude": np.exp(-2 * a**2) / (np.sqrt(np.pi / 8) * erf(np.sqrt(2))),
            f"{spin}_polar_angle": (0.35 + 0.075 * (1 + cos) ** 3) * sin,
            f"{spin}_azimuthal_angle": np.full(size, 1 / (2 * np.pi)),
        }
    rows |= {f"lnpdraw_{name}": np.log(density) for name, density in factors.items()}
    rows[POLAR] = sum(map(np.log, factors.values()))
    rows[CARTESIAN] = rows[POLAR] - sum(
        np.log(rows[f"spin{j}_magnitude"] ** 2 * np.sin(rows[f"spin{j}_polar_angle"])) for j in "12"
    )
    in_plane = np.hypot(rows["spin1x"], rows["spin1y"])
    rows["snr"] = loudness(mass_1, rows["mass2_source"], z, rows["spin1z"], in_plane)
    rows["far"] = np.where(rows["snr"] > 8, np.exp(10 - rows["snr"]), np.inf)
    rows["weights"] = np.ones(size)
    return rows


def _shared_out(far, searches):
    """Each injection is best found by one search; the others do worse or miss it."""
    best = np.arange(len(far)) % len(searches)
    worse = np.where(np.arange(len(far)) % 7, np.inf, 50 * far)
    return {search: np.where(best == i, far, worse) for i, search in enumerate(searches)}


def _write_events(path, columns, layout, changes, **attributes):
    """With a layout, the file has just its columns, and those that we do not simulate hold 0.5."""
    columns = {name: value for name, value in (columns | changes).items() if value is not None}
    types = layout["columns"] if layout else dict.fromkeys(columns, "f8")
    events = np.full(len(columns["mass2_source"]), 0.5, list(types.items()))
    for name in types.keys() & columns.keys():
        events[name] = columns[name]
    with h5py.File(path, "w") as file:
        file["events"] = events
        file.attrs.update((layout["root_attrs"] if layout else {}) | attributes)
    return path


def write_mixture(path, rows, *, spins="cartesian", layout=None, years=2.0, dates=O3, **changes):
    size = len(rows["far"])
    searches = layout["root_attrs"]["searches"] if layout else ["o3_gstlal", "o4a_cwb-bbh"]
    parts = "xyz" if spins == "cartesian" else ("_magnitude", "_polar_angle", "_azimuthal_angle")
    names = ["mass1_source", "mass2_source", "redshift", "weights"]
    names += [CARTESIAN if spins == "cartesian" else POLAR]
    names += [f"spin{body}{part}" for body in "12" for part in parts]
    columns = {name: rows[name] for name in names}
    columns |= {f"{name}_far": far for name, far in _shared_out(rows["far"], searches).items()}
    columns |= {SNR: np.zeros(size), "time_geocenter": np.linspace(*dates, size)}
    totals = {"total_generated": float(size), "total_analysis_time": years * YEAR}
    return _write_events(path, columns, layout, changes, searches=searches, **totals)


def write_o4(path, rows, *, layout=None, years=2.0, **changes):
    size = len(rows["far"])
    searches = layout["root_attrs"]["searches"] if layout else ["cwb-bbh", "gstlal"]
    columns = {k: v for k, v in rows.items() if k not in (CARTESIAN, POLAR, "redshift", "far")}
    columns |= {f"{name}_far": far for name, far in _shared_out(rows["far"], searches).items()}
    columns |= {"z": rows["redshift"], "time_geocenter": np.linspace(*O4A, size, endpoint=False)}
    totals = {"total_generated": size, "total_analysis_time": years * YEAR}
    return _write_events(path, columns, layout, changes, searches=searches, **totals)


def write_o3(path, rows, *, years=2.0, searches=("cwb", "gstlal", "pycbc_hyperbank"), **changes):
    size = len(rows["far"])
    names = ["mass1_source", "mass2_source", "redshift"]
    names += [f"spin{body}{axis}" for body in "12" for axis in "xyz"]
    columns = {name: rows[name] for name in names}
    for search, far in _shared_out(rows["far"], searches).items():
        columns |= {f"far_{search}": far, f"ifar_{search}": 1 / far}
    columns |= {
        "sampling_pdf": np.exp(rows[CARTESIAN]),
        "mixture_weight": rows["weights"],
        "optimal_snr_net": rows["snr"],
        "gps_time": np.linspace(*O3, size),
    }
    columns = {f"injections/{name}": value for name, value in (columns | changes).items()}
    return write_columns(path, columns, total_generated=size, analysis_time_s=years * YEAR)


def write_extract(path, rows, *, years=2.0, **changes):
    columns = {
        "mass_1_source": rows["mass1_source"],
        "mass_ratio": rows["mass2_source"] / rows["mass1_source"],
        "redshift": rows["redshift"],
        "prior": np.exp(rows[POLAR]) * rows["mass1_source"] / rows["weights"],
    }
    for body in "12":
        angle = rows[f"spin{body}_polar_angle"]
        columns |= {f"a_{body}": rows[f"spin{body}_magnitude"], f"cos_tilt_{body}": np.cos(angle)}
        columns["prior"] = columns["prior"] * 2 * np.pi / np.sin(angle)
    columns = {name: column[rows["far"] < 1] for name, column in columns.items()}
    return write_columns(path, columns | {"total": [len(rows["far"])], "time": [years]} | changes)


WRITERS = {
    "cartesian": write_mixture,
    "polar": lambda *args, **changes: write_mixture(*args, spins="polar", **changes),
    "o4": write_o4,
    "o3": write_o3,
    "extract": write_extract,
}
