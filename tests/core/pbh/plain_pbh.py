"""The PBH model in plain float64, by the equations for m1 and m2 and without tables."""

import numpy as np
from scipy.stats import norm

from vamana_core.pbh.laws import BONDI_HOYLE
from vamana_core.pbh.mergers import rate_density


def spin_slope(spin):
    """dχ/dln m of a hole that is fed from its innermost stable orbit."""
    z1 = 1 + np.cbrt(1 - spin**2) * (np.cbrt(1 + spin) + np.cbrt(1 - spin))
    z2 = np.sqrt(3 * spin**2 + z1**2)
    radius = 3 + z2 - np.sqrt(np.maximum(3 - z1, 0) * (3 + z1 + 2 * z2))
    momentum = 2 * (1 + 2 * np.sqrt(3 * radius - 2)) / (3 * np.sqrt(3))
    return momentum / np.sqrt(1 - 2 / (3 * radius)) - 2 * spin


def evolve(mass_1, mass_2, cutoff, law=BONDI_HOYLE, steps=1500):
    """Final m1, m2, χ1 and χ2, by the midpoint rule."""

    def slopes(state, root):
        masses, spins, scale = state[:2], state[2:], root**-2
        total, ratio = masses.sum(0), masses[1] / masses[0]
        gas = law.eddington_ratio(total, scale - 1) * total / np.sqrt(2 * (1 + ratio))
        gains = np.array([gas, gas * np.sqrt(ratio)])
        spinning = (gains >= masses) & (spins < 0.998)
        spin_ups = spinning * gains / masses * spin_slope(np.minimum(spins, 0.998))
        hubble = 67.74 / 977_792.2 * np.sqrt(0.3075 * scale**3 + 0.6925)  # per Myr
        return np.concatenate([gains, spin_ups]) * 2 / (root * hubble * 438)

    state = np.array([mass_1, mass_2, 0 * mass_1, 0 * mass_1], float)
    roots, step = np.linspace(600**-0.5, (1 + cutoff) ** -0.5, steps, False, retstep=True)
    for root in roots:
        state += step * slopes(state + step / 2 * slopes(state, root), root + step / 2)
    return *state[:2], *np.minimum(state[2:], 0.998)


def final_density(values, mass_1, mass_2, law=BONDI_HOYLE):
    """What these initial masses become, and dR/(dm1 dq) there, by a 2 × 2 Jacobian."""
    shifts = 1 + 0.005 * np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1]])[..., None]
    cutoff = values["cutoff_redshift"]
    one, two, *spins = evolve(mass_1 * shifts[0], mass_2 * shifts[1], cutoff, law)
    stretch = (one[1] - one[2]) * (two[3] - two[4]) - (one[3] - one[4]) * (two[1] - two[2])
    stretch /= 0.01**2 * mass_1 * mass_2
    density = rate_density(values, (mass_1, mass_2), (one[0], two[0])) / stretch * one[0]
    return one[0], two[0], spins[0][0], spins[1][0], density


def chi_eff_density(chi_eff, first, second, width):
    """Two uniforms of these half-widths and a normal, convolved, with no cut at ±0.99."""
    first, second = np.maximum(first, 0.01 * width), np.maximum(second, 0.01 * width)
    total = 0
    for one in (1, -1):
        for two in (1, -1):
            u = -abs(chi_eff) + one * first + two * second
            total += one * two * (u * norm.cdf(u / width) + width * norm.pdf(u / width))
    return total / (4 * first * second)
