"""The Zarr store of a study."""

from vamana_workflow.store.records import Record
from vamana_workflow.store.tree import FORMAT_VERSION, Store, WritableStore, open_for_writing

__all__ = ["FORMAT_VERSION", "Record", "Store", "WritableStore", "open_for_writing"]
