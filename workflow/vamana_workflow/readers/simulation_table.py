"""A table of simulations to emulate: a row for each merger, as text or HDF5."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from vamana_core.cosmology import Cosmology
from vamana_core.emulator.simulations import MIN_SIMULATIONS, Rates, Simulations
from vamana_core.emulator.space import Space, redshift_nodes, supported_degree
from vamana_core.errors import InputError, suggestion
from vamana_core.points import Array
from vamana_workflow.readers import columns
from vamana_workflow.readers.files import naming, require_file
from vamana_workflow.readers.text_table import plain_name, read_table

__all__ = ["MAX_MERGERS", "read_simulations"]

MAX_MERGERS = 20_000_000
_MAX_TEXT_ROWS, _MAX_MEGABYTES = 2_000_000, 300
_MAX_SIMULATIONS, _MAX_PARAMETERS = 50_000, 12
_LEAST_MERGERS = 10  # in the median simulation
_MASS_MARGIN = 1.25  # beyond the table's lightest and heaviest, where a density may still reach

_KNOWN: dict[str, tuple[columns.Quantity, list[str]]] = {
    "mass_1_source": (columns.MASS, ["m1", "m_1", "mass1", "mass_1", "m1_source"]),
    "mass_2_source": (columns.MASS, ["m2", "m_2", "mass2", "mass_2", "m2_source"]),
    "mass_ratio": (columns.MASS_RATIO, ["q"]),
    "redshift": (columns.REDSHIFT, ["z"]),
    "chi_eff": (columns.SPIN, ["chieff", "χ_eff"]),
    "weight": (columns.NON_NEGATIVE, ["weights"]),
    "rate": (columns.POSITIVE, []),
}
_MEANINGS = {alias: name for name, (_, aliases) in _KNOWN.items() for alias in (name, *aliases)}
_LABELS = ("simulation", "index", "id")  # which number rows or simulations, and are not read
_RESERVED = {*_MEANINGS, "chain", "draw", "component", "chirp_mass_source", "aligned_spin"}

_Read = Callable[[str, columns.Quantity], Array]


class _AnyName(tuple[str, ...]):
    """The names by which a header is found, when every column under it is wanted."""

    def __contains__(self, name: object) -> bool:
        return bool(name)


def read_simulations(
    path: Path,
    parameters: Sequence[str] | None,
    max_redshift: float | None,
    cosmology: Cosmology,
    chi_eff_width: float,
) -> Simulations:
    """The table's simulations. Rows with the same parameters are one simulation."""
    with naming(path):
        require_file(path)
        if h5py.is_hdf5(path):
            with h5py.File(path, "r", locking=False) as file:
                known, own = _read_columns(*_hdf5_columns(file), parameters)
        else:
            limits = {"max_rows": _MAX_TEXT_ROWS, "max_megabytes": _MAX_MEGABYTES}
            table = read_table(path, _AnyName(_MEANINGS), **limits)
            known, own = _read_columns(list(table.cells), table.numbers, parameters)
        return _gather(known, own, max_redshift, cosmology, chi_eff_width)


def _hdf5_columns(file: h5py.File) -> tuple[list[str], _Read]:
    """Those of the file's one table of records, or else its root's datasets."""
    datasets = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
    tables = [item for item in datasets.values() if item.dtype.names]
    if len(tables) > 1 or not datasets:
        raise InputError(
            f"has {len(tables)} tables at its root. Write one dataset of records there, such as "
            "pandas' to_records(index=False) gives, or one dataset for each column."
        )
    names = tables[0].dtype.names if tables else list(datasets)
    spellings = {plain_name(name): name for name in names}
    if twice := [name for name in names if name not in spellings.values()]:
        raise InputError(f"has two columns called {plain_name(twice[0])}. Remove or rename one.")

    def read(name: str, quantity: columns.Quantity) -> Array:
        reader, source = (
            (columns.read_fields, tables[0]) if tables else (columns.read_columns, file)
        )
        return reader(source, {spellings[name]: quantity}, max_rows=MAX_MERGERS)[spellings[name]]

    return list(spellings), read


def _read_columns(
    names: Sequence[str], read: _Read, parameters: Sequence[str] | None
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The mergers' columns by their meaning, and the parameters' by name."""
    meanings: dict[str, str] = {}
    for name in [name for name in names if name in _MEANINGS]:
        if (other := meanings.setdefault(_MEANINGS[name], name)) != name:
            raise InputError(
                f"has both {other} and {name}, and either would be {_MEANINGS[name]}, since "
                "letter case does not count. Remove or rename one."
            )
    for needed in (["mass_1_source"], ["mass_ratio", "mass_2_source"], ["redshift"]):
        if not meanings.keys() & needed:
            raise InputError(
                f"has no column {' or '.join(needed)}. Give each merger its mass_1_source, "
                "mass_ratio or mass_2_source, and redshift; m1, q, m2 and z will also do."
            )
    others = [name for name in names if name not in _MEANINGS and name not in _LABELS]
    chosen = sorted(set(others if parameters is None else map(plain_name, parameters)))
    for name in chosen:
        if name in _RESERVED or not name.isidentifier():
            raise InputError(
                f"{name!r} cannot be a parameter's name, which starts with a letter and has no "
                "other meaning here. Rename the column, or name the parameters with --parameter."
            )
        if name not in names:
            raise InputError(f"has no column {name!r}. {suggestion(name, others or names)}")
    if not 0 < len(chosen) <= _MAX_PARAMETERS:
        raise InputError(
            f"has {len(chosen)} columns of parameters. Give each row its simulation's 1 to "
            f"{_MAX_PARAMETERS} parameters, and name them with --parameter if there are others."
        )
    known = {meaning: read(name, _KNOWN[meaning][0]) for meaning, name in meanings.items()}
    try:
        own = {name: read(name, columns.FINITE) for name in chosen}
    except InputError as error:
        remedy = "If that column is no parameter, name those that are with --parameter."
        raise InputError(f"{error} {remedy}") from None
    if len({len(column) for column in (known | own).values()}) > 1:
        listed = ", ".join(f"{name} {len(column)}" for name, column in (known | own).items())
        raise InputError(f"its columns differ in length ({listed}). Give each a value in each row.")
    return known, own


def _mergers(known: Mapping[str, Array]) -> Array:
    """Over (coordinate, merger), with the heavier mass first."""
    mass, ratio = known["mass_1_source"], known.get("mass_ratio")
    if (other := known.get("mass_2_source")) is not None:
        if ratio is not None and not np.allclose(other / mass, ratio, rtol=0.02, atol=0.01):
            raise InputError("its mass_ratio is not m2/m1 in every row. Keep only one of q and m2.")
        mass, ratio = np.maximum(mass, other), np.minimum(mass, other) / np.maximum(mass, other)
    spin = [known["chi_eff"]] if "chi_eff" in known else []
    return np.array([mass, ratio, known["redshift"], *spin], np.float32)


def _group(own: Mapping[str, Array]) -> tuple[Array, Array]:
    """The rows in order of simulation, and where each simulation starts and the last ends."""
    labels = pd.DataFrame(own).groupby(list(own)).ngroup().to_numpy()
    sizes = np.bincount(labels)
    if np.median(sizes) < _LEAST_MERGERS:
        counts = {name: len(pd.unique(column)) for name, column in own.items()}
        name = max(counts, key=counts.__getitem__)
        raise InputError(
            f"most simulations have under {_LEAST_MERGERS} mergers, as told apart by "
            f"{', '.join(own)}; {name} alone has {counts[name]:,} values. If a column describes "
            "the mergers rather than the simulations, name the parameters with --parameter."
        )
    if not MIN_SIMULATIONS <= len(sizes) <= _MAX_SIMULATIONS:
        raise InputError(
            f"has {len(sizes):,} simulations, as told apart by {', '.join(own)}. "
            f"Give {MIN_SIMULATIONS} to {_MAX_SIMULATIONS:,}."
        )
    return np.argsort(labels, kind="stable"), np.r_[0, np.cumsum(sizes)]


def _require_volume_weighting(redshift: Array, weight: Array) -> None:
    """Refuse redshifts that are fixed, or drawn without the volume: they say nothing of R(z)."""
    near = min(0.3, redshift.max())
    outer, inner = weight[redshift <= near], weight[redshift <= near / 3]
    is_known = outer.sum() ** 2 > 100 * (outer @ outer)
    # A constant rate gives 4%, one that falls as (1 + z)^−6 9%, and a flat p(z) 33%.
    if np.ptp(redshift) < 0.5 * redshift.max() or (is_known and inner.sum() > 0.2 * outer.sum()):
        raise InputError(
            f"its redshifts, {redshift.min():.3g} to {redshift.max():.3g}, are not those of "
            "mergers as they arrive at Earth, whose number grows from z = 0 with the volume. Draw "
            "them from R(z)·(dV_c/dz)/(1 + z), or put the missing factors into a column weight."
        )


def _gather(
    known: Mapping[str, Array],
    own: Mapping[str, Array],
    max_redshift: float | None,
    cosmology: Cosmology,
    chi_eff_width: float,
) -> Simulations:
    mergers = _mergers(known)
    weight = known.get("weight", np.ones(mergers.shape[1]))
    kept = np.flatnonzero((weight > 0) & (mergers[2] <= (max_redshift or np.inf)))
    if not len(kept):
        raise InputError("has no merger with a weight above 0 within max_redshift.")
    order, starts = _group({name: column[kept] for name, column in own.items()})
    rows, firsts, sizes = kept[order], kept[order[starts[:-1]]], np.diff(starts)
    mergers, weight = mergers[:, rows], weight[rows]
    weight /= np.repeat(np.maximum.reduceat(weight, starts[:-1]), sizes)
    _require_volume_weighting(mergers[2], weight)
    rate = None
    if "rate" in known:
        rate = known["rate"][firsts]
        if len(
            odd := np.flatnonzero(~np.isclose(known["rate"][rows], rate.repeat(sizes), 1e-4, 0))
        ):
            at = ", ".join(f"{name} = {column[rows[odd[0]]]:g}" for name, column in own.items())
            raise InputError(
                f"rate varies within the simulation at {at}. Give every row its simulation's "
                "whole rate at z = 0; a merger's own share belongs in the column weight."
            )
    farthest = float(mergers[2].max())
    nodes, node_weights = redshift_nodes(farthest)
    measure = node_weights * cosmology.merger_volume(nodes)
    space = Space(
        {name: (float(own[name][firsts].min()), float(own[name][firsts].max())) for name in own},
        (float(mergers[0].min()) / _MASS_MARGIN, float(mergers[0].max()) * _MASS_MARGIN),
        0.0,
        farthest,
        measure / measure.sum(),
        chi_eff_width if "chi_eff" in known else None,
        growth_degree=supported_degree(mergers[2], weight),
    )
    parameters = np.column_stack([column[firsts] for column in own.values()])
    rates = None if rate is None else Rates(parameters, rate)
    return Simulations(space, parameters, starts, mergers, weight, rates)
