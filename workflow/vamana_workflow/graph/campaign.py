"""The job that draws a campaign's injections, block by block."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from vamana_core.dataset import Dataset, Event, make_dataset
from vamana_core.detection.accuracy import reference_injection_variance
from vamana_core.detection.campaign import BLOCK_SIZE, Campaign, SnrTable, draw_block, tabulate
from vamana_core.errors import InputError
from vamana_core.points import Points
from vamana_workflow.configuration import Study
from vamana_workflow.configuration.campaign import MAX_FOUND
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


def _variance(dataset: Dataset) -> dict[str, object]:
    return {"variance": reference_injection_variance(dataset)}


def snr_table(campaign: Campaign, store: WritableStore | None, progress: Progress) -> Job[SnrTable]:
    """The campaign's table, which the store keeps."""
    progress.update("campaign", "tabulating SNRs")
    name = f"campaigns/{content_hash(campaign)}/table"
    record = yield from remembered(store, name, Task(_tabulate, (campaign,)))
    return SnrTable(**record)


class _Blocks:
    """A campaign's first blocks. Each alone is unbiased, so k are joined with weights over k."""

    def __init__(
        self,
        campaign: Campaign,
        table: SnrTable,
        seed: int,
        store: WritableStore | None,
        progress: Progress,
    ) -> None:
        self._campaign, self._table = campaign, table
        self._store, self._progress = store, progress
        self.key = content_hash(campaign, seed, BLOCK_SIZE)
        self._blocks: list[Points] = []
        self._found = 0

    def reach(self, wanted: int) -> Job[Points]:
        """The fewest blocks that hold this many found injections, joined."""
        # Waves follow from the blocks alone, so the store is the same for any number of workers.
        while self._found < wanted:
            drawn = len(self._blocks)
            needed = wanted * drawn / self._found if self._found else math.inf
            if drawn > _GROWTH and needed > _MAX_BLOCKS:
                raise InputError(
                    f"selection.campaign found {self._found:,} injections in {drawn} blocks, too "
                    f"few to reach {wanted:,}. Check that the noise curves are in strain units and "
                    "given rightly as asd or psd, or lower snr_threshold or found."
                )
            wave = math.ceil(min(needed - drawn, max(1, _GROWTH * drawn), _MAX_WAVE))
            self._blocks += yield [self._block(drawn + index, wanted) for index in range(wave)]
        count = int(np.searchsorted(np.cumsum([len(block) for block in self._blocks]), wanted)) + 1
        return Points.concatenate(self._blocks[:count]).reweighted(1 / count)

    def _block(self, index: int, wanted: int) -> Job[Points]:
        shared = {self.key: self._campaign, f"{self.key}-table": self._table}
        seed = derive_seed(self.key, "block", index)
        task = Task(_draw, (self._campaign, self._table, seed), shared)
        record = yield from remembered(self._store, f"campaigns/{self.key}/block-{index:05}", task)
        block = Points(**record)
        self._found += len(block)
        if self._found < wanted:
            detail = f"{self._found:,} of {wanted:,} found"
            self._progress.update("campaign", detail, self._found / wanted)
        return block


def find_injections(
    study: Study,
    selection: Points | Campaign | None,
    events: Sequence[Event],
    store: WritableStore | None,
    progress: Progress,
) -> Job[Points | None]:
    """The injections that were read, or the campaign's first blocks that meet its targets."""
    if not isinstance(selection, Campaign):
        return selection
    settings = study.selection.campaign
    assert settings is not None
    table = yield from snr_table(selection, store, progress)
    blocks = _Blocks(selection, table, study.seed, store, progress)
    found = yield from blocks.reach(settings.least_found)
    outcome = ""
    while target := settings.target_variance:
        dataset = make_dataset(events, found)
        key = content_hash(blocks.key, len(found), events)
        task = Task(_variance, (dataset,), {key: dataset})
        record = yield from remembered(store, f"campaigns/{blocks.key}/variance-{key}", task)
        variance = record["variance"]
        if variance <= target:
            outcome = f", which add {variance:.3g} to Var(ln L) of the reference population"
            break
        wanted = math.ceil(len(found) * variance / target)
        if wanted > MAX_FOUND:
            raise InputError(
                f"selection.campaign.target_variance = {target:g} would take about {wanted:,} "
                f"found injections, and the limit is {MAX_FOUND:,}. Raise it above "
                f"{variance * len(found) / MAX_FOUND:.2g}."
            )
        # A few blocks give only a rough variance, so it is measured again on the way.
        found = yield from blocks.reach(min(wanted, _GROWTH * len(found)))
    progress.finish("campaign", f"{len(found):,} injections found{outcome}")
    return found
