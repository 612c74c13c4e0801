"""Downloads a public catalogue, and writes a study file for it."""

from vamana_workflow.fetch.fetching import fetch_catalog, plan_fetch
from vamana_workflow.fetch.planning import FetchPlan
from vamana_workflow.fetch.transfer import FetchError

__all__ = ["FetchError", "FetchPlan", "fetch_catalog", "plan_fetch"]
