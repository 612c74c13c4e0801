"""How much a finite number of injections adds to the variance of ln L."""

from vamana_core.dataset import Dataset
from vamana_core.reference import fit_reference
from vamana_core.summaries.forecast import reference_variance

__all__ = ["reference_injection_variance"]


def reference_injection_variance(dataset: Dataset) -> float:
    """n²/n_eff for the dataset's n events, under the reference population that fits them best."""
    return reference_variance(dataset, fit_reference(dataset)).injections
