"""From a fit's stored draws to its `Population`. A new kind of model adds its case here."""

from dataclasses import fields

import xarray as xr

from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.models.component_mass_mixture import MassComponents
from vamana_core.summaries.mixture import MixtureDraws
from vamana_core.summaries.population import Population, Summed
from vamana_core.summaries.tabulated import TabulatedChannel

__all__ = ["population_of"]


def population_of(draws: xr.Dataset) -> Population:
    """The population of a fit's parameters, and any tables of its channels, over ``draw``."""
    if "channels" in draws.attrs:
        return Summed([TabulatedChannel(draws, name) for name in draws.attrs["channels"]])
    kind = MassComponents if "mass_1_mean" in draws else Components
    return MixtureDraws(kind(*(draws[field.name].to_numpy() for field in fields(kind))))
