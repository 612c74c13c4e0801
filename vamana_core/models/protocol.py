"""What the likelihood and the sampler ask of a population model.

A model is a weighted sum of terms. Its *position* is an array with a row for each term: the
weight, then the term's parameters. `Kernel` and `Term` are named tuples whose methods are
compiled into the sampler.
"""

from collections.abc import Hashable
from typing import Protocol

import numpy as np

from vamana_core.compiled import compiled_method
from vamana_core.dataset import Coverage
from vamana_core.points import Array, Points

__all__ = ["WEIGHT", "Kernel", "Model", "Term"]

WEIGHT = 0
"""The column of a position that holds the weights."""


class Term(Protocol):
    """One term's density, peak·2^log2_shape, with its constants worked out."""

    @property
    def peak(self) -> float:
        """An upper bound on the density."""

    @property
    def window_low(self) -> float:
        """The chirp mass below which the density rarely matters."""

    @property
    def window_high(self) -> float:
        """The chirp mass above which it rarely matters."""

    def log2_shape(self, columns: Array, i: int) -> np.float32:
        """log2(density/peak) at point i; finite, and below −1e4 outside the support."""

    def envelope(self, chirp_mass: float) -> float:
        """An upper bound on density/peak at this chirp mass and all farther from the window."""


class Kernel(Protocol):
    """A model's prior, proposals and constraint. Proposals change the position in place."""

    @property
    def shape(self) -> tuple[int, int]:
        """That of a position."""

    @property
    def has_shared(self) -> bool:
        """Whether some parameter belongs to all terms."""

    @property
    def threshold(self) -> float:
        """The prior keeps positions whose r_eff exceeds this."""

    @property
    def bin_edges(self) -> Array:
        """The chirp-mass bins that define r_eff."""

    def term(self, row: Array, max_log_redshift: float) -> Term:
        """The term of this row, for points whose ln(1 + z) is at most ``max_log_redshift``."""

    def fill_bins(self, row: Array, bins: Array) -> None:
        """The term's probability in each bin."""

    def draw(self, position: Array, rng: np.random.Generator) -> None:
        """Draw all but the weights from the prior, ignoring the threshold."""

    def propose(self, row: Array, step: float, rng: np.random.Generator) -> float:
        """Move one term by a step in (0, 1]; return ln(prior ratio × Hastings ratio)."""

    def propose_shared(self, position: Array, step: float, rng: np.random.Generator) -> float:
        """Likewise for the shared parameters."""


class Model(Protocol):
    """A population model with its prior."""

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The columns of a position."""

    @property
    def table_key(self) -> Hashable:
        """Equal for models that share their `supports`, `columns` and `typical_density`."""

    def kernel(self) -> Kernel:
        """The part that is compiled."""

    def supports(self, points: Points) -> Array:
        """False for points where the density is zero at every position."""

    def columns(self, points: Points) -> Array:
        """What `Term.log2_shape` reads, over (column, point)."""

    def typical_density(self, points: Points) -> Array:
        """A broad guess at the population, up to a factor. It guides the thinning of points."""

    def indicators(self, positions: Array) -> dict[str, Array]:
        """Quantities free of the terms' labels, by which convergence is judged."""

    def marginals(self, positions: Array) -> dict[str, tuple[Array, Array]]:
        """By coordinate of θ, a grid and each position's density on it at z = 0."""

    def rate_growth(self, positions: Array, redshift: float) -> Array:
        """R(z)/R(0)."""

    def share_outside(self, positions: Array, coverage: Coverage) -> Array:
        """The share of the population at z = 0 that lies outside the injections' coverage."""


compiled_method(Term.log2_shape, fastmath=True)
compiled_method(Term.envelope)
compiled_method(Kernel.term)
compiled_method(Kernel.fill_bins)
compiled_method(Kernel.draw)
compiled_method(Kernel.propose)
compiled_method(Kernel.propose_shared)
