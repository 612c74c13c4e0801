"""Simulating a catalogue into a folder: its events, the truth, and a study of them."""

import math
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
import tomli_w

from vamana_core.detection.campaign import Campaign
from vamana_core.detection.simulation import SIMULATED_PRIOR, SimulatedEvent
from vamana_core.errors import InputError
from vamana_core.points import Points
from vamana_core.populations import draw_at
from vamana_workflow.configuration import Study
from vamana_workflow.configuration.campaign import MAX_FOUND
from vamana_workflow.configuration.loading import load_table, validate_table
from vamana_workflow.configuration.population import Truth, toy_name
from vamana_workflow.configuration.simulation import Simulation
from vamana_workflow.executors import open_executor
from vamana_workflow.graph.campaign import snr_table
from vamana_workflow.graph.simulation import ObservingRun
from vamana_workflow.identity import derive_seed
from vamana_workflow.inputs import read_selection
from vamana_workflow.jobs import Executor, Job, blaming, run_job
from vamana_workflow.placement import Placement
from vamana_workflow.progress import Progress, open_progress
from vamana_workflow.readers.files import naming
from vamana_workflow.readers.posteriors.flat import write_flat_posterior
from vamana_workflow.study_text import study_text

__all__ = ["simulate", "write_simulation"]

_VARIANCE = 0.2  # of ln L at the truth, from the injections and from the samples; the limit is 1
_LEAST_FOUND = 50_000


def simulate(
    population: str | PathLike[str],
    output: str | PathLike[str],
    *,
    n_events: int | None = None,
    n_samples: int | None = None,
    mode: str | None = None,
    seed: int | None = None,
    progress: bool = False,
    **where: Unpack[Placement],
) -> Path:
    """Simulate a catalogue, and return the path of a study file that is ready to run.

    Parameters
    ----------
    population
        A simulation file, or ``toy_ia`` or ``toy_ib``, which are 1,000 exact observations.
    output
        A new or empty folder. A simulation that fails leaves it so.
    n_events, n_samples, mode, seed
        In place of the file's.
    where
        Where to run, as for `run_study`. The files are the same anywhere.
    """
    options = {"n_events": n_events, "n_samples": n_samples, "mode": mode, "seed": seed}
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    if toy := toy_name(population):
        table = {"population": {"kind": toy}, "mode": "exact", "n_events": 1000}
        simulation, n_components = validate_table(table | given, Path(toy), Simulation), [9]
    else:
        if n_events is not None:
            given["rate"] = None
        simulation, n_components = load_table(Path(population), Simulation, given), [2, 3, 4, 5]
    folder = Path(output).expanduser()
    return write_simulation(open_executor(**where), simulation, folder, n_components, progress)


def write_simulation(
    workers: AbstractContextManager[Executor],
    simulation: Simulation,
    output: Path,
    n_components: Sequence[int],
    progress: bool,
) -> Path:
    """`simulate`, from settings. A study of a mixture fits these numbers of components."""
    with blaming(simulation.path):
        truth = simulation.truth()
    data = _study_data(simulation)
    # The observing run is read as the study will read it, so that the two cannot differ.
    study = Study.model_validate(data | {"path": simulation.path, "models": {"mixture": {}}})
    campaign, _ = read_selection(study)
    assert not isinstance(campaign, Points)
    with naming(output):
        if output.exists() and (output.is_file() or any(output.iterdir())):
            raise InputError("is in use. Give a new or empty folder.")
        output.parent.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix=".simulating-", dir=output.parent)
    with staging, workers as executor, open_progress(progress) as display:
        folder = Path(staging.name)
        with blaming(simulation.path):
            job = _write_catalogue(simulation, truth, campaign, folder, display)
            record, found = run_job(job, executor)
        if found:
            data["selection"]["campaign"]["found"] = found
        texts = truth.files | {
            "truth.toml": tomli_w.dumps(record),
            "study.toml": study_text(data, truth.model, n_components),
        }
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        output.mkdir(exist_ok=True)  # which may be the shell's own folder, so it is not replaced
        for entry in sorted(folder.iterdir(), key=lambda entry: entry.name == "study.toml"):
            entry.rename(output / entry.name)
    return output / "study.toml"


def _study_data(simulation: Simulation) -> dict[str, Any]:
    is_exact, campaign = simulation.mode == "exact", simulation.campaign
    measured = {"events": "events", "min_secondary_mass": 0}  # all are black holes
    return {
        "seed": simulation.seed,
        "cosmology": simulation.cosmology,
        "catalog": {"observations": "observations.csv"} if is_exact else measured,
        "selection": {"injections": "none"}
        if campaign is None
        else {"campaign": campaign.model_dump(mode="json", exclude_unset=True)},
    }


def _write_catalogue(
    simulation: Simulation,
    truth: Truth,
    campaign: Campaign | None,
    folder: Path,
    progress: Progress,
) -> Job[tuple[dict[str, Any], int | None]]:
    """Write the events and their true parameters.

    Returns the rest of the truth, and the injections that the study should find if it may choose.
    """
    population, n_events = truth.population, simulation.n_events or 0
    rate = simulation.rate or truth.rate
    rng = np.random.default_rng(derive_seed("simulation", simulation.seed))
    record: dict[str, Any] = {"seed": simulation.seed, "mode": simulation.mode}
    found = None
    if campaign is None:
        events = _table(draw_at(population, rng, n_events)).drop(columns="redshift")
    else:
        table = yield from snr_table(campaign, None, progress)
        run = ObservingRun(population, campaign, table, simulation.seed)
        volume, error, n_found = yield from run.sensitive_volume()
        if not volume:
            raise InputError(
                "none of the population is detected. Keep it within the campaign's "
                "chirp_mass_range and above its min_mass_ratio."
            )
        progress.finish("campaign", f"VT is {volume:.4g} ± {error:.2g} Gpc^3 yr")
        if rate:
            n_events = _count_events(simulation, rate, volume, rng)
        found = _injections_needed(simulation, n_found * (n_events * error / volume) ** 2)
        if simulation.mode == "exact":
            events = _table((yield from run.detect(n_events)))
        else:
            events = yield from _write_events(run, n_events, simulation.n_samples, folder, progress)
        record["rate"] = rate or n_events / volume
        record |= {"sensitive_volume": volume, "sensitive_volume_error": error}
    events.to_csv(folder / "truth.csv")
    if simulation.mode == "exact":
        events.to_csv(folder / "observations.csv")
    return record | {"n_events": n_events, "population": truth.description}, found


def _count_events(
    simulation: Simulation, rate: float, volume: float, rng: np.random.Generator
) -> int:
    """A Poisson number at this rate, unless the number is given."""
    expected = rate * volume
    gives = f"a rate of {rate:.4g} gives {expected:.3g} detections on average"
    if simulation.n_events:
        if abs(simulation.n_events - expected) > 3 * math.sqrt(expected):
            warnings.warn(
                f"the model's {gives.removeprefix('a ')}, not {simulation.n_events}. The fit uses "
                "their number, so it will miss the true parameters. Leave n_events out.",
                stacklevel=2,
            )
        return simulation.n_events
    n_events = int(rng.poisson(min(expected, 2 * simulation.max_events)))
    if not 2 <= n_events <= simulation.max_events:
        raise InputError(
            f"{gives}, but 2 to {simulation.max_events:,} are needed. Change the rate or the "
            "observing run, or give n_events."
        )
    return n_events


def _injections_needed(simulation: Simulation, variance_of_one: float) -> int | None:
    """Enough that the variance limit leaves the true population alone. They add variance ∝ 1/n."""
    campaign = simulation.campaign
    if campaign is None or campaign.found or campaign.target_variance:
        return None
    found = _LEAST_FOUND * math.ceil(variance_of_one / _VARIANCE / _LEAST_FOUND)
    if found > MAX_FOUND:
        warnings.warn(
            f"so many events need {found:,} found injections, and a campaign holds {MAX_FOUND:,}. "
            f"Theirs will add {variance_of_one / MAX_FOUND:.2g} to Var(ln L) at the truth, so "
            "raise max_variance in the study well above that.",
            stacklevel=2,
        )
    return min(found, MAX_FOUND)


def _names(n_events: int) -> list[str]:
    return [f"SIM{number:0{len(str(n_events))}}" for number in range(1, n_events + 1)]


def _table(binaries: Points) -> pd.DataFrame:
    names = pd.Index(_names(len(binaries)), name="event")
    return pd.DataFrame(binaries.columns(), index=names).drop(columns="weight")


def _write_events(
    run: ObservingRun, n_events: int, n_samples: int, folder: Path, progress: Progress
) -> Job[pd.DataFrame]:
    """Write each event's samples as they arrive, and return the true parameters."""
    names, truths, snrs = _names(n_events), {}, np.empty(n_events)
    (folder / "events").mkdir()

    def receive(index: int, event: SimulatedEvent) -> None:
        path = folder / "events" / f"{names[index]}.hdf5"
        write_flat_posterior(path, event.samples, prior=SIMULATED_PRIOR)
        truths[index], snrs[index] = event.truth, event.observed_snr
        progress.update("events", f"{len(truths)} of {n_events}", len(truths) / n_events)

    variance = yield from run.measure(n_events, n_samples, receive)
    if variance > 2 * _VARIANCE:
        warnings.warn(
            f"these samples add {variance:.2g} to Var(ln L) at the truth, so the fit will be "
            f"variance-limited. Ask for {n_samples * variance / _VARIANCE:,.0f} samples an event, "
            "or raise max_variance in the study.",
            stacklevel=2,
        )
    progress.finish("events", f"{n_events} detected and measured")
    binaries = Points.concatenate([truths[index] for index in range(n_events)])
    return _table(binaries).assign(observed_snr=snrs)
