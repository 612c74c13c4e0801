"""The study file that comes with a fetched catalogue."""

from vamana_workflow.fetch.catalogs import PAPER
from vamana_workflow.fetch.planning import FetchPlan

__all__ = ["FAR_TABLE", "study_text"]

FAR_TABLE = "far.csv"

_PAPER_DATA = """\
# The inputs of arXiv:2006.15047, published by Vaibhav Tiwari. The samples derive from the GWTC-1
# release of the LIGO Scientific and Virgo Collaborations (CC BY 4.0).
seed = 1

[catalog]
events = "events"
prior = {{ masses = "detector_components", distance = "euclidean", max_spin = 1.0 }}

[selection]
injections = "{injections}"
"""
_LVK_DATA = """\
# The {count} binary black holes of {name} with a false-alarm rate below one a year.
# Data: LIGO Scientific, Virgo and KAGRA Collaborations (CC BY 4.0); see sources.json.
seed = 1
cosmology = "Planck15_LAL"  # that of the injections

[catalog]
events = "events"  # each file records its label and its sampling prior
max_samples = 10_000
{far_table}
[selection]
injections = "{injections}"
{far_threshold}snr_threshold = 10.0  # O1 and O2, whose injections are semi-analytic
"""
_MODEL = """
[models.mixture]
kind = "chirp_mass_mixture"
priors = "{priors}"
n_components = [{n_components}]  # list several to compare their evidence
"""


def study_text(plan: FetchPlan, *, with_rates: bool) -> str:
    """TOML that runs as it is. ``with_rates`` says that the events' rates are in the folder."""
    catalog = plan.catalog
    note = "Lower it to cut both" if with_rates else "The events were chosen by this value"
    threshold = f"far_threshold = 1.0  # per year, for events and injections. {note}.\n"
    return ((_PAPER_DATA if catalog is PAPER else _LVK_DATA) + _MODEL).format(
        name=catalog.name,
        count=len(catalog.events),
        far_table=f'far_table = "{FAR_TABLE}"\n' if with_rates else "",
        injections=plan.items[-1].path,
        far_threshold=threshold if catalog.searched else "",
        priors=catalog.priors,
        n_components=catalog.n_components,
    )
