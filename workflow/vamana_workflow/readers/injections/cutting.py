"""Keeps the found rows of a table of injections, a slab at a time."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import h5py
import numpy as np

from vamana_core.errors import InputError
from vamana_core.points import Array
from vamana_workflow.readers.columns import MAX_INJECTIONS, Quantity, count_rows
from vamana_workflow.readers.injections.found import LVK_FAR, LVK_SNR, Thresholds

__all__ = ["Rows", "Significance", "found_rows", "smallest"]

Rows = Mapping[str, Array]

_SLAB = 2**16
# This many rows of which none was missed, with room to spare, show a file that was cut before.
_MANY = 1000
_FAR_ROOM, _SNR_ROOM = 2.0, 1.05


@dataclass(frozen=True)
class Significance:
    """How a layout ranks its injections.

    Attributes
    ----------
    columns
        Those that the two functions read.
    far
        The smallest false-alarm rate per year; infinite or NaN if missed.
    snr
        The SNR of the semi-analytic rows; zero or NaN in those that were searched for.
    """

    columns: Sequence[str]
    far: Callable[[Rows], Array] | None = None
    snr: Callable[[Rows], Array] | None = None


def smallest(rates: Iterable[Array]) -> Array:
    """The smallest of the searches' false-alarm rates, passing over those that are NaN."""
    return np.fmin.reduce(list(rates))


def _slabs(table: h5py.Group | h5py.Dataset, names: list[str]) -> Iterator[Rows]:
    # `name` is the one column of text: the observing run, in the O1+O2+O3 sets.
    length = count_rows(table, names, max_rows=MAX_INJECTIONS, text=["name"])
    if any((table if isinstance(table, h5py.Dataset) else table[name]).ndim > 1 for name in names):
        raise InputError("has columns of more than one dimension. Store each as a 1-D array.")
    for start in range(0, length, _SLAB):
        if isinstance(table, h5py.Dataset):
            records = table.fields(names)[start : start + _SLAB]
            yield {name: records[name] for name in names}
        else:
            yield {name: table[name][start : start + _SLAB] for name in names}


def _require_reach(far: Array, snr: Array, wanted: Thresholds) -> None:
    """Refuse a threshold looser than the cut that a file had when it was written."""
    if wanted.far and len(far) >= _MANY and _FAR_ROOM * (worst := far.max()) < wanted.far:
        raise InputError(
            f"holds no missed injections and no false-alarm rate above {worst:.3g} per year, so "
            f"it was cut more tightly than far_threshold = {wanted.far:g}. Lower the threshold, "
            "or give the whole release."
        )
    if wanted.snr and len(snr) >= _MANY and (worst := snr.min()) > _SNR_ROOM * wanted.snr:
        raise InputError(
            f"holds no semi-analytic injections below an SNR of {worst:.3g}, so it cannot be cut "
            f"at snr_threshold = {wanted.snr:g}. Raise the threshold."
        )


def _cut(far: Array, snr: Array, thresholds: Thresholds) -> Thresholds:
    """The thresholds that act on these searched and semi-analytic rows. Each must find some."""
    cut = Thresholds(
        (thresholds.far or LVK_FAR) if len(far) else None,
        (thresholds.snr or LVK_SNR) if len(snr) else None,
    )
    if cut.far and not (least := far.min()) >= 0:
        raise InputError(f"has a false-alarm rate of {least:g}. Mark missed injections with inf.")
    if cut.far and least >= cut.far:
        raise InputError(
            f"far_threshold = {cut.far:g} per year finds none of its {len(far):,} injections: "
            f"their smallest false-alarm rate is {least:.3g}. Raise the threshold."
        )
    if cut.snr and snr.max() <= cut.snr:
        raise InputError(
            f"snr_threshold = {cut.snr:g} finds none of its {len(snr):,} semi-analytic "
            f"injections: their largest SNR is {snr.max():.3g}. Lower the threshold."
        )
    _require_reach(far, snr, cut)
    if cut.far and thresholds.far is None:
        warnings.warn(
            f"far_threshold is not set, so injections count as found below {LVK_FAR:g} per year. "
            "Under [selection], set it to the threshold that chose the events.",
            stacklevel=2,
        )
    return cut


def found_rows(
    table: h5py.Group | h5py.Dataset,
    quantities: Mapping[str, Quantity],
    significance: Significance,
    thresholds: Thresholds,
) -> tuple[dict[str, Array], Thresholds]:
    """The named columns of the found rows, checked and in float64, and the cut that was made.

    The table is a group with a dataset for each column, or one compound dataset.
    """
    parts: dict[str, list[Array]] = {name: [] for name in quantities}
    searched, estimated = [np.empty(0)], [np.empty(0)]
    for rows in _slabs(table, list(dict.fromkeys([*quantities, *significance.columns]))):
        size = len(next(iter(rows.values())))
        snr = significance.snr(rows) if significance.snr else np.zeros(size)
        found = snr > (thresholds.snr or LVK_SNR)
        estimated.append(snr[snr > 0])
        if significance.far:
            far = significance.far(rows)
            far = np.where(np.isnan(far), np.inf, far)
            found |= far < (thresholds.far or LVK_FAR)
            searched.append(far[np.isfinite(far) | ~(snr > 0)])
        elif not significance.snr:
            found[:] = True
        for name, part in parts.items():
            part.append(rows[name][found])
    cut = _cut(np.concatenate(searched), np.concatenate(estimated), thresholds)
    columns = {name: np.concatenate(parts.pop(name), dtype=np.float64) for name in quantities}
    for name, quantity in quantities.items():
        if not len(columns[name]):
            raise InputError("has no injection with a positive SNR. Correct the file.")
        quantity.check(f"among the found injections, {name}", columns[name])
    return columns, cut
