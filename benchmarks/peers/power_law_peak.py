"""Power Law + Peak from gwpopulation's own parts."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from gwpopulation.hyperpe import HyperparameterLikelihood
from gwpopulation.models.mass import SinglePeakSmoothedMassDistribution
from gwpopulation.utils import ln_truncnorm

from peers.nuts import likelihood_of, observe
from vamana_core.dataset import Dataset, Event
from vamana_core.models.ranges import Range
from vamana_core.points import MAX_SPIN, Array, Points, component_masses

__all__ = ["in_peers_names", "likelihood", "posterior"]

_NAMES = {
    "min_mass": "mmin",
    "max_mass": "mmax",
    "peak_share": "lam",
    "peak_mean": "mpp",
    "peak_std": "sigpp",
    "taper_width": "delta_m",
}


def in_peers_names(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {_NAMES.get(name, name): value for name, value in parameters.items()}


class _SpinsAndGrowth:
    """In logarithms and from columns worked out beforehand, which is gwpopulation's fast way."""

    variable_names = ("spin_mean", "spin_std", "kappa")

    def ln_prob(self, data: Mapping[str, Any], spin_mean: Any, spin_std: Any, kappa: Any) -> Any:
        top = ln_truncnorm(spin_mean, mu=spin_mean, sigma=spin_std, high=MAX_SPIN, low=-MAX_SPIN)
        squares = (data["spin_1z"] - spin_mean) ** 2 + (data["spin_2z"] - spin_mean) ** 2
        return 2 * top - squares / (2 * spin_std**2) + kappa * data["ln_scale"]

    def __call__(self, data: Mapping[str, Any], **parameters: Any) -> Any:
        return jnp.exp(self.ln_prob(data, **parameters))


def _mass_1(points: Points) -> Array:
    return component_masses(points.chirp_mass_source, points.mass_ratio)[0]


def _columns(points: Points) -> dict[str, Array]:
    masses = {"mass_1": np.clip(_mass_1(points), 2, 100), "mass_ratio": points.mass_ratio}
    logarithms = {f"ln_{name}": np.log(values) for name, values in masses.items()}
    spins = {"spin_1z": points.spin_1z, "spin_2z": points.spin_2z}
    return masses | logarithms | spins | {"ln_scale": np.log1p(points.redshift)}


def likelihood(dataset: Dataset) -> HyperparameterLikelihood:
    """Its density is per unit m1, and its grids end at 100 M☉: the weights make up for both."""

    def weighted(points: Points) -> Points:
        mass_1 = _mass_1(points)
        return points.reweighted(mass_1 / points.chirp_mass_source * (mass_1 <= 100))

    events = tuple(Event(event.name, weighted(event.samples)) for event in dataset.events)
    dataset = replace(dataset, events=events, injections=weighted(dataset.injections))
    return likelihood_of(
        dataset, _columns, lambda: [SinglePeakSmoothedMassDistribution(), _SpinsAndGrowth()]
    )


def posterior(
    of_data: HyperparameterLikelihood, ranges: Mapping[str, Range], limit: float
) -> Callable[[], None]:
    """The numpyro model, whose sites have our names."""

    def model() -> None:
        values = {name: numpyro.sample(name, dist.Uniform(*ends)) for name, ends in ranges.items()}
        observe(of_data, in_peers_names(values), limit)

    return model
