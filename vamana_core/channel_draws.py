"""Exact draws from a channel, of which only the density is known.

All are made by rejection, under ceilings that a grid of the density sets.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter, maximum_filter1d
from scipy.special import gammainccinv

from vamana_core.errors import InputError
from vamana_core.isotropic_spins import aligned_spin_cdf
from vamana_core.models.channel import Binaries, Channel, Values, evaluate
from vamana_core.models.tabulation import centres, spin_density
from vamana_core.points import MAX_SPIN, Array
from vamana_core.sampling_prior import aligned_spin_density

__all__ = ["ChannelDraws", "copies", "draw_spins_given_chi_eff"]

_MASS_CELLS = (1024, 128)
_MASS_MARGIN = 1.1
_EVEN_SHARE = 0.02  # of the proposals, so that a spike between the nodes is found too
_TRIALS, _TRIAL_SIZE = 3, 2**17
_SPIN_CELLS = (132, 1056, 8448)  # a finer grid is tried if the density tops a ceiling
_SPIN_MARGIN = 2.0
_BLOCK = 2**18  # nodes at a time


def copies(rng: np.random.Generator, expected: Array) -> Array:
    """Rows, each kept so many times on average: rejection that stays unbiased above 1."""
    counts = np.ceil(expected - rng.random(len(expected))).astype(int)
    return np.repeat(np.arange(len(expected)), counts)


@dataclass(frozen=True, eq=False)
class ChannelDraws:
    """A channel at these values of its parameters."""

    channel: Channel
    values: Values

    def masses(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """m1 in M☉ and q of mergers at z = 0."""
        ceilings, parts = self._ceilings, [np.empty((2, 0))]
        while (missing := count - sum(part.shape[1] for part in parts)) > 0:
            size = int(min(1.05 * missing * ceilings.mean() + 100, 4 * _BLOCK))
            cell, masses, density = self._propose(rng, ceilings, size)
            parts.append(masses[:, copies(rng, density / ceilings.flat[cell])])
        drawn = np.hstack(parts)
        mass_1, ratio = drawn[:, rng.permutation(drawn.shape[1])[:count]]
        return mass_1, ratio

    def growth(self, mass_1: Array, ratio: Array, redshift: Array) -> Array:
        """R(z)/R(0) of binaries with these masses."""
        binaries = Binaries(mass_1, ratio, 0 * ratio, 0 * ratio, redshift)
        return evaluate(self.channel.growth(binaries), self.values, len(binaries))

    def spins(
        self, rng: np.random.Generator, mass_1: Array, ratio: Array, redshift: Array
    ) -> Array:
        """Both aligned spins of these binaries, over (black hole, binary)."""
        given = np.array([mass_1, ratio, redshift])
        if self.channel.spin_variable == "chi_eff":
            return draw_spins_given_chi_eff(rng, self._spin_variable(rng, given, 1)[0], ratio)
        return self._spin_variable(rng, given, 2)

    def _in_square(self, x: Array, y: Array) -> tuple[Array, Array]:
        """m1 and q at places in the unit square, and the density there.

        q = 1 − y² resolves q near 1, where a primary by the lightest mass has all its secondaries.
        """
        low, high = self.channel.mass_range
        mass_1, ratio = low * (high / low) ** x, 1 - y**2
        binaries = Binaries(mass_1, ratio, 0 * x, 0 * x, 0 * x)
        density = evaluate(self.channel.masses(binaries), self.values, len(binaries))
        return np.array([mass_1, ratio]), density * mass_1 * np.log(high / low) * 2 * y

    def _propose(
        self, rng: np.random.Generator, ceilings: Array, size: int
    ) -> tuple[Array, Array, Array]:
        counts = rng.multinomial(size, ceilings.ravel() / ceilings.sum())
        cell = np.repeat(np.arange(ceilings.size), counts)
        corners = np.array(np.divmod(cell, _MASS_CELLS[1]))
        places = (corners + rng.random((2, size))) / np.array(_MASS_CELLS)[:, None]
        return cell, *self._in_square(*places)

    @cached_property
    def _ceilings(self) -> Array:
        nodes = np.meshgrid(*(centres(0, 1, count) for count in _MASS_CELLS), indexing="ij")
        tops = self._in_square(*map(np.ravel, nodes))[1].reshape(_MASS_CELLS)
        if not tops.any():
            raise InputError("the density of masses is zero everywhere. Change the parameters.")
        ceilings = _MASS_MARGIN * maximum_filter(tops, 3) + _EVEN_SHARE
        rng = np.random.default_rng(0)
        for _ in range(_TRIALS):
            cell, _, density = self._propose(rng, ceilings, _TRIAL_SIZE)
            over = density > ceilings.flat[cell]
            if not over.any():
                break
            raised = np.zeros(ceilings.size)
            np.maximum.at(raised, cell[over], 2 * density[over])
            ceilings = np.maximum(ceilings, maximum_filter(raised.reshape(_MASS_CELLS), 3))
        return ceilings

    def _spin_density(self, given: Array, spin: Array) -> Array:
        binaries = Binaries(given[0], given[1], spin, spin, given[2])
        return spin_density(self.channel, binaries)(self.values)

    def _spin_variable(
        self, rng: np.random.Generator, given: Array, count: int, level: int = 0
    ) -> Array:
        """So many independent draws for each column of m1, q and z."""
        cells, size = _SPIN_CELLS[level], given.shape[1]
        if size * cells > _BLOCK:
            blocks = np.array_split(given, 2, axis=1)
            return np.hstack([self._spin_variable(rng, block, count, level) for block in blocks])
        nodes = np.tile(centres(-MAX_SPIN, MAX_SPIN, cells), size)
        tops = self._spin_density(given.repeat(cells, 1), nodes).reshape(size, cells)
        can_refine = level + 1 < len(_SPIN_CELLS)
        if can_refine and (abs(tops.mean(1) * 2 * MAX_SPIN - 1) > 0.1).any():
            return self._spin_variable(rng, given, count, level + 1)
        if not tops.any(1).all():
            mass_1, ratio, redshift = given[:, np.argmin(tops.any(1))]
            raise InputError(
                f"the density of {self.channel.spin_variable} is zero everywhere at m1 = "
                f"{mass_1:.4g}, q = {ratio:.3g} and z = {redshift:.3g}. It must integrate to one."
            )
        ceilings = _SPIN_MARGIN * maximum_filter1d(tops, 3, axis=1)
        below = ceilings.cumsum(1)
        spins, waiting = np.empty(count * size), np.arange(count * size)
        while len(waiting):
            row, (which, within, height) = waiting % size, rng.random((3, len(waiting)))
            cell = (below[row] <= (which * below[row, -1])[:, None]).sum(1)
            spins[waiting] = MAX_SPIN * (2 * (cell + within) / cells - 1)
            chance = self._spin_density(given[:, row], spins[waiting]) / ceilings[row, cell]
            if can_refine and (chance > 1).any():
                return self._spin_variable(rng, given, count, level + 1)
            waiting = waiting[height >= chance]
        return spins.reshape(count, size)


def draw_spins_given_chi_eff(rng: np.random.Generator, chi_eff: Array, ratio: Array) -> Array:
    """Both aligned spins, over (black hole, binary), as in `vamana_core.isotropic_spins`.

    For χ_eff > 0 one spin lies below it. That one is drawn from π, and kept with the chance
    π(the other)/π(χ_eff) ≤ 1.
    """
    spins, waiting = np.empty((2, len(ratio))), np.arange(len(ratio))
    while len(waiting):
        size, q = abs(chi_eff[waiting]), ratio[waiting]
        shares = np.array([np.ones(len(q)), q]) / (1 + q)
        lowest = (size - shares[::-1] * MAX_SPIN) / shares
        top = aligned_spin_cdf(size)
        areas = top - aligned_spin_cdf(lowest)
        odds = areas / shares[::-1]
        which, within, height = rng.random((3, len(q)))
        lower, rows = (which * odds.sum(0) > odds[0]).astype(int), np.arange(len(q))
        beyond_half = 2 * (top - within * areas[lower, rows]) - 1
        # −ln(|s|/0.99) follows a gamma distribution of shape 2.
        spin = np.sign(beyond_half) * MAX_SPIN * np.exp(-gammainccinv(2, abs(beyond_half)))
        other = (size - shares[lower, rows] * spin) / shares[1 - lower, rows]
        spins[lower, waiting], spins[1 - lower, waiting] = spin, np.minimum(other, MAX_SPIN)
        ceiling = aligned_spin_density(size, MAX_SPIN)
        waiting = waiting[height * ceiling > aligned_spin_density(other, MAX_SPIN)]
    return np.where(chi_eff < 0, -spins, spins)
