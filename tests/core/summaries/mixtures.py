"""Known populations behind the summaries' interface, and catalogues drawn from them."""

from dataclasses import dataclass, replace

import numpy as np

from vamana_core.dataset import Event, make_dataset
from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.populations import Toy
from vamana_core.summaries.mixture import MixtureDraws

ROWS = np.array(
    [
        (0.55, 8, 0.25, 0.05, 0.06, 1.5, 0.12, 2.5),
        (0.25, 14, 3, 0.6, 0.5, 0, 0.15, 0),
        (0.2, 27, 9, -0.3, 0.25, -6, 0.7, -1),
    ]
)


def draws_of(*positions):
    return MixtureDraws(Components.of(np.array(positions)))


@dataclass(frozen=True)
class Known:
    """A toy as a posterior of identical draws: a model that is no mixture."""

    toy: Toy
    count: int = 2

    def __len__(self):
        return self.count

    def density(self, points):
        return np.tile(self.toy.density(points), (self.count, 1))

    def marginal(self, quantity, grid, where, redshift):
        return np.tile(self.toy.chirp_mass_pdf(grid), (self.count, 1))


def exact_catalogue(population, count, seed=0):
    points, _ = population.draw(np.random.default_rng(seed), count)
    return make_dataset([Event(f"{i:04}", points[i : i + 1]) for i in range(count)], None)


def measured_catalogue(population, count, seed=0, error=0.1, n_samples=200):
    """Every binary is found. Its ln Mc has a normal error, and a flat sampling prior."""
    rng = np.random.default_rng(seed)
    truths, _ = population.draw(rng, count)
    events = []
    for i in range(count):
        measured = truths.chirp_mass_source[i] * rng.lognormal(0, error)
        mass = measured * rng.lognormal(0, error, n_samples)
        samples = truths[np.full(n_samples, i)]
        events.append(Event(f"{i:04}", replace(samples, chirp_mass_source=mass, weight=mass)))
    return events, truths


def flat_injections(count=60_000, seed=1):
    """Found whatever their parameters, so that VT is 1 for any population within them."""
    rng = np.random.default_rng(seed)
    broad = Components.of([(1, 20, 1, 0.1, 0.2, -1, 0.1, 0)])
    points, _ = broad.draw(rng, count)
    others = broad.density(points) / broad.chirp_mass_pdf(points.chirp_mass_source[:, None])[:, 0]
    mass = 3 * 40 ** rng.random(count)
    weight = mass * np.log(40) / (others * count)
    return replace(points, chirp_mass_source=mass, redshift=rng.random(count), weight=weight)
