"""A channel's factors on grids, from which summaries are made without the channel's code."""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr

from vamana_core.distributions import MAX_SPIN
from vamana_core.models.channel import Binaries, Channel, Factor, Values, evaluate
from vamana_core.models.ranges import Range
from vamana_core.points import Array

__all__ = ["centres", "mass_cells", "mean_growth", "spin_density", "tabulate"]

_FINE, _COARSE = (256, 50), (64, 10)  # cells in (ln m1, q); each coarse one is whole fine ones
_SPIN_CELLS = 99
_SPIN_REDSHIFTS, _GROWTH_REDSHIFTS = (np.geomspace(1, 4, count) - 1 for count in (7, 25))
_SUBCELLS = 2  # a side, at which the masses are sampled to give a cell's mean
_PROBES = 5
_KEPT_BITS = 12  # of float32's 23, which leaves 1e-4 and lets the store compress the rest


def centres(low: float, high: float, count: int) -> Array:
    """Those of equal cells."""
    return low + (high - low) * (np.arange(count) + 0.5) / count


def mass_cells(mass_range: Range, shape: tuple[int, int]) -> tuple[Array, Array, Array]:
    """The centres of equal cells in ln m1 and in q, and the cells' areas over (m1, 1)."""
    low, high = np.log(mass_range)
    mass_1 = np.exp(centres(low, high, shape[0]))
    return mass_1, centres(0, 1, shape[1]), mass_1[:, None] * (high - low) / np.prod(shape)


def spin_density(channel: Channel, binaries: Binaries) -> Callable[[Values], Array]:
    """The density of the channel's spin variable, at binaries whose two spins are equal."""
    factor, power = channel.spin(binaries), 1 if channel.spin_variable == "chi_eff" else 0.5
    return lambda values: evaluate(factor, values, len(binaries)) ** power


def _plain(factor: Callable[[Binaries], Factor], binaries: Binaries) -> Callable[[Values], Array]:
    prepared = factor(binaries)
    return lambda values: evaluate(prepared, values, len(binaries))


def _on_needed_axes(
    prepare: Callable[[Binaries], Callable[[Values], Array]],
    axes: Sequence[Array],
    draws: Sequence[Values],
) -> tuple[Callable[[Values], Array], list[Array]]:
    """A function on a grid, and that grid, with one node on each axis that does not matter."""
    whole = prepare(Binaries.grid(*axes))
    probes = np.array([whole(values) for values in draws[:: -(-len(draws) // _PROBES)]])
    probes = probes.reshape(-1, *map(len, axes))
    needed = [
        axis if (np.ptp(probes, 1 + i) > 1e-5 * probes.max(1 + i)).any() else axis[-1:]
        for i, axis in enumerate(axes)
    ]
    function, shape = prepare(Binaries.grid(*needed)), tuple(map(len, needed))
    return lambda values: function(values).reshape(shape), needed


def _cell_probabilities(channel: Channel, shape: tuple[int, int]) -> Callable[[Values], Array]:
    mass_1, ratio, area = mass_cells(
        channel.mass_range, (_SUBCELLS * shape[0], _SUBCELLS * shape[1])
    )
    density = _plain(channel.masses, Binaries.grid(mass_1, ratio, np.zeros(1), np.zeros(1)))

    def probabilities(values: Values) -> Array:
        parts = density(values).reshape(len(mass_1), -1) * area
        cells = parts.reshape(shape[0], _SUBCELLS, shape[1], _SUBCELLS).sum((1, 3))
        return cells / cells.sum()

    return probabilities


def mean_growth(channel: Channel, draws: Sequence[Values], redshift: float) -> Array:
    """R(z)/R(0) of all the channel's mergers, for each draw."""
    mass_1, ratio, _ = mass_cells(channel.mass_range, _COARSE)
    axes = mass_1, ratio, np.array([redshift]), np.zeros(1)
    growth, needed = _on_needed_axes(lambda at: _plain(channel.growth, at), axes, draws)
    if len(needed[0]) == len(needed[1]) == 1:
        return np.array([growth(values).item() for values in draws])
    cells = _cell_probabilities(channel, _COARSE)
    return np.array([(growth(values)[..., 0, 0] * cells(values)).sum() for values in draws])


def _rounded(function: Callable[[Values], Array], draws: Sequence[Values]) -> Array:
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
    """
    mass_1, ratio, _ = mass_cells(channel.mass_range, _COARSE)
    spins = centres(-MAX_SPIN, MAX_SPIN, _SPIN_CELLS)
    redshifts = _SPIN_REDSHIFTS if has_growth else np.zeros(1)
    spin, spin_axes = _on_needed_axes(
        lambda at: spin_density(channel, at), (mass_1, ratio, redshifts, spins), draws
    )

    def spin_cells(values: Values) -> Array:
        density = spin(values) + np.zeros(len(spins))
        return density / np.maximum(density.sum(-1, keepdims=True), 1e-300)

    growth, growth_axes = _on_needed_axes(
        lambda at: _plain(channel.growth, at) if has_growth else lambda _: np.ones(len(at)),
        (mass_1, ratio, _GROWTH_REDSHIFTS, np.zeros(1)),
        draws,
    )

    def labelled(part: str, table: Array, axes: Sequence[Array], **attrs: object) -> xr.DataArray:
        titles = ("mass_1_source", "mass_ratio", "redshift", channel.spin_variable)
        coords = {f"{name}_{part}_{title}": axis for title, axis in zip(titles, axes, strict=False)}
        return xr.DataArray(table, coords, ("draw", *coords), f"{name}_{part}", attrs)

    return xr.merge(
        [
            xr.DataArray(share, dims="draw", name=f"{name}_weight"),
            labelled(
                "masses",
                _rounded(_cell_probabilities(channel, _FINE), draws),
                mass_cells(channel.mass_range, _FINE)[:2],
            ),
            labelled(
                "spin",
                _rounded(spin_cells, draws),
                [*spin_axes[:3], spins],
                variable=channel.spin_variable,
            ),
            labelled("growth", _rounded(growth, draws)[..., 0], growth_axes[:3]),
        ],
        combine_attrs="drop_conflicts",
    )
