"""Works out which files a fetch still needs, before any is downloaded."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from rich.filesize import decimal

from vamana_core.errors import InputError, suggestion
from vamana_workflow.fetch.catalogs import BOUNDS, Catalog
from vamana_workflow.fetch.folder import Folder
from vamana_workflow.fetch.pinned import bound_files, paper_files
from vamana_workflow.fetch.transfer import FetchError, Remote, Services
from vamana_workflow.fetch.zenodo import record_files

__all__ = ["FetchPlan", "Item", "make_plan"]


@dataclass(frozen=True)
class Item:
    """A file of the folder and its original.

    It is an event's extract if ``event`` is set, the injections before a time if ``until`` is,
    and otherwise the original itself.
    """

    path: str
    remote: Remote
    event: str | None = None
    label: str | None = None
    until: float | None = None


@dataclass(frozen=True)
class FetchPlan:
    """A catalogue's files, of which the last holds the injections, and those still to make."""

    catalog: Catalog
    items: tuple[Item, ...]
    missing: tuple[Item, ...]
    bytes_to_download: int

    def bytes_on_disk(self, keep_originals: bool) -> int:
        """At most how much more room the fetch takes at any moment."""
        sizes = [item.remote.size for item in self.missing if item.event]
        # An extract holds 5 of some 50 columns, of one of several analyses.
        events = sum(sizes) // 25 + (sum(sizes) if keep_originals else max(sizes, default=0))
        others = [item for item in self.missing if not item.event]
        return events + sum(item.remote.size * (2 if item.until else 1) for item in others)

    def __str__(self) -> str:
        total = sum(item.remote.size for item in self.items)
        kind = "events and their injections"
        if self.catalog is BOUNDS:
            kind = "curves and their licence"
        return (
            f"{self.catalog.name}: {len(self.items) - 1} {kind}, "
            f"{decimal(total)} as published. {len(self.missing)} of {len(self.items)} files to "
            f"fetch, {decimal(self.bytes_to_download)} to download."
        )


def _published_items(catalog: Catalog, services: Services) -> list[Item]:
    listing = cache(lambda record: record_files(services, record))

    def only(records: tuple[int, ...], pattern: str, subject: str) -> Remote:
        files = [file for record in records for file in listing(record)]
        found = {file.checksum: file for file in files if re.fullmatch(pattern, file.name)}
        if len(found) != 1:
            raise FetchError(
                f"Zenodo record {' and '.join(map(str, records))} lists {len(found)} files for "
                f"{subject}, where one was expected. The release has changed; download it by hand."
            )
        return found.popitem()[1]

    if catalog.injections is None:
        files = (bound_files if catalog is BOUNDS else paper_files)(services)
        return [Item(path, remote) for path, remote in files.items()]
    items = []
    for part in catalog.posteriors:
        for event in part.events:
            # The pattern admits no folder into a name that is about to become a path.
            remote = only(part.records, rf"IGWN-[\w-]+-{event}{re.escape(part.ending)}", event)
            items.append(Item(f"events/{event}.hdf5", remote, event))
    wanted = catalog.injections
    remote = only((wanted.record,), re.escape(wanted.name), wanted.name)
    return [*items, Item("injections.hdf", remote, until=wanted.until)]


def make_plan(
    catalog: Catalog, folder: Folder, services: Services, labels: Mapping[str, str]
) -> FetchPlan:
    """Ask for the lists of files, and compare them with the folder."""
    for event in labels:
        if event not in catalog.events:
            hint = suggestion(event, catalog.events) if catalog.events else "It has no labels."
            raise InputError(
                f"a label is given for {event}, but {catalog.name} has none such. {hint}"
            )
    items = tuple(
        replace(item, label=labels.get(item.event or "") or folder.label_of(item.path))
        for item in _published_items(catalog, services)
    )
    missing = tuple(item for item in items if not folder.has(item.path, item.remote, item.label))
    remaining = sum(item.remote.size - folder.downloaded(item.remote) for item in missing)
    return FetchPlan(catalog, items, missing, remaining)
