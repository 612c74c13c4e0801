"""The job that simulates a training set of primordial black holes, block by block."""

import numpy as np

from vamana_core.emulator.primordial import design, exact_rates, primordial_space, simulate_block
from vamana_core.emulator.simulations import Rates, Simulations
from vamana_workflow.graph.checkpoints import remembered
from vamana_workflow.identity import content_hash, derive_seed
from vamana_workflow.jobs import Job, Task
from vamana_workflow.progress import Progress
from vamana_workflow.store import Record, WritableStore

__all__ = ["simulate_training_set"]

_BLOCK = 64  # simulations in a task
_RATES_EACH, _MAX_RATES = 4, 2**14  # for each simulation, and in all


def simulate_training_set(
    count: int, size: int, width: float, seed: int, store: WritableStore, progress: Progress
) -> Job[Simulations]:
    """So many simulations of ``size`` mergers each, whose χ_eff is to be smoothed by ``width``."""
    space, rng = primordial_space(width), np.random.default_rng(derive_seed("design", seed))
    parameters = design(space, count, 1.25, rng)
    rate_parameters = design(space, min(_RATES_EACH * count, _MAX_RATES), 2.0, rng)
    key, done = content_hash(parameters, size, seed, _BLOCK), 0

    def block(start: int) -> Job[Record]:
        nonlocal done
        arguments = parameters[start : start + _BLOCK], size, derive_seed(key, start)
        name = f"simulations/{key}/block-{start // _BLOCK:05}"
        record = yield from remembered(store, name, Task(simulate_block, arguments))
        done += len(arguments[0])
        progress.update("simulations", f"{done:,} of {count:,}", done / count)
        return record

    name = f"simulations/{key}/rates-{content_hash(rate_parameters)}"
    rates, *blocks = yield [
        remembered(store, name, Task(exact_rates, (rate_parameters,))),
        *map(block, range(0, count, _BLOCK)),
    ]
    progress.finish("simulations", f"{count:,} done, with {size:,} mergers each")
    return Simulations(
        space,
        parameters,
        starts=size * np.arange(count + 1),
        mergers=np.hstack([record["mergers"] for record in blocks]),
        weight=np.ones(count * size, np.float32),
        rates=Rates(rate_parameters, rates["rate"]),
    )
