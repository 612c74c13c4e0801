"""A plainly written population, and Monte Carlo sums over it."""

import numpy as np
from scipy.special import ndtr

from vamana_core.detection.campaign import draw_block
from vamana_core.points import Points

# weight, chirp mass mean and std, spin mean and std, slope in q, least q
POPULATION_A = ((0.7, 9, 1.5, 0.1, 0.2, -1, 0.2), (0.3, 28, 6, 0, 0.15, -3, 0.3))


def _normal(x, mean, std, low, high):
    area = np.sqrt(2 * np.pi) * std * (ndtr((high - mean) / std) - ndtr((low - mean) / std))
    return np.exp(-(((x - mean) / std) ** 2) / 2) / area * (low <= x) * (x <= high)


def density(points, components=POPULATION_A):
    total, q = 0.0, points.mass_ratio
    for weight, mass, mass_std, spin, spin_std, slope, q_min in components:
        total += (
            weight
            * _normal(points.chirp_mass_source, mass, mass_std, 0, np.inf)
            * _normal(points.spin_1z, spin, spin_std, -0.99, 0.99)
            * _normal(points.spin_2z, spin, spin_std, -0.99, 0.99)
            * np.where(q >= q_min, (1 - slope) * q**-slope / (1 - q_min ** (1 - slope)), 0)
        )
    return total


def draw(rng, size, components=POPULATION_A):
    """Binaries sorted by component. The cuts lie over four widths out, so clipping will do."""
    counts = rng.multinomial(size, [component[0] for component in components])
    _, mass, mass_std, spin, spin_std, slope, q_min = np.repeat(components, counts, axis=0).T
    ratio = rng.uniform(q_min ** (1 - slope), 1) ** (1 / (1 - slope))
    spins = rng.normal(spin, spin_std, (2, size)).clip(-0.99, 0.99)
    return Points(rng.normal(mass, mass_std).clip(2), ratio, *spins, np.zeros(size), np.ones(size))


def injections(campaign, table, n_blocks, seed=0):
    seeds = np.random.SeedSequence(seed).spawn(n_blocks)
    blocks = [draw_block(campaign, table, block_seed) for block_seed in seeds]
    return Points.concatenate(blocks).reweighted(1 / n_blocks)


def volume_time(found, components=POPULATION_A):
    """VT and its standard error."""
    terms = found.weight * density(found, components)
    return terms.sum(), np.sqrt(terms @ terms)
