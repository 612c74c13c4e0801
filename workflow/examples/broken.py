import numpy as np


def area(slope, low, high):
    """The integral of x^-slope from low to high."""
    if slope == 1:
        return np.log(high / low)
    return (high ** (1 - slope) - low ** (1 - slope)) / (1 - slope)


class BrokenPowerLaw:
    priors = {
        "low_slope": (-4, 12),
        "high_slope": (-4, 12),
        "break_mass": (12, 60),
        "min_mass": (2, 10),
        "beta": (-2, 7),
    }
    mass_range = (2, 100)

    def masses(self, mass_1_source, mass_ratio, low_slope, high_slope, break_mass, min_mass, beta):
        x, lightest, heaviest = mass_1_source / break_mass, min_mass / break_mass, 100 / break_mass
        total = break_mass * (area(low_slope, lightest, 1) + area(high_slope, 1, heaviest))
        primary = x ** -np.where(x < 1, low_slope, high_slope) / total
        q_min = min_mass / mass_1_source
        ratio = mass_ratio**beta / area(-beta, q_min, 1)
        return np.where(mass_ratio > q_min, primary * ratio, 0)
