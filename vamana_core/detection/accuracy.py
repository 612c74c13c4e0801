"""How much a finite number of injections adds to the variance of ln L."""

import numpy as np

from vamana_core.dataset import Dataset
from vamana_core.distributions import MAX_SPIN
from vamana_core.reference import fit_reference

__all__ = ["reference_injection_variance"]

_MIN_MASS_RATIO = 0.1  # of the reference population


def reference_injection_variance(dataset: Dataset) -> float:
    """n²/n_eff for the dataset's n events, under the reference population that fits them best."""
    reference, found = fit_reference(dataset), dataset.injections
    assert found is not None
    found = found[
        (reference.chirp_mass_low <= found.chirp_mass_source)
        & (found.chirp_mass_source <= reference.chirp_mass_high)
        & (found.mass_ratio >= _MIN_MASS_RATIO)
        & (np.maximum(abs(found.spin_1z), abs(found.spin_2z)) <= MAX_SPIN)
    ]
    spins = (np.array([found.spin_1z, found.spin_2z]) - reference.spin_mean) / reference.spin_std
    terms = found.weight * np.exp(
        -reference.chirp_mass_slope * np.log(found.chirp_mass_source)
        - reference.q_slope * np.log(found.mass_ratio)
        - (spins**2).sum(0) / 2
    )
    return float(len(dataset.events) ** 2 * ((terms / terms.sum()) ** 2).sum())
