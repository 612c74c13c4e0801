"""Compile the sampler before it is needed."""

import numpy as np

from vamana_core.dataset import Event, make_dataset
from vamana_core.models.chirp_mass_mixture import ChirpMassMixture
from vamana_core.models.mixture_prior import mixture_prior
from vamana_core.points import Points
from vamana_core.reference import Reference
from vamana_core.sampling.constraint import draw_prior
from vamana_core.sampling.target import Target, Walker

__all__ = ["warm_up"]


def warm_up() -> None:
    """Call each of the sampler's entry points once, on a tiny problem."""
    line = np.linspace(0.2, 0.9, 8)
    points = Points(40 * line, line[::-1].copy(), line, line, line, line)
    reference = Reference(8, 36, 2, -1, 0, 0.3, 0)
    model = ChirpMassMixture(
        mixture_prior("auto", {}, n_components=2, reference=reference), reference
    )
    walker = Walker(Target(make_dataset([Event("event", points)], points), model))
    positions, _ = draw_prior(walker.kernel, 1, np.random.default_rng(0))
    walker.evaluate(positions[0])
