"""Simulated events, detected and measured so that hierarchical inference on them is calibrated."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from vamana_core.detection.campaign import Campaign, SnrTable, optimal_snr, sort_conditions
from vamana_core.detection.measurement import SIMULATED_PRIOR, Measurement
from vamana_core.detection.redshifts import RedshiftDraws
from vamana_core.errors import InputError
from vamana_core.points import Array, Points
from vamana_core.sampling_prior import PosteriorSamples

__all__ = ["SIMULATED_PRIOR", "SimulatedEvent", "simulate_events"]

_BATCH_SIZE = 2**16
_MAX_BARREN_BATCHES = 300


@dataclass(frozen=True, eq=False)
class SimulatedEvent:
    """A detected binary, as one row, and its posterior samples under `SIMULATED_PRIOR`."""

    truth: Points
    samples: PosteriorSamples
    observed_snr: float


def simulate_events(
    draw_population: Callable[[np.random.Generator, int], Points],
    campaign: Campaign,
    table: SnrTable,
    *,
    n_events: int,
    n_samples: int,
    seed: np.random.SeedSequence,
    kappa: float = 0.0,
) -> list[SimulatedEvent]:
    """Independent detections from a population, each with a mock posterior.

    Parameters
    ----------
    draw_population
        Returns the given number of independent binaries. Their redshifts and weights are ignored.
        Those outside the campaign's ranges are never detected, just as they are never injected.
    campaign, table
        The observing run, which must have ``observed_snr=True``, and its table. Its injections
        then describe the selection of these events.
    kappa
        The merger rate is ∝ (1 + z)^κ.
    """
    if not campaign.observed_snr:
        raise InputError(
            "simulated events are detected on their observed SNR, but the campaign detects on "
            "the optimal one. Give it observed_snr = true."
        )
    if n_events < 1 or n_samples < 1:
        raise InputError(f"{n_events} events of {n_samples} samples. Ask for at least one of each.")
    rng = np.random.default_rng(seed)
    truths, observed_snrs = _detect(rng, draw_population, campaign, table, n_events, kappa)
    events = []
    for row, observed_snr in enumerate(observed_snrs.tolist()):
        truth = truths[row : row + 1]
        measurement = Measurement.of(rng, truth, observed_snr)
        samples = measurement.sample_posterior(rng, campaign, table, n_samples)
        events.append(SimulatedEvent(truth, samples, observed_snr))
    return events


def _detect(
    rng: np.random.Generator,
    draw_population: Callable[[np.random.Generator, int], Points],
    campaign: Campaign,
    table: SnrTable,
    n_events: int,
    kappa: float,
) -> tuple[Points, Array]:
    """Detected binaries, and their observed SNRs."""
    cells, conditions = campaign.cells, sort_conditions(campaign, table.loudness)
    redshifts = RedshiftDraws(campaign.cosmology, kappa)
    volumes = redshifts.volume(campaign.capped(table.horizons))
    found: list[Points] = []
    snrs, n_found = [], 0
    while n_found < n_events:
        if not n_found and len(found) == _MAX_BARREN_BATCHES:
            raise InputError(
                f"none of {_BATCH_SIZE * len(found):,} binaries was detected. Check that the "
                f"population lies within chirp_mass_range {list(campaign.chirp_mass_range)} and "
                "above min_mass_ratio, or use more sensitive detectors."
            )
        binaries = draw_population(rng, _BATCH_SIZE)
        inside, cell = cells.locate(binaries)
        level = rng.choice(len(conditions.gains), len(cell[0]), p=conditions.probabilities)
        volume = volumes[*cell, level]
        # Each binary lies anywhere in the largest volume; only those within their own need an SNR.
        near = rng.uniform(0, volumes.max(), len(volume)) < volume
        redshift, _ = redshifts.draw(rng, volume[near])
        binaries = binaries[np.flatnonzero(inside)[near]]
        binaries = replace(binaries, redshift=redshift, weight=np.ones(len(redshift)))
        epoch, orientations, noise = conditions.draw(rng, level[near])
        snr = optimal_snr(campaign, table, binaries, orientations, epoch) + noise
        detected = snr >= campaign.snr_threshold
        found.append(binaries[detected])
        snrs.append(snr[detected])
        n_found += len(found[-1])
    # A batch may come sorted, by mixture component for one.
    chosen = rng.permutation(n_found)[:n_events]
    return Points.concatenate(found)[chosen], np.concatenate(snrs)[chosen]
