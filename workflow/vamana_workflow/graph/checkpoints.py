"""Steps whose results are committed, so that a later run need not repeat them."""

from vamana_workflow.jobs import Job, Task
from vamana_workflow.store import Record, WritableStore

__all__ = ["remembered"]


def remembered(store: WritableStore | None, name: str, task: Task) -> Job[Record]:
    """The record of this name; if the store lacks it, the task's result, which it then keeps."""
    record = store.load_record(name) if store else None
    if record is None:
        (record,) = yield [task]
        if store:
            store.save_record(name, record)
    return record
