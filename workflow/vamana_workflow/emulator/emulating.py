"""Training an emulator, from its simulations to its held-out scores."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
from threadpoolctl import threadpool_limits

from vamana_core.cosmology import named_cosmology
from vamana_core.emulator.scores import Scores, score
from vamana_core.emulator.simulations import MIN_SIMULATIONS, Simulations, Split
from vamana_core.emulator.trained import Emulator
from vamana_core.errors import InputError
from vamana_workflow.emulator.primordial import simulate_training_set
from vamana_workflow.emulator.stored import GROUP, NETWORK_VERSION, read_emulator, save_emulator
from vamana_workflow.executors import open_executor
from vamana_workflow.graph.checkpoints import Workspace
from vamana_workflow.identity import content_hash, derive_seed
from vamana_workflow.jobs import run_job
from vamana_workflow.placement import Placement
from vamana_workflow.progress import Progress, open_progress
from vamana_workflow.readers.simulation_table import MAX_MERGERS, read_simulations
from vamana_workflow.store import Record, open_for_writing

if TYPE_CHECKING:
    from vamana_core.emulator.flow_training import FlowTraining
    from vamana_core.emulator.rate_training import RateTraining

__all__ = ["emulate"]

_SIMULATIONS, _MERGERS = 4096, 2048
_MAX_SIMULATIONS = 50_000
_STEPS = (1000, 40_000)  # by default, as many within these as make `_PASSES` over the mergers
_PASSES = 30
_STEPS_PER_ITERATION, _LEAST_ITERATIONS = 200, 40  # of the flow, and of the rate network


def emulate(
    output: str | PathLike[str],
    simulations: str | PathLike[str] | None = None,
    *,
    parameters: Sequence[str] | None = None,
    max_redshift: float | None = None,
    cosmology: str | None = None,
    n_simulations: int | None = None,
    n_mergers: int | None = None,
    chi_eff_width: float = 0.05,
    steps: int | None = None,
    seed: int = 1,
    progress: bool = False,
    **where: Unpack[Placement],
) -> Scores:
    """Train an emulator into the store ``output``, or resume its training.

    Parameters
    ----------
    simulations
        A table with a row for each merger. Without it, primordial black holes are simulated.
    parameters, max_redshift, cosmology
        For a table: its parameters' columns, by default all that have no other meaning; the
        redshift beyond which its mergers are left out; and its cosmology, by default Planck15.
    n_simulations, n_mergers
        Without a table: how many simulations, of how many mergers each.
    chi_eff_width
        The standard deviation h of the noise that smooths χ_eff.
    steps
        Of the flow's training, which the rate network's follows in proportion.
    where
        Where the simulations run. The training runs in this process, on a GPU if JAX sees one.

    Returns
    -------
    Scores
        On the tenth of the simulations that was held out.
    """
    if missing := [name for name in ("jax", "optax") if find_spec(name) is None]:
        raise InputError(
            f"Training an emulator needs {' and '.join(missing)}. Install the extra `emulator`: "
            "in vamana-dask's folder, pip install '.[emulator]'."
        )
    _require("chi_eff_width", chi_eff_width, 0, 0.5)
    _require("steps", steps, 1, 10**7)
    _require("seed", seed, 0, 2**63 - 1)
    table = None
    if simulations is None:
        _refuse("without", parameters=parameters, max_redshift=max_redshift, cosmology=cosmology)
        _require("n_simulations", n_simulations, MIN_SIMULATIONS, _MAX_SIMULATIONS)
        count = n_simulations or _SIMULATIONS
        size = _MERGERS if n_mergers is None else n_mergers
        _require("n_mergers", size, 10, MAX_MERGERS // count)
        total, source = count * size, content_hash(count, size, chi_eff_width)
    else:
        _refuse("with", n_simulations=n_simulations, n_mergers=n_mergers)
        _require("max_redshift", max_redshift, 0.01, 1000)
        universe = named_cosmology(cosmology or "Planck15")
        table = read_simulations(
            Path(simulations).expanduser(), parameters, max_redshift, universe, chi_eff_width
        )
        total, source = len(table.weight), content_hash(table)

    from vamana_core.emulator.flow_training import BATCH

    steps = steps or int(np.clip(_PASSES * total / np.prod(BATCH), *_STEPS))
    identity = content_hash(source, steps, seed, NETWORK_VERSION)
    path = Path(output).expanduser()
    with open_for_writing(path) as store, open_progress(progress) as display:
        display.finish("emulator", f"learning from {total:,} mergers in {steps:,} steps")
        workspace = Workspace(store, f"work/{GROUP}-{identity}")
        with open_executor(**where) as executor:
            if finished := store.attributes(GROUP):
                if finished["identity"] != identity:
                    raise InputError(
                        f"{path} holds an emulator of other simulations or settings, which fits "
                        "may depend on. Give another --output, or remove this one."
                    )
                store.remove(workspace.group)
                return read_emulator(path)[1]
            if table is None:
                job = simulate_training_set(count, size, chi_eff_width, seed, store, display)
                table = run_job(job, executor)
        store.provisional = False
        with threadpool_limits(1):  # the thread count changes the last bits
            emulator, scores = _train(table, steps, identity, workspace, display)
        save_emulator(store, emulator, scores, identity)
        store.remove(workspace.group)
    return scores


def _require(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise InputError(f"{name} is {value:,}. Give a number from {low:,} to {high:,}.")


def _refuse(having: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(
            f"{given[0]} has no meaning {having} a table of simulations. Leave it out."
        )


def _train(
    simulations: Simulations, steps: int, identity: str, workspace: Workspace, progress: Progress
) -> tuple[Emulator, Scores]:
    from vamana_core.emulator.flow_training import FlowTraining
    from vamana_core.emulator.rate_training import RateTraining

    def rng(*role: object) -> np.random.Generator:
        return np.random.default_rng(derive_seed(identity, *role))

    def resumed(name: str, training: "FlowTraining | RateTraining", words: _Words) -> Record:
        state = workspace.load(name) or training.start() | {"rounds": 0}
        progress.update(name, f"{state['rounds']} of {training.rounds} rounds")
        for done in range(state["rounds"] + 1, training.rounds + 1):
            state = training.advance(state, rng(name, done)) | {"rounds": done}
            workspace.save(name, state)
            detail = f"{done} of {training.rounds} rounds, {words(state['loss'])}"
            progress.update(name, detail, done / training.rounds)
        progress.finish(name, words(state["loss"]))
        return dict(state["best"])

    split, rate_test = Split.of(simulations.parameters, rng("split")), None
    flow = FlowTraining(simulations, split, steps, rng("flow"))
    weights = resumed("flow", flow, lambda loss: f"validation loss {loss:.4f}, on {flow.device}")
    if (rates := simulations.rates) is not None:
        rate_split = Split.of(rates.parameters, rng("split"))
        iterations, rate_test = (
            max(steps // _STEPS_PER_ITERATION, _LEAST_ITERATIONS),
            rate_split.test,
        )
        rate = RateTraining(simulations.space, rates, rate_split, iterations, rng("rate"))
        weights |= resumed("rate", rate, lambda loss: f"mean validation error {loss:.3%}")
    emulator = Emulator(simulations.space, weights)
    return emulator, score(emulator, simulations, split.test, rate_test, rng("scores"))


_Words = Callable[[float], str]
