"""Whether a campaign's errors mean what they say, and what focusing and mock events cost.

    python benchmarks/campaigns.py [--waveform IMRPhenomXPHM] [--campaigns 200]

It exits with 1 if the scatter of ln L between campaigns misses the variance that fits report, or if
focused and plain draws disagree on VT. With IMRPhenomXPHM it takes about 15 minutes.
"""

import argparse
import os
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

for _library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
    os.environ[f"{_library}_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))  # the tests hold the populations

import numpy as np  # noqa: E402
from scipy.stats import chi2  # noqa: E402

from tests.core import plain  # noqa: E402
from tests.core.detection import population  # noqa: E402
from vamana_core.cosmology import named_cosmology  # noqa: E402
from vamana_core.dataset import Event, make_dataset  # noqa: E402
from vamana_core.detection.campaign import Campaign, Epoch, SnrTable, tabulate  # noqa: E402
from vamana_core.detection.noise import lal_noise_curve  # noqa: E402
from vamana_core.detection.simulation import SIMULATED_PRIOR, simulate_events  # noqa: E402
from vamana_core.sampling.target import Target, Walker  # noqa: E402
from vamana_core.sampling_prior import weigh_samples  # noqa: E402

# Rows of weight, chirp mass mean and std, spin mean and std, slope in q, least q, and kappa.
POPULATIONS: dict[str, Any] = {
    "two peaks": plain.A,
    "four evolving peaks": plain.B,
    "broad": plain.C,
    "narrow": [(0.6, 9, 0.3, 0.1, 0.05, -6, 0.2, 2), (0.4, 28, 6, 0, 0.05, -6, 0.3, 2)],
}
FALSE_ALARM = 0.01  # for all populations together
N_EVENTS = 50
N_BLOCKS = {"focused": 10, "plain": 60}


def observing_run(waveform: str) -> Campaign:
    early = lal_noise_curve("aLIGOEarlyHighSensitivityP1200087")
    late, virgo = lal_noise_curve("aLIGOO3LowT1800545"), lal_noise_curve("AdVO3LowT1800545")
    epochs = (
        Epoch(170.0, {"H1": early, "L1": early}),
        Epoch(280.0, {"H1": late, "L1": late, "V1": virgo}),
    )
    return Campaign(epochs, named_cosmology("Planck15"), waveform=waveform)


def mock_catalogue(campaign: Campaign) -> list[Event]:
    """Time 1,000 detections, and keep a few for the likelihood."""
    campaign = replace(campaign, waveform=campaign.tabulated_waveform, observed_snr=True)
    table, seed = tabulate(campaign), np.random.SeedSequence(0)
    simulate_events(population.draw, campaign, table, n_events=1, n_samples=1, seed=seed)
    start = time.process_time()
    events = simulate_events(
        population.draw, campaign, table, n_events=1000, n_samples=5000, seed=seed, kappa=2.7
    )
    print(f"1,000 detections of 5,000 samples: {time.process_time() - start:.1f} CPU s (target 60)")
    return [
        Event(str(number), weigh_samples(event.samples, SIMULATED_PRIOR, campaign.cosmology))
        for number, event in enumerate(events[:N_EVENTS])
    ]


def scatter_matches(campaign: Campaign, table: SnrTable, events: list[Event], count: int) -> bool:
    """Each campaign is one block, and cuts the same events to its own coverage."""
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in POPULATIONS}
    for seed in range(count):
        dataset = make_dataset(events, population.injections(campaign, table, 1, seed=1000 + seed))
        for name, position in POPULATIONS.items():
            found = Walker(Target(dataset, plain.mixture(len(position)))).evaluate(
                np.array(position)
            )
            results[name].append(
                (float(found["log_likelihood_total"]), float(found["injection_variance"]))
            )
    tail = FALSE_ALARM / (2 * len(POPULATIONS))
    low, high = chi2.ppf([tail, 1 - tail], count - 1) / (count - 1)
    print(f"\nVar(ln L) over {count} campaigns; the ratio must lie within {low:.2f} to {high:.2f}")
    print(f"{'population':<22}{'scatter':>10}{'reported':>10}{'ratio':>14}")
    ratios = []
    for name, rows in results.items():
        log_likelihood, reported = np.transpose(rows)
        scatter = log_likelihood.var(ddof=1)
        ratios.append(scatter / reported.mean())
        error = ratios[-1] * np.sqrt(2 / (count - 1))
        print(f"{name:<22}{scatter:>10.3f}{reported.mean():>10.3f}{ratios[-1]:>7.2f} ± {error:.2f}")
    return all(low < ratio < high for ratio in ratios)


def focusing_agrees(campaign: Campaign, table: SnrTable) -> bool:
    found, seconds = {}, {}
    print()
    for seed, (kind, n_blocks) in enumerate(N_BLOCKS.items()):
        start = time.process_time()
        settings = replace(campaign, focused=kind == "focused")
        found[kind] = population.injections(settings, table, n_blocks, seed=seed)
        seconds[kind] = time.process_time() - start
        print(f"{kind} draws: {len(found[kind]) / seconds[kind]:,.0f} found per CPU second")
    print(f"{'VT in Gpc³ yr':<22}{'focused':>18}{'plain':>18}{'apart':>8}{'gain':>8}")
    distances = []
    for name, position in POPULATIONS.items():
        values, errors = np.transpose(
            [
                (terms.sum(), np.sqrt(terms @ terms))
                for points in found.values()
                for terms in [points.weight * np.exp(plain.log_density(position, points))]
            ]
        )
        focused, unfocused = (values / errors) ** 2 / list(seconds.values())
        distances.append(abs(values[0] - values[1]) / np.hypot(*errors))
        shown = "".join(f"{v:>10.3f} ± {e:.3f}" for v, e in zip(values, errors, strict=True))
        print(f"{name:<22}{shown}{distances[-1]:>6.1f} σ{focused / unfocused:>8.1f}")
    print("gain: effective injections per CPU second, focused over plain (target 5)")
    if campaign.precessing:
        print("Plain draws are screened too, which leaves less for focusing to gain.")
    return bool(chi2.sf(max(distances) ** 2, 1) > FALSE_ALARM / len(POPULATIONS))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--waveform", default="IMRPhenomXAS")
    parser.add_argument("--campaigns", type=int, default=200)
    options = parser.parse_args()
    campaign = observing_run(options.waveform)
    events, table = mock_catalogue(campaign), tabulate(campaign)
    passed = [
        scatter_matches(campaign, table, events, options.campaigns),
        focusing_agrees(campaign, table),
    ]
    print("\npassed" if all(passed) else "\nFAILED")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
