"""Simulated events, detected and measured so that hierarchical inference on them is calibrated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vamana_core.channel_draws import copies
from vamana_core.detection.campaign import Campaign, SnrTable, optimal_snr, sort_conditions
from vamana_core.detection.measurement import SIMULATED_PRIOR, Measurement
from vamana_core.detection.precession import Precession
from vamana_core.detection.redshifts import RedshiftDraws
from vamana_core.errors import InputError
from vamana_core.points import Array, Points
from vamana_core.sampling_prior import PosteriorSamples
from vamana_core.sources import Drawn, Sources, as_sources

__all__ = [
    "SIMULATED_PRIOR",
    "DrawPopulation",
    "SimulatedEvent",
    "detect_binaries",
    "simulate_events",
]

DrawPopulation = Callable[[np.random.Generator, int], Drawn]
"""Returns that many independent binaries of the population at z = 0, and maybe how they evolve."""

_BATCH_SIZE = 2**16
_MAX_BARREN_BATCHES = 300


@dataclass(frozen=True, eq=False)
class SimulatedEvent:
    """A detected binary, as one row, and its posterior samples under `SIMULATED_PRIOR`."""

    truth: Points
    samples: PosteriorSamples
    observed_snr: float


def simulate_events(
    draw_population: DrawPopulation,
    campaign: Campaign,
    table: SnrTable,
    *,
    n_events: int,
    n_samples: int,
    seed: np.random.SeedSequence,
    kappa: float = 0.0,
) -> list[SimulatedEvent]:
    """The detections of `detect_binaries`, each with a mock posterior of ``n_samples``.

    The campaign must have ``observed_snr=True`` and a waveform with aligned spins.
    """
    if campaign.precessing:
        raise InputError(
            f"mock posteriors need tabulated SNRs, which {campaign.waveform} lacks. "
            f'Simulate with waveform = "{campaign.tabulated_waveform}".'
        )
    if not campaign.observed_snr:
        raise InputError(
            "simulated events are detected on their observed SNR, but the campaign detects on "
            "the optimal one. Give it observed_snr = true."
        )
    if n_events < 1 or n_samples < 1:
        raise InputError(f"{n_events} events of {n_samples} samples. Ask for at least one of each.")
    rng = np.random.default_rng(seed)
    truths, observed_snrs = detect_binaries(
        draw_population, campaign, table, n_events=n_events, seed=rng, kappa=kappa
    )
    events = []
    for row, observed_snr in enumerate(observed_snrs.tolist()):
        truth = truths[row : row + 1]
        measurement = Measurement.of(rng, truth, observed_snr)
        samples = measurement.sample_posterior(rng, campaign, table, n_samples)
        events.append(SimulatedEvent(truth, samples, observed_snr))
    return events


def detect_binaries(
    draw_population: DrawPopulation,
    campaign: Campaign,
    table: SnrTable,
    *,
    n_events: int,
    seed: np.random.SeedSequence | np.random.Generator,
    kappa: float = 0.0,
) -> tuple[Points, Array]:
    """Independent detections from a population, with unit weights, and the SNRs that found them.

    Parameters
    ----------
    draw_population
        Returns binaries, whose redshifts and weights are ignored, or a pair of binaries and an
        array of their own κ, or `Sources` with any growth. A mixture picks components by their
        weights at z = 0. Binaries outside the campaign's ranges are never detected, just as they
        are never injected.
    campaign, table
        The observing run and its table. Its injections describe the selection of these events.
    kappa
        The merger rate is ∝ (1 + z)^κ, for binaries that come without a κ of their own.
    """
    if n_events < 1:
        raise InputError(f"{n_events} events. Ask for at least one.")
    rng = np.random.default_rng(seed)
    cells, conditions = campaign.cells, sort_conditions(campaign, table.loudness)
    horizons = campaign.capped(table.horizons)

    def draw_batch() -> tuple[Sources, Array]:
        """Sources within the campaign's ranges, and their horizons over (source, loudness)."""
        sources = as_sources(draw_population(rng, _BATCH_SIZE), kappa)
        inside, cell = cells.locate(sources.binaries)
        reach = horizons[cell] if sources.has_spins else horizons.max((2, 3))[cell[:2]]
        return sources[inside], reach

    def undetected(count: int) -> InputError:
        return InputError(
            f"none of {count:,} binaries was detected. Check that the "
            f"population lies within chirp_mass_range {list(campaign.chirp_mass_range)} and "
            "above min_mass_ratio, or use more sensitive detectors."
        )

    # A binary merges within its horizon in proportion to the volume there. The first batch only
    # sets the unit of volume and the ceiling on growth, so that hardly any merges more than once.
    for _ in range(_MAX_BARREN_BATCHES):
        sources, reach = draw_batch()
        if reach.any():
            break
    else:
        raise undetected(_BATCH_SIZE * _MAX_BARREN_BATCHES)
    ceiling = sources.ceiling(reach.max())
    redshifts = RedshiftDraws(campaign.cosmology, ceiling)
    unit = redshifts.volume(reach.max())
    found: list[Points] = []
    snrs, n_found = [], 0
    while n_found < n_events:
        if not n_found and len(found) == _MAX_BARREN_BATCHES:
            raise undetected(_BATCH_SIZE * len(found))
        sources, reach = draw_batch()
        level = rng.choice(len(conditions.gains), len(reach), p=conditions.probabilities)
        volume = redshifts.volume(reach[np.arange(len(reach)), level])
        rows = np.repeat(
            np.arange(len(volume)), (volume / unit + rng.random(len(volume))).astype(int)
        )
        redshift, _ = redshifts.draw(rng, volume[rows])
        kept = copies(rng, sources[rows].growth(redshift) / ceiling(redshift))
        rows = rows[kept]
        binaries = sources[rows].at(rng, redshift[kept])
        epoch, orientations, noise = conditions.draw(rng, level[rows])
        precession = Precession.isotropic(rng, binaries) if campaign.precessing else None
        snr = optimal_snr(campaign, table, binaries, orientations, epoch, precession) + noise
        detected = snr >= campaign.snr_threshold
        found.append(binaries[detected])
        snrs.append(snr[detected])
        n_found += len(found[-1])
    # A batch may come sorted, by mixture component for one.
    chosen = rng.permutation(n_found)[:n_events]
    return Points.concatenate(found)[chosen], np.concatenate(snrs)[chosen]
