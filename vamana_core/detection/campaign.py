"""Injection campaigns: binaries drawn where they might be detected, and weighted for VT.

A found injection weighs v(z)·T_obs/(p_draw·N_drawn), so that VT = Σ weight·p(θ) in Gpc³ yr.
"""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from vamana_core.cosmology import MAX_REDSHIFT, Cosmology
from vamana_core.detection.antenna import (
    Orientations,
    detector_response,
    greatest_projection,
    projection,
)
from vamana_core.detection.cells import Cells
from vamana_core.detection.conditions import INCLINATION_EDGES, MAX_NOISE, Conditions
from vamana_core.detection.integration import (
    CUTOFF,
    PRECESSING,
    check_waveform,
    envelope_moment,
    greatest_ratios,
    mass_at,
    noise_moment,
    waveform_shapes,
)
from vamana_core.detection.interpolation import Interpolant, build_interpolant, overhead_power
from vamana_core.detection.noise import NoiseCurve
from vamana_core.detection.precession import Precession, bounding_shapes, precessing_snr
from vamana_core.detection.redshifts import RedshiftDraws
from vamana_core.detection.screening import chance_of_trial, noise_wall
from vamana_core.errors import InputError
from vamana_core.points import Array, Points

__all__ = [
    "BLOCK_SIZE",
    "Campaign",
    "Epoch",
    "SnrTable",
    "draw_block",
    "optimal_snr",
    "snr_at_one_gpc",
    "sort_conditions",
    "tabulate",
]

BLOCK_SIZE = 2**17
"""The binaries drawn in one block."""

_DAYS_PER_YEAR = 365.25
_DRAW_KAPPA = 1.0  # between no evolution and that of star formation
_FREQUENCY_LIMITS = (1.0, 8192.0)
_CHIRP_MASS_LIMITS = (0.5, 1000.0)
_LOWEST_MASS_RATIO = 0.02


@dataclass(frozen=True, eq=False)
class Epoch:
    """A live time, with a noise curve for each detector that was on, by its LAL prefix."""

    days: float
    noise: dict[str, NoiseCurve]


@dataclass(frozen=True, eq=False)
class Campaign:
    """An observing run, and the binaries to inject into it. Bad values raise `InputError`.

    Attributes
    ----------
    snr_threshold
        The network SNR at which a binary is found.
    waveform
        ``IMRPhenomXAS``, ``IMRPhenomD``, or ``IMRPhenomXPHM`` with precession and higher modes.
    frequency_range
        The band of the SNR integral, in Hz.
    chirp_mass_range, min_mass_ratio
        The source-frame region to draw. Aligned spins always span ±0.99.
    max_redshift
        Where the population ends. By default draws reach as far as anything can be detected.
    focused
        Draw each binary only as far as its kind can be detected. VT is the same without it.
    observed_snr
        Detect on the optimal SNR plus unit normal noise, as for simulated events.
    """

    epochs: tuple[Epoch, ...]
    cosmology: Cosmology
    snr_threshold: float = 9.0
    waveform: str = "IMRPhenomXAS"
    frequency_range: tuple[float, float] = (20.0, 1024.0)
    chirp_mass_range: tuple[float, float] = (2.0, 200.0)
    min_mass_ratio: float = 0.05
    max_redshift: float | None = None
    focused: bool = True
    observed_snr: bool = False

    def __post_init__(self) -> None:
        check_waveform(self.waveform)
        _check_range("frequency_range", self.frequency_range, *_FREQUENCY_LIMITS)
        _check_range("chirp_mass_range", self.chirp_mass_range, *_CHIRP_MASS_LIMITS)
        if self.lightest_mass >= mass_at(CUTOFF / 2, self.frequency_range[0]):
            raise InputError(
                f"no binary of chirp_mass_range {list(self.chirp_mass_range)} radiates within "
                f"frequency_range {list(self.frequency_range)}. Lower one of them."
            )
        if not _LOWEST_MASS_RATIO <= self.min_mass_ratio < 1:
            raise InputError(
                f"min_mass_ratio is {self.min_mass_ratio}. "
                f"Give at least {_LOWEST_MASS_RATIO} and less than 1."
            )
        if self.max_redshift is not None and not 0 < self.max_redshift < MAX_REDSHIFT:
            raise InputError(
                f"max_redshift is {self.max_redshift}. "
                f"Give a value between 0 and {MAX_REDSHIFT:g}, or leave it out."
            )
        noise = MAX_NOISE if self.observed_snr else 0.0
        if not noise < self.snr_threshold < np.inf:
            raise InputError(
                f"snr_threshold is {self.snr_threshold}, at which any binary might be found. "
                f"Give more than {noise:g}."
            )
        if not self.epochs:
            raise InputError("the campaign has no epochs. Give at least one.")
        for number, epoch in enumerate(self.epochs, 1):
            if not 0 < epoch.days < np.inf:
                raise InputError(f"epoch {number} lasts {epoch.days} days. Give a positive time.")
            if not epoch.noise:
                raise InputError(f"epoch {number} has no detectors. Give a noise curve for each.")
            for detector, curve in epoch.noise.items():
                detector_response(detector)
                curve.check(*self.frequency_range, name=f"epoch {number}: {detector}'s noise curve")

    @property
    def days(self) -> Array:
        """The live time of each epoch."""
        return np.array([epoch.days for epoch in self.epochs], dtype=np.float64)

    @property
    def precessing(self) -> bool:
        """Whether each injection needs a waveform of its own."""
        return self.waveform == PRECESSING

    @property
    def tabulated_waveform(self) -> str:
        """The waveform of the table. In a precessing campaign it only screens the draws."""
        return "IMRPhenomXAS" if self.precessing else self.waveform

    @property
    def lightest_mass(self) -> float:
        """A total mass below that of any binary drawn."""
        return 2 * self.chirp_mass_range[0]

    @property
    def cells(self) -> Cells:
        """The grid over the region to draw."""
        return Cells.spanning(self.chirp_mass_range, self.min_mass_ratio)

    def capped(self, redshift: Array) -> Array:
        """These redshifts, held to ``max_redshift`` where there is one."""
        return np.minimum(redshift, self.max_redshift or np.inf)


@dataclass(frozen=True, eq=False)
class SnrTable(Interpolant):
    """All that a campaign computes once. Every field is a float64 array.

    Attributes
    ----------
    response
        Shape (detector, 3, 3), with the detectors in alphabetical order.
    curves
        Shape (epoch, detector): the index of each one's curve, or −1 where it is off.
    loudness
        Shape (epoch, inclination): a bound on the network SNR, relative to a face-on, overhead
        binary in a detector with the least noise of any curve at each frequency.
    horizons
        For each cell and level of conditions, a redshift beyond which nothing is detected.
    """

    response: Array
    curves: Array
    loudness: Array
    horizons: Array


def tabulate(campaign: Campaign) -> SnrTable:
    """Compute a campaign's SNR table and horizons, in a few seconds."""
    detectors = sorted({detector for epoch in campaign.epochs for detector in epoch.noise})
    response = np.array([detector_response(detector) for detector in detectors])
    distinct, curves = _distinct_curves(campaign.epochs, detectors)
    band = campaign.frequency_range
    root_frequency, envelope = envelope_moment(distinct, *band)
    moments = np.array([noise_moment(curve, *band)[1] for curve in distinct])
    lightest, waveform, cells = campaign.lightest_mass, campaign.tabulated_waveform, campaign.cells
    interpolant = build_interpolant(waveform, root_frequency, moments, lightest)

    ratios = greatest_ratios(waveform, root_frequency, moments, envelope, lightest)
    power = np.where(curves >= 0, ratios[curves], 0.0)
    if campaign.precessing:  # any orbit may turn face-on
        shapes, cosines = bounding_shapes(*cells.corners), np.ones_like(INCLINATION_EDGES[1:])
    else:
        shapes, cosines = waveform_shapes(waveform, *cells.corners), INCLINATION_EDGES[1:]
    loudness = np.sqrt(power @ greatest_projection(response, cosines).T)
    gains = sort_conditions(campaign, loudness).gains
    horizons = cells.horizons(shapes, root_frequency, envelope, campaign.cosmology, gains)
    if campaign.max_redshift is None and horizons.max() >= MAX_REDSHIFT:
        raise InputError(
            f"these detectors might find binaries beyond redshift {MAX_REDSHIFT:g}, where the "
            "cosmology ends. Set max_redshift to where the population ends."
        )
    return SnrTable(
        **vars(interpolant),
        response=response,
        curves=curves.astype(np.float64),
        loudness=loudness,
        horizons=horizons,
    )


def sort_conditions(campaign: Campaign, loudness: Array) -> Conditions:
    """The levels of conditions that make the last axis of a table's horizons."""
    return Conditions.sort(
        campaign.days, loudness, campaign.snr_threshold, noisy=campaign.observed_snr
    )


def optimal_snr(
    campaign: Campaign,
    table: SnrTable,
    binaries: Points,
    orientations: Orientations,
    epoch: Array,
    precession: Precession | None = None,
) -> Array:
    """The optimal network SNR of binaries, each in the epoch of its index.

    It is IMRPhenomXPHM's if ``precession`` is given, and otherwise the tabulated waveform's.
    """
    distance = campaign.cosmology.luminosity_distance(binaries.redshift)
    return snr_at_one_gpc(campaign, table, binaries, orientations, epoch, precession) / distance


def snr_at_one_gpc(
    campaign: Campaign,
    table: SnrTable,
    binaries: Points,
    orientations: Orientations,
    epoch: Array,
    precession: Precession | None = None,
) -> Array:
    """`optimal_snr` times the luminosity distance in Gpc. Redshifts only shift the masses."""
    curves = table.curves.astype(np.intp)[epoch]
    if precession is not None:
        return precessing_snr(
            binaries,
            orientations,
            precession,
            band=campaign.frequency_range,
            response=table.response,
            curves=curves,
            root_frequency=table.root_frequency,
            moments=table.moments,
        )
    power = overhead_power(table, campaign.tabulated_waveform, binaries, curves)
    return np.sqrt(np.einsum("bd,bd->b", power, projection(table.response, orientations)))


def draw_block(campaign: Campaign, table: SnrTable, seed: np.random.SeedSequence) -> Points:
    """The found injections among `BLOCK_SIZE` independent draws.

    The block alone gives an unbiased VT. To join k blocks, divide their weights by k.
    """
    rng = np.random.default_rng(seed)
    cells, conditions = campaign.cells, sort_conditions(campaign, table.loudness)
    redshifts = RedshiftDraws(campaign.cosmology, _DRAW_KAPPA)
    caps = (
        table.horizons if campaign.focused else np.full_like(table.horizons, table.horizons.max())
    )
    volume = redshifts.volume(campaign.capped(caps))
    probability = cells.probabilities(volume * conditions.probabilities).ravel()

    cumulative = np.cumsum(probability)
    quantiles = np.sort(rng.uniform(0, cumulative[-1], BLOCK_SIZE))  # sorted for the CPU's cache
    chosen = np.searchsorted(cumulative, quantiles, side="right")
    *cell, level = np.unravel_index(chosen, volume.shape)
    (chirp_mass, mass_ratio, spin_1z, spin_2z), span = cells.draw(rng, tuple(cell))
    redshift, redshift_density = redshifts.draw(rng, volume.ravel()[chosen])
    epoch, orientations, noise = conditions.draw(rng, level)
    inverse_density = (
        span * conditions.probabilities[level] / (probability[chosen] * redshift_density)
    )
    drawn = Points(chirp_mass, mass_ratio, spin_1z, spin_2z, redshift, inverse_density)

    needed = campaign.snr_threshold - noise
    if campaign.precessing:
        found = _find_precessing(rng, campaign, table, drawn, orientations, epoch, needed)
    else:
        found = drawn[optimal_snr(campaign, table, drawn, orientations, epoch) >= needed]
    years = campaign.days.sum() / _DAYS_PER_YEAR
    return found.reweighted(campaign.cosmology.merger_volume(found.redshift) * years / BLOCK_SIZE)


def _find_precessing(
    rng: np.random.Generator,
    campaign: Campaign,
    table: SnrTable,
    drawn: Points,
    orientations: Orientations,
    epoch: Array,
    needed: Array,
) -> Points:
    """Those that reach the SNR they need, among the draws that pass a random screen."""
    precession = Precession.isotropic(rng, drawn)
    chance = chance_of_trial(
        drawn,
        orientations,
        precession,
        noise_wall(table.root_frequency, table.moments),
        lambda tilted: optimal_snr(campaign, table, drawn, tilted, epoch) / needed,
    )
    rows = rng.random(len(drawn)) < chance
    tried = drawn.reweighted(1 / chance)[rows]
    snr = optimal_snr(campaign, table, tried, orientations[rows], epoch[rows], precession[rows])
    return tried[snr >= needed[rows]]


def _check_range(name: str, given: tuple[float, float], lowest: float, highest: float) -> None:
    if len(given) != 2 or not lowest <= given[0] < given[1] <= highest:
        raise InputError(
            f"{name} is {list(given)}. Give two increasing values from {lowest:g} to {highest:g}."
        )


def _distinct_curves(
    epochs: tuple[Epoch, ...], detectors: list[str]
) -> tuple[list[NoiseCurve], Array]:
    """The curves that differ, and which of them each (epoch, detector) has, or −1."""
    distinct: dict[bytes, tuple[int, NoiseCurve]] = {}
    indices = np.full((len(epochs), len(detectors)), -1)
    for row, epoch in zip(indices, epochs, strict=True):
        for detector, curve in sorted(epoch.noise.items()):
            key = sha256(curve.frequency.tobytes() + curve.psd.tobytes()).digest()
            row[detectors.index(detector)], _ = distinct.setdefault(key, (len(distinct), curve))
    return [curve for _, curve in distinct.values()], indices
