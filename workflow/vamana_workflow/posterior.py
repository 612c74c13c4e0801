"""One fit, or an average of fits, and the labelled summaries that it gives."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from typing import TypeVar

import numpy as np
import xarray as xr

from vamana_core.dataset import Dataset
from vamana_core.distributions import power_law_pdf
from vamana_core.errors import InputError
from vamana_core.points import Array
from vamana_core.reference import Reference
from vamana_core.summaries import joint, marginals, reweighting
from vamana_core.summaries.fit import spread
from vamana_core.summaries.models import population_of
from vamana_core.summaries.peaks import find_peaks
from vamana_core.summaries.population import MASSES, QUANTITIES, Pooled, Population, Ranges
from vamana_core.summaries.response import Curve, Response, respond
from vamana_workflow.fit_names import titled
from vamana_workflow.stored_chains import Chains

__all__ = ["CURVE_DRAWS", "Posterior"]

CURVE_DRAWS = 1000
"""The draws behind a band. Its 5% and 95% edges are then good to about 2% of its width."""

_FEW_DRAWS = 200  # those of them that are evaluated at every sample and injection
_RATE_DRAWS = 20_000
_MIN_WINDOW = 1.02
_PLANE_CELLS = 80
Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)


@dataclass(frozen=True, eq=False)
class Posterior:
    """A population's posterior, from `Results.fit` or `Results.average`.

    Every result has the attributes ``fit``, which names it, and ``marks``, which is empty unless
    the fit is not converged, variance-limited or a prior. Quantities are ``chirp_mass_source``,
    ``mass_1_source``, ``mass_2_source``, ``mass_ratio``, ``aligned_spin`` and ``chi_eff``. A
    ``where`` gives ranges of any of them, such as ``{"chirp_mass_source": (20, 40)}``.
    """

    name: str
    marks: tuple[str, ...]
    parts: tuple[tuple[Chains, float], ...]
    reference: Reference
    dataset: Dataset
    is_prior: bool = False
    _latest: dict[int, tuple[Population, Array | None]] = field(
        default_factory=dict, init=False, repr=False
    )

    @property
    def has_rate(self) -> bool:
        """False without selection effects, and for a prior."""
        return self.dataset.injections is not None and not self.is_prior

    def parameters(self, draws: int = CURVE_DRAWS) -> list[xr.Dataset]:
        """At most so many draws of the parameters, shared out among the fits by their weights."""
        return [
            part[list(chains.posterior)].drop_attrs(deep=False).assign_attrs(chains.posterior.attrs)
            for chains, part in self._shared_out(draws)
        ]

    def _shared_out(self, draws: int) -> list[tuple[Chains, xr.Dataset]]:
        shares = np.cumsum([0, *(weight for _, weight in self.parts)])
        wanted = np.diff(np.round(shares * draws))
        # A short chain lowers the total, so that no draw is repeated.
        scale = min(1, *(len(c) / n for (c, _), n in zip(self.parts, wanted, strict=True) if n))
        spans = pairwise(np.round(shares * round(draws * scale)).astype(int))
        return [
            (chains, chains.draws(end - start).assign_coords(draw=np.arange(start, end)))
            for (chains, _), (start, end) in zip(self.parts, spans, strict=True)
            if end > start
        ]

    def draws(self, draws: int = CURVE_DRAWS) -> tuple[Population, Array | None]:
        """The same draws as a population, and each one's rate at z = 0."""
        if draws < 1:
            raise InputError(f"draws is {draws}. Give at least 1.")
        if draws not in self._latest:  # one is kept, since tables take time to arrange
            parts = [part for _, part in self._shared_out(draws)]
            rate = np.concatenate([part["rate"] for part in parts]) if self.has_rate else None
            self._latest.clear()
            self._latest[draws] = Pooled([population_of(part) for part in parts]), rate
        return self._latest[draws]

    def numbers(self, *, label_free: bool = False) -> xr.Dataset:
        """Single numbers over ``draw``, for a corner plot. Those that never vary are left out.

        They are a model's named parameters and its rate. For a mixture, for an average, or with
        ``label_free``, they are the rate and those of `vamana_core.summaries.joint.label_free`.
        """
        chains = self.parts[0][0]
        if chains.is_tabulated and len(self.parts) == 1 and not label_free:
            whole, names = chains.posterior, list(chains.posterior.attrs["parameters"])
            shares = [f"{name}_share" for name in chains.draws(len(chains)).attrs["channels"]]
            names = [name for name in names if name != shares[-1] or len(shares) == 1]
            found = spread(whole[names + ["rate"] * self.has_rate], whole[names[0]].size)
        else:
            population, rate = self.draws()
            grids = {name: self._grid(name) for name in (MASSES[0], "mass_ratio", "aligned_spin")}
            found = joint.label_free(population, grids, self.dataset.injections is not None)
            found = found if rate is None else found.assign(rate=("draw", rate))
        varying = [name for name, values in found.items() if np.ptp(values.values) > 1e-9]
        return self._labelled(found[varying].drop_attrs(deep=False))

    def distributions(
        self, quantities: Sequence[str] = (*QUANTITIES, "redshift"), *, draws: int = CURVE_DRAWS
    ) -> dict[str, xr.Dataset]:
        """By quantity, its `distribution`; for ``redshift``, any `rate_evolution`."""
        curves = {q: self.distribution(q, draws=draws) for q in quantities if q != "redshift"}
        if self.has_rate and "redshift" in quantities:
            curves["redshift"] = self.rate_evolution(draws=draws)
        return curves

    def mass_plane(
        self, *, where: Ranges | None = None, redshift: float = 0.0, draws: int = _FEW_DRAWS
    ) -> xr.Dataset:
        """The joint distribution of both masses among the mergers at one redshift.

        Returns
        -------
        xarray.Dataset
            ``density``, per unit m1 and m2, and ``rate``, which is d²R/dm1 dm2, over (draw,
            mass_1_source, mass_2_source); ``density_mean`` and ``rate_mean`` over the masses.
        """
        _check_redshift(redshift)
        heaviest, lightest = (self._grid(mass, where, redshift) for mass in MASSES[1:])
        edges = np.geomspace(lightest[0], heaviest[-1], _PLANE_CELLS + 1)
        plane = joint.mass_plane(*self.draws(draws), edges, where=where or {}, redshift=redshift)
        return self._labelled(plane, where)

    def distribution(
        self,
        quantity: str,
        *,
        where: Ranges | None = None,
        redshift: float = 0.0,
        grid: Sequence[float] | Array | None = None,
        draws: int = CURVE_DRAWS,
    ) -> xr.Dataset:
        """The distribution of a quantity among the mergers at one redshift.

        Returns
        -------
        xarray.Dataset
            ``density``, which integrates to one, and ``rate``, which is dR/d(quantity), over
            (draw, quantity); ``density_band`` and ``rate_band`` over (quantile, quantity). A mass
            has the attribute ``covered``: beyond that range the curve is extrapolation.
        """
        _check_redshift(redshift)
        nodes = self._grid(quantity, where, redshift) if grid is None else np.asarray(grid, float)
        curves = marginals.distribution(
            *self.draws(draws), quantity, nodes, where=where or {}, redshift=redshift
        )
        if quantity in self._covered:
            curves.attrs["covered"] = list(self._covered[quantity])
        return self._labelled(curves, where)

    def rate(self, *, where: Ranges | None = None, redshift: float = 0.0) -> xr.Dataset:
        """The merger ``rate`` within any ranges over ``draw``, and its ``rate_band``."""
        chains, is_whole = self.parts[0][0], not (where or redshift) and len(self.parts) == 1
        found = self.rate_evolution(where=where, grid=[redshift], draws=_RATE_DRAWS)
        if is_whole and chains.is_tabulated:  # every draw has a rate, though few have tables
            every = chains.posterior["rate"].values.reshape(-1, 1)
            rates = {"rate": (found["rate"].dims, every, found["rate"].attrs)}
            found = marginals.with_bands(xr.Dataset(rates, {"redshift": [0.0]}, found.attrs))
        covered = self._covered | {"redshift": found.attrs["covered"]}
        asked = {**(where or {}), "redshift": (redshift, redshift)}
        for name in sorted(covered.keys() & asked.keys()):
            (low, high), (start, stop) = covered[name], asked[name]
            if start > high or (stop < low and name != "redshift"):
                warnings.warn(
                    f"injections were found only for {name} from {low:.3g} to {high:.3g}, so this "
                    "rate is extrapolation.",
                    stacklevel=2,
                )
        return found.squeeze("redshift")

    def rate_evolution(
        self,
        *,
        where: Ranges | None = None,
        grid: Sequence[float] | Array | None = None,
        draws: int = CURVE_DRAWS,
    ) -> xr.Dataset:
        """R(z) over (draw, redshift), and its band; by default as far as the events reach."""
        population, rate = self.draws(draws)
        if rate is None or self.dataset.injections is None:
            cause = "samples its prior" if self.is_prior else "has no selection effects"
            raise InputError(f"{self.name} {cause}, so it has no merger rate. Ask for a density.")
        farthest = float(self.dataset.injections.redshift.max())
        if grid is None:
            reach = max(float(np.quantile(e.samples.redshift, 0.9)) for e in self.dataset.events)
            grid = np.linspace(0, max(reach, 0.25), 41)
        nodes = np.asarray(grid, float)
        _check_redshift(nodes.min())
        curves = marginals.rate_evolution(population, rate, nodes, where or {})
        return self._labelled(curves.assign_attrs(covered=[0.0, farthest]), where)

    def trend(self, quantity: str) -> xr.Dataset:
        """A quantity against chirp mass: its ``mean``, ``mean_band`` and ``spread``."""
        population, grid = self._few, self._grid(quantity)
        return self._labelled(marginals.trend(population, quantity, grid, self.reference))

    def reference_curve(self) -> xr.DataArray:
        """The chirp-mass density of the featureless reference population."""
        grid = np.geomspace(self.reference.chirp_mass_low, self.reference.chirp_mass_high, 100)
        return xr.DataArray(marginals.reference_pdf(self.reference, grid), {MASSES[0]: grid})

    def reference_distance(self, power: float = 2, draws: int = CURVE_DRAWS) -> xr.DataArray:
        """L_p = ∫ |p − p_ref|^p dMc for each draw."""
        values = marginals.reference_distance(self.draws(draws)[0], self.reference, power)
        return self._labelled(xr.DataArray(values, dims="draw", attrs={"power": power}))

    def reweighted_events(self, samples: int = 1000) -> xr.Dataset:
        """Each event's samples with the population as their prior, over (event, sample)."""
        self.require_data()
        if all(chains.is_tabulated for chains, _ in self.parts):
            exact = sum(
                weight * chains.sample_weights.astype(float) for chains, weight in self.parts
            )
            ends = np.cumsum([len(event.samples) for event in self.dataset.events])
            weights = np.split(exact, ends[:-1])
        else:
            weights = self._tally.posteriors
        rng = np.random.default_rng(1)
        return self._labelled(reweighting.reweighted_events(self.dataset, weights, samples, rng))

    def events_by_draw(self) -> xr.Dataset:
        """One sample of each event under each of some of the `parameters`, over (draw, event)."""
        numbers = np.concatenate([part["draw"] for part in self._few_parameters])
        events = reweighting.events_by_draw(self.dataset, self._tally)
        return self._labelled(events.assign_coords(draw=numbers))

    def predictive_checks(self) -> dict[str, xr.Dataset]:
        """By quantity, the catalogue against those that the fit predicts, with a ``p_value``."""
        population, rng = self._few, np.random.default_rng(2)
        checks = reweighting.predictive_checks(
            population, self.dataset, self._tally, self.reference, rng
        )
        return {quantity: self._labelled(check) for quantity, check in checks.items()}

    def peaks(
        self,
        *,
        windows: Sequence[tuple[float, float]] | None = None,
        power_law: tuple[float, float, float] | None = None,
        simpler: "Posterior | None" = None,
    ) -> xr.Dataset:
        """The peaks of the chirp-mass distribution over ``peak``, with positions and scores.

        Parameters
        ----------
        windows
            The chirp masses that each peak spans; by default they are searched for.
        power_law
            The ends and the slope α of the Mc^(−α) behind ``score_parametric``; by default the
            reference's.
        simpler
            A fit with fewer components, for ``score_simpler``.
        """
        grid = self._response.grid
        for low, high in windows or ():
            if not (grid[0] <= low and low * _MIN_WINDOW <= high <= grid[-1]):
                raise InputError(
                    f"the window {low:g} to {high:g} must span at least 2% within the chirp masses "
                    f"{grid[0]:.3g} to {grid[-1]:.3g}. Give low, then high."
                )
        parametric: Curve = partial(marginals.reference_pdf, self.reference)
        if power_law is not None:
            low, high, slope = power_law
            if not (0 < low < high < np.inf and abs(slope) <= 50):
                raise InputError(
                    f"the power law {low:g}, {high:g}, {slope:g} is none. Give its lower end above "
                    "zero, its upper end, and a slope within ±50."
                )
            parametric = partial(power_law_pdf, slope=slope, low=low, high=high)
        rivals = {"parametric": parametric}
        if simpler is not None:
            rivals["simpler"] = partial(_mean_density, simpler.draws()[0])
        found = find_peaks(
            self.draws()[0],
            self.dataset,
            self._response,
            self.reference,
            windows=windows,
            rivals=rivals,
        )
        return self._labelled(found.assign_attrs({"simpler": simpler.title} if simpler else {}))

    @property
    def title(self) -> str:
        """Its name with its marks."""
        return titled(self.name, self.marks)

    @property
    def _covered(self) -> dict[str, tuple[float, float]]:
        if (coverage := self.dataset.coverage) is None or self.is_prior:
            return {}
        return coverage.ranges()

    def _grid(self, quantity: str, where: Ranges | None = None, redshift: float = 0) -> Array:
        return marginals.default_grid(self._few, quantity, self.reference, where or {}, redshift)

    @cached_property
    def _few_parameters(self) -> list[xr.Dataset]:
        parts = [part for _, part in self._shared_out(CURVE_DRAWS)]
        step = -(-sum(part.sizes["draw"] for part in parts) // _FEW_DRAWS)
        thinned = (part.isel(draw=part["draw"].to_numpy() % step == 0) for part in parts)
        return [part for part in thinned if part.sizes["draw"]]

    @cached_property
    def _few(self) -> Population:
        return Pooled([population_of(part) for part in self._few_parameters])

    def require_data(self) -> None:
        """Refuse a fit of the prior."""
        if self.is_prior:
            raise InputError(
                f"{self.name} samples its prior, so it says nothing of the events. Run the study "
                "without prior_only."
            )

    @cached_property
    def _tally(self) -> reweighting.Tally:
        self.require_data()
        return reweighting.tally(self._few, self.dataset, np.random.default_rng(0))

    @cached_property
    def _response(self) -> Response:
        curve = partial(_mean_density, self._few)
        return respond(self.dataset, self._tally.terms, curve, self.reference)

    def _labelled(self, result: Labelled, where: Ranges | None = None) -> Labelled:
        ranges = ", ".join(f"{a:g} < {name} < {b:g}" for name, (a, b) in (where or {}).items())
        labels = {"fit": self.name, "marks": ", ".join(self.marks)}
        return result.assign_attrs(labels | ({"where": ranges} if ranges else {}))


def _mean_density(population: Population, chirp_mass: Array) -> Array:
    return population.marginal(MASSES[0], chirp_mass, {}, 0).mean(0)


def _check_redshift(redshift: float) -> None:
    if not 0 <= redshift < np.inf:
        raise InputError(f"the redshift is {redshift:g}. Give zero or more.")
