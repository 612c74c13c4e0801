"""The compiled part of a model of one term, whose density is worked out by a call to Python.

A position's one row holds the weight, then each free parameter as a *latent* number: its prior's
quantile, expressed as a standard normal. Proposals and the evidence lean on a *guide* g that
resembles the posterior: a Student t along each of its axes, so that one parameter may stray far.
At β the target is g^(1 − β)·(prior·L)^β. Until a guide is learnt, g is the prior.
Some proposals *jump* to an *outpost*, a place such as a minor mode that the guide seldom reaches.
"""

import math
import weakref
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numba
import numpy as np

from vamana_core.compiled import calling_python, lean
from vamana_core.likelihood.table import Table, aligned
from vamana_core.models.protocol import CENTRE, PEAK, REACH_ABOVE, REACH_BELOW, Guide
from vamana_core.points import Array

__all__ = ["FREEDOM", "OUTPOST_WIDTH", "Density", "ParametricKernel", "parametric_kernel"]

Density = Callable[[Array, bool, Array], None]
"""Given latent numbers, sets log2 p(θ) at the points of the thinned table or of the full one."""

FREEDOM = 3.0  # of the guide, whose tails must reach wherever the posterior does
_LOCAL_SHARE = 0.25  # of the proposals, which move a few parameters whatever the guide's shape
_REDRAW_SHARE = 0.3  # of those, which draw them anew and so can reach another mode
_JUMP_SHARE = 0.15  # of the proposals, which are drawn about an outpost or from the guide
OUTPOST_WIDTH = 0.5  # as a share of the guide's
_EVERYWHERE = 1e9  # solar masses
_CALLS: dict[int, Callable[[bool], float]] = {}


def _call(handle: int, thinned: bool) -> float:
    return _CALLS[handle](thinned)


@calling_python
def _evaluate(handle: int, thinned: bool) -> float:
    with numba.objmode(top="float64"):
        top = _call(handle, thinned)
    return top  # noqa: RET504, as numba takes no return within the block


class Evaluated(NamedTuple):
    """A density that is known at each point, as a `vamana_core.models.protocol.Term`."""

    log2_density: Array
    top: np.float32

    def log2_shape(self, columns: Array, i: int | np.uint64, base: np.float32) -> np.float32:
        return base + (self.log2_density[i] - self.top)


@lean
def _whiten(kernel: "ParametricKernel", row: Array) -> None:
    """Leave the row in the guide's own axes in ``white``."""
    for i in range(len(kernel.white)):
        value = row[i + 1] - kernel.centre[i]
        for j in range(i):
            value -= kernel.root[i, j] * kernel.white[j]
        kernel.white[i] = value / kernel.root[i, i]


@lean
def _colour(kernel: "ParametricKernel", row: Array) -> None:
    for i in range(len(kernel.white)):
        row[i + 1] = kernel.centre[i]
        for j in range(i + 1):
            row[i + 1] += kernel.root[i, j] * kernel.white[j]


@lean
def _log_densities(kernel: "ParametricKernel", row: Array) -> tuple[float, float]:
    """ln of the prior and of the guide, both less the prior's constant."""
    prior = 0.0
    for i in range(1, len(row)):
        prior -= row[i] ** 2 / 2
    if not kernel.is_guided:
        return prior, prior
    _whiten(kernel, row)
    guide = kernel.log_height
    for value in kernel.white:
        guide -= (FREEDOM + 1) / 2 * math.log1p(value**2 / FREEDOM)
    return prior, guide


@lean
def _shrink_towards_guide(
    kernel: "ParametricKernel", row: Array, step: float, rng: np.random.Generator
) -> None:
    """A Crank-Nicolson step, which is reversible under the guide and at step 1 a draw from it."""
    _whiten(kernel, row)
    kept = math.sqrt(1 - step**2)
    for i, value in enumerate(kernel.white):
        # A t is a normal of random scale, here drawn given the value.
        scale = math.sqrt((FREEDOM + value**2) / (2 * rng.standard_gamma((FREEDOM + 1) / 2)))
        kernel.white[i] = kept * value + step * scale * rng.standard_normal()
    _colour(kernel, row)


@lean
def _log_jump_density(kernel: "ParametricKernel", log_guide: float) -> float:
    """That of `_jump`, but for a constant, where `_log_densities` last gave this for the guide."""
    total = 0.0
    for outpost in kernel.outposts:
        product = 1.0
        for i in range(len(outpost)):
            product *= 1 + ((kernel.white[i] - outpost[i]) / OUTPOST_WIDTH) ** 2 / FREEDOM
        total += product ** (-(FREEDOM + 1) / 2)
    total /= len(kernel.outposts) * OUTPOST_WIDTH ** len(kernel.white)
    return math.log(math.exp(log_guide - kernel.log_height) + total)


@lean
def _jump(kernel: "ParametricKernel", row: Array, rng: np.random.Generator) -> None:
    """A draw from the guide, or as often from a narrower copy of it about an outpost."""
    outpost = int(2 * len(kernel.outposts) * rng.random())
    for i in range(len(kernel.white)):
        kernel.white[i] = rng.standard_t(FREEDOM)
        if outpost < len(kernel.outposts):
            kernel.white[i] = kernel.outposts[outpost, i] + OUTPOST_WIDTH * kernel.white[i]
    _colour(kernel, row)


class ParametricKernel(NamedTuple):
    """The model, as a `vamana_core.models.protocol.Kernel`."""

    shape: tuple[int, int]
    has_shared: bool
    threshold: float
    bin_edges: Array
    is_guided: bool
    centre: Array
    root: Array  # the lower Cholesky factor of the guide's scale matrix
    log_height: float
    outposts: Array  # in the guide's own axes
    white: Array
    handle: Array  # the key of its call, which lives as long as this array
    latent: Array  # (full or thinned table, parameter): where the density was last evaluated
    tops: Array  # and its largest log2 there
    full: Array
    thinned: Array

    def prepare(self, row: Array, table: Table, constants: Array) -> None:
        is_thinned = len(table.inclusion) > 0
        which = int(is_thinned)
        known = not math.isnan(self.tops[which])
        for i in range(len(self.white)):
            known &= self.latent[which, i] == row[i + 1]
            self.latent[which, i] = row[i + 1]
        if not known:
            self.tops[which] = math.nan  # in case the call raises
            self.tops[which] = _evaluate(self.handle[0], is_thinned)
        constants[PEAK], constants[CENTRE] = 2.0 ** self.tops[which], 0.0
        constants[REACH_BELOW] = constants[REACH_ABOVE] = _EVERYWHERE

    def term(self, constants: Array, table: Table) -> Evaluated:
        """The one that was last prepared for this table."""
        if len(table.inclusion):
            return Evaluated(self.thinned, np.float32(self.tops[1]))
        return Evaluated(self.full, np.float32(self.tops[0]))

    def add_bins(self, row: Array, bins: Array) -> None:
        bins[0] = math.nan  # there is no r_eff

    def draw(self, position: Array, rng: np.random.Generator) -> None:
        for i in range(len(self.white)):
            spread = rng.standard_gamma(FREEDOM / 2) / (FREEDOM / 2) if self.is_guided else 1.0
            self.white[i] = rng.standard_normal() / math.sqrt(spread)
        _colour(self, position[0])

    def propose(self, row: Array, step: float, beta: float, rng: np.random.Generator) -> float:
        prior, guide = _log_densities(self, row)
        kind = rng.random() if self.is_guided else 0.0
        if kind > 1 - _JUMP_SHARE:
            back = _log_jump_density(self, guide)
            _jump(self, row, rng)
            new_prior, new_guide = _log_densities(self, row)
            back -= _log_jump_density(self, new_guide)
            return beta * (new_prior - prior) + (1 - beta) * (new_guide - guide) + back
        if kind > _LOCAL_SHARE:
            _shrink_towards_guide(self, row, 0.2 + 0.8 * rng.random(), rng)
            new_prior, new_guide = _log_densities(self, row)
            return beta * (new_prior - new_guide - prior + guide)
        # The same step under the prior, for a random few.
        surely, share = 1 + int(len(self.white) * rng.random()), rng.random() ** 2
        step = 1.0 if rng.random() < _REDRAW_SHARE else min(1.0, 2 * step)
        for i in range(1, len(row)):
            if i == surely or rng.random() < share:
                row[i] = math.sqrt(1 - step**2) * row[i] + step * rng.standard_normal()
        new_prior, new_guide = _log_densities(self, row)
        return (beta - 1) * (new_prior - new_guide - prior + guide)

    def propose_shared(self, position: Array, step: float, rng: np.random.Generator) -> float:
        return -math.inf

    def log_tilt(self, position: Array) -> float:
        prior, guide = _log_densities(self, position[0])
        return prior - guide


def parametric_kernel(
    density: Density, n_free: int, sizes: Sequence[int], guide: Guide | None
) -> ParametricKernel:
    """A kernel for a full and a thinned table of these sizes."""
    centre: Array = guide["centre"] if guide else np.zeros(n_free)
    root: Array = guide["root"] if guide else np.eye(n_free)
    outposts = guide["outposts"][:, 0, 1:] if guide else centre[None]
    each = math.lgamma((FREEDOM + 1) / 2) - math.lgamma(FREEDOM / 2) - math.log(FREEDOM / 2) / 2
    log_height = n_free * each - np.log(root.diagonal()).sum()
    latent, outs = np.zeros((2, n_free)), [aligned(size) for size in sizes]

    def call(thinned: bool) -> float:
        density(latent[int(thinned)], thinned, outs[thinned])
        return max(float(outs[thinned].max(initial=-np.inf)), -1000.0)

    handle = np.array([id(call)])
    _CALLS[id(call)] = call
    weakref.finalize(handle, _CALLS.pop, id(call))
    return ParametricKernel(
        shape=(1, 1 + n_free),
        has_shared=False,
        threshold=0.0,
        bin_edges=np.zeros(2),
        is_guided=guide is not None,
        centre=centre,
        root=np.ascontiguousarray(root),
        log_height=float(log_height),
        outposts=np.ascontiguousarray(np.linalg.solve(root, (outposts - centre).T).T),
        white=np.empty(n_free),
        handle=handle,
        latent=latent,
        tops=np.full(2, np.nan),
        full=outs[0],
        thinned=outs[1],
    )
