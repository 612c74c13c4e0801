"""Steps whose results are committed, so that a later run need not repeat them."""

import math
from dataclasses import dataclass, field
from itertools import product

from vamana_workflow.jobs import Job, Task
from vamana_workflow.store import Record, WritableStore

__all__ = ["Workspace", "chain_name", "remembered", "stream_name"]


def chain_name(index: int) -> str:
    """The record of a chain, which counts its segments in ``budgets``."""
    return f"chain-{index}"


def stream_name(stage: int, index: int) -> str:
    """The record of a stream of the evidence, which counts its segments in ``rounds``."""
    return f"stream-{stage}-{index}"


def _segments(record: Record) -> int:
    """How many a chain or a stream has run. Any other record has none."""
    return len(record.get("budgets", ())) or record.get("rounds", 0)


def _covered(states: Record) -> dict[str, float]:
    """For each record, the segments that a finished fit holds or has superseded."""
    covered: dict[str, float] = {
        chain_name(index): _segments(chain) for index, chain in enumerate(states.get("chains", ()))
    }
    if evidence := states.get("evidence"):
        last = evidence["plan"]["stage"]
        for stage, (index, stream) in product(range(last + 1), enumerate(evidence["streams"])):
            covered[stream_name(stage, index)] = _segments(stream) if stage == last else math.inf
    return covered


@dataclass(frozen=True)
class Workspace:
    """The records of an unfinished fit. With no store, nothing is kept."""

    store: WritableStore | None
    group: str
    _saved_segments: dict[str, int] = field(default_factory=dict)

    def load(self, name: str) -> Record | None:
        return self.store.load_record(f"{self.group}/{name}") if self.store else None

    def save(self, name: str, record: Record) -> None:
        if self.store:
            self.store.save_record(f"{self.group}/{name}", record)
            self._saved_segments[name] = _segments(record)

    def clear(self, states: Record) -> None:
        """Remove it, unless a run with higher targets went beyond these ``states`` of its fit."""
        if self.store is None:
            return
        covered = _covered(states)
        names = (child.rpartition("/")[2] for child in self.store.children(self.group))
        if all(self._segments_in(name) <= covered.get(name, 0) for name in names):
            self.store.remove(self.group)

    def _segments_in(self, name: str) -> int:
        saved = self._saved_segments.get(name)
        return _segments(self.load(name) or {}) if saved is None else saved


def remembered(store: WritableStore | None, name: str, task: Task) -> Job[Record]:
    """The record of this name; if the store lacks it, the task's result, which it then keeps."""
    record = store.load_record(name) if store else None
    if record is None:
        (record,) = yield [task]
        if store:
            store.save_record(name, record)
    return record
