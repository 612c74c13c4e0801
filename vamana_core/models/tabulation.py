"""A channel's factors on grids, from which summaries are made without the channel's code."""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr
from scipy.ndimage import distance_transform_edt

from vamana_core.models.channel import Binaries, Channel, Factor, Values, evaluate
from vamana_core.models.ranges import Range
from vamana_core.points import MAX_SPIN, Array

__all__ = ["centres", "mass_cells", "mean_growth", "spin_density", "tabulate"]

# Cells in (ln m1, q).
_FINE, _COARSE, _COARSEST = (256, 50), (64, 10), (16, 5)
_MAX_NODES = 2**16  # in a draw's table, above which its masses are the coarsest
_SPIN_CELLS = 99
_SPIN_REDSHIFTS, _GROWTH_REDSHIFTS = np.geomspace(1, 4, 7) - 1, np.geomspace(1, 10, 41) - 1
_ZIGZAG = np.array([-1, 1, 1, -1]) / 4  # a cell's samples in ln m1, as they advance in q
_PROBES = 5
_KEPT_BITS = 12  # of float32's 23, which leaves 1e-4 and lets the store compress the rest
_ZERO = np.zeros(1)

_Function = Callable[[Values], Array]


def centres(low: float, high: float, count: int) -> Array:
    """Those of equal cells."""
    return low + (high - low) * (np.arange(count) + 0.5) / count


def mass_cells(mass_range: Range, shape: tuple[int, int]) -> tuple[Array, Array, Array]:
    """The centres of equal cells in ln m1 and in q, and the cells' areas over (m1, 1)."""
    low, high = np.log(mass_range)
    mass_1 = np.exp(centres(low, high, shape[0]))
    return mass_1, centres(0, 1, shape[1]), mass_1[:, None] * (high - low) / np.prod(shape)


def spin_density(channel: Channel, binaries: Binaries) -> _Function:
    """The density of the channel's spin variable, at binaries whose two spins are equal."""
    factor, power = channel.spin(binaries), 1 if channel.spin_variable == "chi_eff" else 0.5
    return lambda values: evaluate(factor, values, len(binaries)) ** power


def _plain(factor: Callable[[Binaries], Factor], binaries: Binaries) -> _Function:
    prepared = factor(binaries)
    return lambda values: evaluate(prepared, values, len(binaries))


def _on_needed_axes(
    prepare: Callable[[Binaries], _Function],
    mass_range: Range,
    others: tuple[Array, Array],
    draws: Sequence[Values],
) -> tuple[_Function, list[Array]]:
    """A function on a grid, and that grid, with one node on each axis that does not matter.

    ``others`` has the redshifts and the spins.
    """
    axes = [*mass_cells(mass_range, _COARSE)[:2], *others]
    whole = prepare(Binaries.grid(*axes))
    probes = np.array([whole(values) for values in draws[:: -(-len(draws) // _PROBES)]])
    probes = probes.reshape(-1, *map(len, axes))
    matters = [(np.ptp(probes, 1 + i) > 1e-5 * probes.max(1 + i) + 1e-20).any() for i in range(4)]
    if np.prod([len(axis) for axis in axes], where=matters) > _MAX_NODES:
        axes[:2] = mass_cells(mass_range, _COARSEST)[:2]
    needed = [axis if matter else axis[-1:] for axis, matter in zip(axes, matters, strict=True)]
    function, shape = prepare(Binaries.grid(*needed)), tuple(map(len, needed))
    return lambda values: function(values).reshape(shape), needed


def _filled(table: Array, is_defined: Array) -> Array:
    """Undefined nodes of the leading axes take the nearest defined one's values.

    A channel need not define its spins or growth where it has no mergers, but a cell whose centre
    has none may have some elsewhere.
    """
    if is_defined.all() or not is_defined.any():
        return table
    return table[*distance_transform_edt(~is_defined, return_distances=False, return_indices=True)]


def _cell_probabilities(channel: Channel, shape: tuple[int, int]) -> _Function:
    mass_1, middle, _ = mass_cells(channel.mass_range, shape)
    # A lightest secondary cuts q off sharply, which matters most near either end of q.
    rounds = np.maximum(np.minimum(2 / (1 - middle), 32), np.minimum(1 / middle, 8)) / len(_ZIGZAG)
    counts = len(_ZIGZAG) * np.ceil(rounds).astype(int)
    ratio = np.concatenate([centres(j, j + 1, count) for j, count in enumerate(counts)]) / shape[1]
    mass_1 = mass_1[:, None] * (mass_1[1] / mass_1[0]) ** np.resize(_ZIGZAG, len(ratio))
    zero = np.zeros(mass_1.size)
    binaries = Binaries(mass_1.ravel(), np.tile(ratio, shape[0]), zero, zero, zero)
    factor, log2_area = channel.masses(binaries), np.log2(mass_1 / counts.repeat(counts))
    start, firsts = log2_area.astype(np.float32), np.cumsum(counts) - counts

    def probabilities(values: Values) -> Array:
        parts = start.copy()
        factor(values, parts.reshape(-1))
        floor = parts.max() - 120  # below it, float32 is slow
        parts = np.exp2(np.maximum(parts, floor) - (floor + 120)) * (parts > floor)
        cells = np.add.reduceat(parts, firsts, 1)
        return cells / cells.sum(dtype=float)

    return probabilities


def mean_growth(channel: Channel, draws: Sequence[Values], redshift: float) -> Array:
    """R(z)/R(0) of all the channel's mergers, for each draw."""
    growth, needed = _growth(channel, np.array([0, redshift]), draws)
    if len(needed[0]) == len(needed[1]) == 1:
        return np.array([growth(values)[0, 0, -1] for values in draws])
    cells = _cell_probabilities(channel, _COARSE)
    return np.array([(growth(values)[..., -1] * cells(values)).sum() for values in draws])


def _growth(
    channel: Channel, redshifts: Array, draws: Sequence[Values]
) -> tuple[_Function, list[Array]]:
    """Over (m1, q, redshift). The first redshift is 0."""
    growth, axes = _on_needed_axes(
        lambda at: _plain(channel.growth, at), channel.mass_range, (redshifts, _ZERO), draws
    )

    def filled(values: Values) -> Array:
        table = growth(values)[..., 0]
        return _filled(table, table[..., 0] > 0)

    return filled, axes[:3]


def _spin(
    channel: Channel, redshifts: Array, draws: Sequence[Values]
) -> tuple[_Function, list[Array]]:
    """Over (m1, q, redshift, cell)."""
    spins = centres(-MAX_SPIN, MAX_SPIN, _SPIN_CELLS)
    spin, axes = _on_needed_axes(
        lambda at: spin_density(channel, at), channel.mass_range, (redshifts, spins), draws
    )

    def probabilities(values: Values) -> Array:
        density = spin(values)
        density = np.broadcast_to(density, (*density.shape[:-1], len(spins)))
        total = density.sum(-1)
        return _filled(density / np.maximum(total, 1e-300)[..., None], total > 0)

    return probabilities, [*axes[:3], spins]


def _rounded(function: _Function, draws: Sequence[Values]) -> Array:
    table = np.array([function(values).astype(np.float32) for values in draws])
    bits, dropped = table.view(np.uint32), 23 - _KEPT_BITS
    bits += 1 << (dropped - 1)
    bits &= ~np.uint32((1 << dropped) - 1)
    table[table < 1e-30] = 0  # subnormal numbers are slow
    return table


def tabulate(
    name: str, channel: Channel, draws: Sequence[Values], share: Array, *, has_growth: bool
) -> xr.Dataset:
    """One channel over ``draw``, with its name before that of each variable and axis.

    ``masses`` and ``spin`` are the probabilities of equal cells, in (ln m1, q) and in the spin
    variable. An axis of ``spin`` or ``growth`` has one node if the factor does not depend on it.
    ``weight`` is the channel's share at z = 0, and says whether its ``rate`` is predicted.
    """
    masses = _cell_probabilities(channel, _FINE), mass_cells(channel.mass_range, _FINE)[:2]
    spin = _spin(channel, _SPIN_REDSHIFTS if has_growth else _ZERO, draws)
    if has_growth:
        growth = _growth(channel, _GROWTH_REDSHIFTS, draws)
    else:
        growth = lambda _: np.ones((1, 1, 1)), [masses[1][0][-1:], np.ones(1), _ZERO]

    def labelled(part: str, function: _Function, axes: Sequence[Array]) -> xr.DataArray:
        titles = ("mass_1_source", "mass_ratio", "redshift", channel.spin_variable)
        coords = {f"{name}_{part}_{title}": axis for title, axis in zip(titles, axes, strict=False)}
        return xr.DataArray(_rounded(function, draws), coords, ("draw", *coords))

    is_predicted = has_growth and channel.rate(draws[0]) is not None
    return xr.Dataset(
        {
            f"{name}_weight": ("draw", share, {"rate": "predicted" if is_predicted else "free"}),
            f"{name}_masses": labelled("masses", *masses),
            f"{name}_spin": labelled("spin", *spin).assign_attrs(variable=channel.spin_variable),
            f"{name}_growth": labelled("growth", *growth),
        }
    )
