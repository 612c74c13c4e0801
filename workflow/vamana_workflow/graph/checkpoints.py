"""Steps whose results are committed, so that a later run need not repeat them."""

from dataclasses import dataclass

from vamana_workflow.jobs import Job, Task
from vamana_workflow.store import Record, WritableStore

__all__ = ["Workspace", "remembered"]


@dataclass(frozen=True)
class Workspace:
    """The records of an unfinished fit. With no store, nothing is kept."""

    store: WritableStore | None
    group: str

    def load(self, name: str) -> Record | None:
        return self.store.load_record(f"{self.group}/{name}") if self.store else None

    def save(self, name: str, record: Record) -> None:
        if self.store:
            self.store.save_record(f"{self.group}/{name}", record)

    def clear(self, states: Record) -> None:
        """Remove it, unless a run with higher targets went beyond these ``states`` of its fit."""
        if self.store is None:
            return
        names = [name.rpartition("/")[2] for name in self.store.children(self.group)]
        if not any(self._is_ahead(name, states) for name in names):
            self.store.remove(self.group)

    def _is_ahead(self, name: str, states: Record) -> bool:
        kind, *numbers = name.split("-")
        if kind not in ("chain", "stream") or (record := self.load(name)) is None:
            return False
        index = int(numbers[-1])
        if kind == "chain":
            chains = states["chains"]
            return index >= len(chains) or len(record["budgets"]) > len(chains[index]["budgets"])
        if (evidence := states["evidence"]) is None:
            return True
        kept = evidence["plan"]["stage"], evidence["streams"][index]["rounds"]
        return (int(numbers[0]), record["rounds"]) > kept


def remembered(store: WritableStore | None, name: str, task: Task) -> Job[Record]:
    """The record of this name; if the store lacks it, the task's result, which it then keeps."""
    record = store.load_record(name) if store else None
    if record is None:
        (record,) = yield [task]
        if store:
            store.save_record(name, record)
    return record
