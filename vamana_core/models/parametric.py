"""A model with a fixed list of named parameters: one channel, or the sum of several."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
import xarray as xr
from scipy.special import ndtr

from vamana_core.compiled import entry_point, vectorised
from vamana_core.dataset import Dataset
from vamana_core.errors import InputError
from vamana_core.fast_math import LOG2_ZERO, exp2, log2
from vamana_core.isotropic_spins import spins_given_chi_eff
from vamana_core.likelihood.table import Table
from vamana_core.models.channel import Binaries, Channel, Values
from vamana_core.models.parametric_kernel import ParametricKernel, parametric_kernel
from vamana_core.models.protocol import Cost, Guide
from vamana_core.models.ranges import Range
from vamana_core.models.tabulation import mean_growth, tabulate
from vamana_core.points import Array, Points
from vamana_core.reference import Reference

__all__ = ["Parametric"]

_FARTHEST = 6.0
_WEIGHING_DRAWS = 125
_Evaluator = Callable[[Values, Array], None]
_PREPARED: dict[tuple[int, str], _Evaluator] = {}  # by table and model, while the table lives


@dataclass(frozen=True)
class Parametric:
    """Its methods are those of `vamana_core.models.protocol.Model`.

    Attributes
    ----------
    channels
        By name. Of several, each must have a rate, and ``<name>_share`` is its part of the total.
    has_redshift
        False in a study without selection effects, which has neither growth nor a rate.
    """

    kind: str
    channels: tuple[tuple[str, Channel], ...]
    reference: Reference
    has_redshift: bool = True

    n_components = 1
    r_eff = 0.0
    has_components = False

    def __post_init__(self) -> None:
        names = [name for _, channel in self.channels for name in channel.priors]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(f"two channels have a parameter named {twice[0]!r}. Rename one.")

    @cached_property
    def ranges(self) -> dict[str, Range]:
        return {name: ends for _, each in self.channels for name, ends in each.priors.items()}

    @cached_property
    def _free(self) -> tuple[list[str], Array, Array]:
        free = {name: ends for name, ends in self.ranges.items() if ends[0] < ends[1]}
        low, high = np.reshape(list(free.values()), (-1, 2)).T
        return list(free), low, high - low

    @cached_property
    def _lowest(self) -> dict[str, float]:
        return {name: low for name, (low, _) in self.ranges.items()}

    def values(self, latent: Array) -> dict[str, float]:
        """The parameters at one position's latent numbers."""
        names, low, span = self._free
        # A guide's tails reach so far that a parameter would round to an end of its range.
        quantiles = ndtr(latent.clip(-_FARTHEST, _FARTHEST))
        return self._lowest | dict(zip(names, (low + span * quantiles).tolist(), strict=True))

    def _each(self, positions: Array) -> Iterator[Values]:
        return (self.values(row[1:]) for row in positions.reshape(-1, positions.shape[-1]))

    @cached_property
    def predicts_rate(self) -> bool:
        middle = self.values(np.zeros(len(self._free[0])))
        return self.has_redshift and self.channels[0][1].rate(middle) is not None

    @property
    def table_key(self) -> tuple[type, Reference, bool]:
        return type(self), self.reference, self.predicts_rate

    @property
    def cost(self) -> Cost:
        call, point = np.sum([channel.cost for _, channel in self.channels], 0)
        return Cost(float(call), float(point) + 0.5)

    def jacobian(self, points: Points) -> float:
        return 1.0  # `prepare` gives densities in θ, which simulations need too

    def columns(self, points: Points) -> Array:
        return np.array(astuple(Binaries.of(points)))

    def kernel(self, tables: Sequence[Table] = (), guide: Guide | None = None) -> ParametricKernel:
        evaluators = [self._prepared(table) for table in tables]
        sizes = [len(table.log2_weight) for table in tables] or [0, 0]

        def density(latent: Array, thinned: bool, out: Array) -> None:
            if len(out):
                evaluators[thinned](self.values(latent), out)

        return parametric_kernel(density, len(self._free[0]), sizes, guide)

    def _prepared(self, table: Table) -> _Evaluator:
        if (key := (id(table.columns), repr(self))) not in _PREPARED:
            _PREPARED[key] = self._prepare_all(Binaries(*table.columns.astype(float)))
            weakref.finalize(table.columns, _PREPARED.pop, key)
        return _PREPARED[key]

    def prepare(self, points: Points) -> _Evaluator:
        """A function that sets log2 p(θ), times the rate if that is predicted."""
        return self._prepare_all(Binaries.of(points))

    def _prepare_all(self, binaries: Binaries) -> _Evaluator:
        first, *others = (self._prepare(channel, binaries) for _, channel in self.channels)

        def add_up(values: Values, out: Array) -> None:
            first(values, out)
            for other in others:
                other(values, part := np.empty_like(out))
                _add_densities(part, out)

        return add_up if others else first

    def _prepare(self, channel: Channel, binaries: Binaries) -> _Evaluator:
        fixed = binaries.mass_1_source / binaries.chirp_mass_source  # from per m1 to per Mc
        if channel.spin_variable == "chi_eff":
            fixed *= spins_given_chi_eff(binaries.spin_1z, binaries.spin_2z, binaries.mass_ratio)
        log2_fixed = _log2_or_zero(fixed).astype(np.float32)
        factors = [channel.masses(binaries), channel.spin(binaries)]
        factors += [channel.growth(binaries)] if self.has_redshift else []

        def multiply(values: Values, out: Array) -> None:
            log2_rate = _log2_or_zero(channel.rate(values) or 0.0) if self.predicts_rate else 0
            np.add(log2_fixed, np.float32(log2_rate), out=out)
            for factor in factors:
                factor(values, out)

        return multiply

    def _rates(self, values: Sequence[Values]) -> Array:
        """Over (draw, channel); 1 where a lone channel has none."""
        if not self.predicts_rate:
            return np.ones((len(values), 1))
        return np.array([[each.rate(draw) for _, each in self.channels] for draw in values], float)

    def rate(self, positions: Array) -> Array:
        return self._rates(list(self._each(positions))).sum(1).reshape(positions.shape[:-2])

    def parameters(self, positions: Array) -> dict[str, Array]:
        values = list(self._each(positions))
        columns = {name: np.array([draw[name] for draw in values]) for name in self.ranges}
        if len(self.channels) > 1:
            for (name, _), share in zip(self.channels, self._shares(values).T, strict=True):
                columns[f"{name}_share"] = share
        return {name: column.reshape(positions.shape[:-2]) for name, column in columns.items()}

    def _shares(self, values: Sequence[Values]) -> Array:
        rates = self._rates(values)
        return rates / rates.sum(1, keepdims=True)

    def indicators(self, positions: Array) -> dict[str, Array]:
        return {name: positions[..., 0, 1 + i] for i, name in enumerate(self._free[0])}

    def rate_growth(self, positions: Array, redshift: float) -> Array:
        if not self.has_redshift:
            return np.ones(positions.shape[:-2])
        values = list(self._each(positions))
        growths = [mean_growth(channel, values, redshift) for _, channel in self.channels]
        return (self._shares(values) * np.transpose(growths)).sum(1).reshape(positions.shape[:-2])

    def _sample_weights(self, values: Sequence[Values], dataset: Dataset) -> Array:
        """Each sample's share of its event's likelihood, averaged over the draws."""
        points = Points.concatenate([event.samples for event in dataset.events])
        sizes = np.array([len(event.samples) for event in dataset.events])
        firsts, density, shares = np.cumsum(sizes) - sizes, self.prepare(points), 0.0
        weight = points.weight * points.has_allowed_spins
        for draw in values:
            density(draw, logarithm := np.empty(len(points), np.float32))
            terms = weight * np.exp2(logarithm, dtype=float)
            shares = shares + terms / np.add.reduceat(terms, firsts).repeat(sizes)
        return np.asarray(shares / len(values), np.float32)

    def tabulate(self, positions: Array, dataset: Dataset) -> xr.Dataset:
        values = list(self._each(positions))
        tables = [
            tabulate(name, channel, values, share, has_growth=self.has_redshift)
            for (name, channel), share in zip(self.channels, self._shares(values).T, strict=True)
        ]
        if dataset.events:  # from the model itself, since a grid blurs what one event may rest on
            weights = self._sample_weights(values[:: -(-len(values) // _WEIGHING_DRAWS)], dataset)
            tables.append(xr.Dataset({"sample_weight": ("sample", weights)}))
        return xr.merge(tables).assign_attrs(channels=[name for name, _ in self.channels])


def _log2_or_zero(values: Array | float) -> Array:
    with np.errstate(divide="ignore"):
        return np.maximum(np.log2(values), LOG2_ZERO)


@vectorised
def _add_in_lanes(part: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = max(out[i], part[i]) + log2(np.float32(1) + exp2(-abs(out[i] - part[i])))


@entry_point
def _add_densities(part: Array, out: Array) -> None:
    """As `numpy.logaddexp2`, which does not vectorise."""
    _add_in_lanes(part, out)
