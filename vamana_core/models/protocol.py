"""What the likelihood and the sampler ask of a population model.

A model is a weighted sum of terms. Its *position* is an array with a row for each term: the
weight, then the term's parameters in coordinates of the model's choice. `Kernel` and `Term` are
named tuples whose methods are compiled into the sampler.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import xarray as xr

from vamana_core.compiled import compiled_method
from vamana_core.dataset import Dataset
from vamana_core.likelihood.table import Table
from vamana_core.models.ranges import Range
from vamana_core.points import Array, Points
from vamana_core.reference import Reference

__all__ = [
    "CENTRE",
    "N_CONSTANTS",
    "PEAK",
    "REACH_ABOVE",
    "REACH_BELOW",
    "WEIGHT",
    "Cost",
    "Guide",
    "Kernel",
    "Model",
    "Term",
]

WEIGHT = 0
"""The column of a position that holds the weights."""

PEAK, CENTRE, REACH_BELOW, REACH_ABOVE = range(4)
"""The first of a term's constants. They bound its density: at the chirp mass centre + d·reach, on
either side, it is below peak·exp(−d²/2)."""

N_CONSTANTS = 16
"""The room for a term's constants."""


class Term(Protocol):
    """One term's density, peak·2^log2_shape, in a form that stays in registers."""

    def log2_shape(self, columns: Array, i: int | np.uint64, base: np.float32) -> np.float32:
        """base + log2(density/peak) at point i; finite, and below −1e4 outside the support."""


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

    def prepare(self, row: Array, table: Table, constants: Array) -> None:
        """Work out the constants of this row's term, for the points of this table."""

    def term(self, constants: Array, table: Table) -> Term:
        """The term that they describe. This is called often, and works nothing out.

        Only `lean` code may call it: the term's arrays are returned with no reference counted.
        """

    def add_bins(self, row: Array, bins: Array) -> None:
        """Add the weighted term's probability in each bin."""

    def draw(self, position: Array, rng: np.random.Generator) -> None:
        """Draw all but the weights from the target at β = 0, ignoring the threshold."""

    def propose(self, row: Array, step: float, beta: float, rng: np.random.Generator) -> float:
        """Move one term; return ln of all of the acceptance ratio but L^β.

        A step of 1 suits a term that accounts for no event, and 1/√n one that accounts for n.
        """

    def propose_shared(self, position: Array, step: float, rng: np.random.Generator) -> float:
        """Likewise for the shared parameters."""

    def log_tilt(self, position: Array) -> float:
        """ln of the prior over the target at β = 0, which need not be the prior."""


Guide = Mapping[str, Array]
"""A likeness of the posterior, which `vamana_core.sampling.guide` fits."""


class Cost(NamedTuple):
    """Rough nanoseconds to sum one term. They size the work; no clock is ever read."""

    per_term: float
    per_point: float


class Model(Protocol):
    """A population model with its prior: a frozen dataclass, whose fields are its identity."""

    @property
    def kind(self) -> str:
        """What a study calls such models."""

    @property
    def has_components(self) -> bool:
        """Whether it is a mixture. Otherwise it has one term, and a pilot run guides its kernel."""

    @property
    def n_components(self) -> int: ...

    @property
    def r_eff(self) -> float:
        """The prior keeps positions whose r_eff exceeds this."""

    @property
    def reference(self) -> Reference: ...

    @property
    def ranges(self) -> Mapping[str, Range]:
        """Those of its prior, by the names that a study gives them."""

    @property
    def predicts_rate(self) -> bool:
        """Whether its terms are R·p(θ), with a `rate` R of its own."""

    @property
    def cost(self) -> Cost: ...

    @property
    def table_key(self) -> Hashable:
        """Equal for models that can share their tables."""

    def jacobian(self, points: Points) -> Array | float:
        """The factor that makes its terms densities in θ. It goes into the points' weights."""

    def columns(self, points: Points) -> Array:
        """What its terms read, over (`N_COLUMNS`, point)."""

    def kernel(self, tables: Sequence[Table] = (), guide: Guide | None = None) -> Kernel:
        """The part that is compiled, for a full table and a thinned one."""

    def parameters(self, positions: Array) -> dict[str, Array]:
        """By name, over the positions' leading axes and then any component."""

    def indicators(self, positions: Array) -> dict[str, Array]:
        """Quantities free of the terms' labels, by which convergence is judged."""

    def rate(self, positions: Array) -> Array:
        """The factor by which its terms exceed a density: its rate at z = 0, or else 1."""

    def rate_growth(self, positions: Array, redshift: float) -> Array:
        """R(z)/R(0)."""

    def tabulate(self, positions: Array, dataset: Dataset) -> xr.Dataset | None:
        """What summaries of these draws need beyond the `parameters`."""


compiled_method(Term.log2_shape, fastmath=True)
compiled_method(Kernel.prepare)
compiled_method(Kernel.term, fastmath=True)
compiled_method(Kernel.add_bins)
compiled_method(Kernel.draw)
compiled_method(Kernel.propose)
compiled_method(Kernel.propose_shared)
compiled_method(Kernel.log_tilt)
