"""How well an emulator does on simulations that played no part in its training."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import kstwobign

from vamana_core.emulator.simulations import Simulations
from vamana_core.emulator.trained import Emulator
from vamana_core.points import Array

__all__ = ["Scores", "score"]


@dataclass(frozen=True)
class Scores:
    """Figures over the test simulations.

    Attributes
    ----------
    log_density, log_density_error
        The mean of `Emulator.log_density`, and its standard error among the simulations. It is
        a constant less the KL divergence, so it ranks emulators of one table.
    distances
        For each coordinate, the median Kolmogorov-Smirnov distance of the flow's image from
        uniform: roughly the largest error in a cumulative share of a simulation's mergers.
    noise_distance
        What that would be for a perfect emulator, from the number of mergers alone.
    rate_errors
        The median, 98th percentile and largest of the rate's relative errors.
    """

    simulations: int
    log_density: float
    log_density_error: float | None
    distances: dict[str, float]
    noise_distance: float
    rate_errors: list[float] | None

    def __str__(self) -> str:
        error = "" if self.log_density_error is None else f" ± {self.log_density_error:.3f}"
        distances = ", ".join(f"{name} {value:.3f}" for name, value in self.distances.items())
        lines = [
            f"On {self.simulations} held-out simulation{'s' * (self.simulations > 1)}:",
            f"  mean ln p      {self.log_density:.3f}{error}",
            f"  KS distances   {distances}; chance alone gives {self.noise_distance:.3f}",
        ]
        if self.rate_errors:
            median, most, worst = self.rate_errors
            lines += [
                f"  rate error     median {median:.3%}, 98% below {most:.3%}, worst {worst:.3%}"
            ]
        return "\n".join(lines)


def _distance(uniform: Array, weight: Array) -> float:
    order = np.argsort(uniform)
    above = np.cumsum(weight[order]) - uniform[order]
    return float(max(above.max(), (weight[order] - above).max()))


def score(
    emulator: Emulator,
    simulations: Simulations,
    test: Array,
    rate_test: Array | None,
    rng: np.random.Generator,
) -> Scores:
    """The scores on these of the simulations, and on these of their rates."""
    means, distances, noise = [], [], []
    for index in test:
        parameters, (mergers, weight) = simulations.parameters[index], simulations.whole(index, rng)
        means.append(weight @ emulator.log_density(parameters, mergers))
        distances.append([_distance(u, weight) for u in emulator.uniforms(parameters, mergers)])
        noise.append(np.sqrt(weight @ weight))
    rate_errors = None
    if (rates := simulations.rates) is not None:
        errors = abs(emulator.rate(rates.parameters[rate_test]) / rates.rate[rate_test] - 1)
        rate_errors = np.quantile(errors, [0.5, 0.98, 1]).tolist()
    return Scores(
        len(test),
        float(np.mean(means)),
        float(np.std(means, ddof=1) / np.sqrt(len(test))) if len(test) > 1 else None,
        dict(zip(emulator.space.coordinates, np.median(distances, 0).tolist(), strict=True)),
        float(kstwobign.median() * np.median(noise)),
        rate_errors,
    )
