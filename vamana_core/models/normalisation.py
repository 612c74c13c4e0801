"""Whether a channel's factors integrate to one. If not, its rate and maybe its shape are wrong."""

from collections.abc import Callable

import numpy as np

from vamana_core.errors import InputError
from vamana_core.models.channel import Binaries, Channel, Values, evaluate
from vamana_core.models.tabulation import centres, mass_cells, spin_density
from vamana_core.points import MAX_SPIN, Array

__all__ = ["check_normalisation"]

_DRAWS = 12
_TOLERANCE = 0.01
_GRIDS = (512, 128), (2048, 512), (4096, 2048)  # a finer one is tried only before refusing
_ZERO = np.zeros(1)


def _mass_integral(channel: Channel, shape: tuple[int, int]) -> Callable[[Values], float]:
    mass_1, even, area = mass_cells(channel.mass_range, shape)
    # Denser near q = 1, where a primary close to the lightest mass has all its secondaries.
    binaries, stretch = Binaries.grid(mass_1, even * (2 - even), _ZERO, _ZERO), 2 * (1 - even)
    factor, weights = channel.masses(binaries), (area * stretch).ravel()
    return lambda values: float(evaluate(factor, values, len(binaries)) @ weights)


def check_normalisation(channel: Channel, name: str) -> float:
    """The largest departure from one at a dozen prior draws, which must be within 1%."""
    rng = np.random.default_rng(0)
    draws = [{k: rng.uniform(*ends) for k, ends in channel.priors.items()} for _ in range(_DRAWS)]

    def refusal(what: str, value: float, values: Values, remedy: str) -> InputError:
        at = ", ".join(f"{key} = {value:.4g}" for key, value in values.items())
        return InputError(f"{name}: {what} {value:.4g}, not 1, at {at}. {remedy}")

    integrals = dict(enumerate(map(_mass_integral(channel, _GRIDS[0]), draws)))
    for index, values in enumerate(draws):
        for shape in _GRIDS[1:]:
            if abs(integrals[index] - 1) > _TOLERANCE:
                integrals[index] = _mass_integral(channel, shape)(values)
        if abs(integrals[index] - 1) > _TOLERANCE:
            low, high = channel.mass_range
            remedy = (
                "It must be a density per unit mass_1_source and mass_ratio, on q up to 1 and "
                f"within mass_range, {low:g} to {high:g}. One per unit m2 needs a factor m1."
            )
            raise refusal("masses integrates to", integrals[index], values, remedy)
    found = list(integrals.values())

    mass_1, ratio, _ = mass_cells(channel.mass_range, (12, 4))
    spins = centres(-MAX_SPIN, MAX_SPIN, 1000)
    spin = spin_density(channel, Binaries.grid(mass_1, ratio, np.array([0, 1.0]), spins))
    today = Binaries.grid(mass_1, ratio, _ZERO, _ZERO)
    masses, growth = channel.masses(today), channel.growth(today)

    def worst(results: Array, values: Values) -> float:
        occupied = results.reshape(len(today), -1)[evaluate(masses, values, len(today)) > 0]
        return max(occupied.flat, key=lambda result: abs(result - 1), default=1.0)

    for values in draws:
        areas = spin(values).reshape(-1, len(spins)).mean(1) * 2 * MAX_SPIN
        for what, value, remedy in (
            (
                f"{channel.spin_variable} integrates to",
                worst(areas, values),
                f"It must be a density within ±{MAX_SPIN}, at every mass and redshift.",
            ),
            (
                "growth at redshift 0 is",
                worst(evaluate(growth, values, len(today)), values),
                "It must be the rate at that redshift over the rate at 0.",
            ),
        ):
            if abs(value - 1) > _TOLERANCE:
                raise refusal(what, value, values, remedy)
            found.append(value)
        channel.rate(values)
    return float(abs(np.array(found) - 1).max())
