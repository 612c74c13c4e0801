"""The job that draws a campaign's injections, block by block."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from vamana_core.dataset import Event
from vamana_core.detection.campaign import BLOCK_SIZE, Campaign, SnrTable, draw_block, tabulate
from vamana_core.errors import InputError
from vamana_core.points import Points
from vamana_workflow.configuration import Study
from vamana_workflow.graph.checkpoints import remembered
from vamana_workflow.identity import content_hash, derive_seed
from vamana_workflow.jobs import Job, Task
from vamana_workflow.progress import Progress
from vamana_workflow.store import WritableStore

__all__ = ["find_injections", "snr_table"]

_GROWTH = 8  # a wave has at most this many blocks for each one drawn before it
_MAX_WAVE = 512
_MAX_BLOCKS = 20_000


def _tabulate(campaign: Campaign) -> dict[str, object]:
    return asdict(tabulate(campaign))


def _draw(campaign: Campaign, table: SnrTable, seed: np.random.SeedSequence) -> dict[str, object]:
    return dict(draw_block(campaign, table, seed).columns())


def snr_table(campaign: Campaign, store: WritableStore | None, progress: Progress) -> Job[SnrTable]:
    """The campaign's table, which the store keeps."""
    progress.update("campaign", "tabulating SNRs")
    name = f"campaigns/{content_hash(campaign)}/table"
    record = yield from remembered(store, name, Task(_tabulate, (campaign,)))
    return SnrTable(**record)


def find_injections(
    study: Study,
    selection: Points | Campaign | None,
    events: Sequence[Event],
    store: WritableStore | None,
    progress: Progress,
) -> Job[Points | None]:
    """The injections that were read, or the campaign's first blocks that hold enough found ones.

    Each block alone is unbiased, so k of them are joined with their weights divided by k.
    """
    if not isinstance(selection, Campaign):
        return selection
    assert study.selection.campaign is not None
    wanted = study.selection.campaign.found
    key = content_hash(selection, study.seed, BLOCK_SIZE)
    table = yield from snr_table(selection, store, progress)
    shared = {key: selection, f"{key}-table": table}

    blocks: list[Points] = []
    found, wave = 0, 1
    while True:
        # Waves follow from the blocks alone, so the store is the same for any number of workers.
        records = yield [
            remembered(
                store,
                f"campaigns/{key}/block-{index:05}",
                Task(_draw, (selection, table, derive_seed(key, "block", index)), shared),
            )
            for index in range(len(blocks), len(blocks) + wave)
        ]
        for record in records:
            blocks.append(Points(**record))
            found += len(blocks[-1])
            if found >= wanted:
                progress.finish("campaign", f"{found:,} injections found")
                return Points.concatenate(blocks).reweighted(1 / len(blocks))
        progress.update("campaign", f"{found:,} of {wanted:,} found", found / wanted)
        needed = wanted * len(blocks) / found if found else math.inf
        if len(blocks) > _GROWTH and needed > _MAX_BLOCKS:
            raise InputError(
                f"selection.campaign found {found:,} injections in {len(blocks)} blocks, too few "
                f"to reach {wanted:,}. Check that the noise curves are in strain units and given "
                "rightly as asd or psd, or lower snr_threshold or found."
            )
        wave = math.ceil(min(needed - len(blocks), _GROWTH * len(blocks), _MAX_WAVE))
