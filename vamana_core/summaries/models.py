"""From a fit's stored draws to its `Population`. A new kind of model adds its case here."""

from dataclasses import fields

import xarray as xr

from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.summaries.mixture import MixtureDraws
from vamana_core.summaries.population import Population

__all__ = ["population_of"]


def population_of(posterior: xr.Dataset) -> Population:
    """The population of a ``posterior`` group whose chains are joined along ``draw``."""
    columns = (posterior[field.name].to_numpy() for field in fields(Components))
    return MixtureDraws(Components(*columns))
