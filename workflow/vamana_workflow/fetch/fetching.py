"""From a catalogue's name to a folder with its data and a study file."""

import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from rich.filesize import decimal

from vamana_core.errors import InputError
from vamana_workflow.fetch.catalogs import BOUNDS, Catalog, named_catalog
from vamana_workflow.fetch.extracting import extract_event, extract_injections
from vamana_workflow.fetch.folder import Folder
from vamana_workflow.fetch.planning import FetchPlan, Item, make_plan
from vamana_workflow.fetch.rates import false_alarm_rates
from vamana_workflow.fetch.study_text import FAR_TABLE, study_text
from vamana_workflow.fetch.transfer import FetchError, Services, download
from vamana_workflow.progress import Progress, open_progress
from vamana_workflow.readers.injections.found import LVK_FAR

__all__ = ["fetch_catalog", "plan_fetch"]

_STUDY = "study.toml"
_MAX_LISTED = 5


def plan_fetch(
    catalog: str,
    output: Path | str | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    mirror: str | None = None,
) -> FetchPlan:
    """What `fetch_catalog` would download. Nothing is written."""
    chosen = named_catalog(catalog)
    with Services(mirror) as services:
        folder = Folder(Path(output or chosen.name), chosen.name)
        return make_plan(chosen, folder, services, labels or {})


@contextmanager
def _writing(path: Path, catalog: Catalog) -> Iterator[Folder]:
    """The folder, for this process alone."""
    downloads = Folder(path, catalog.name).downloads
    try:
        downloads.mkdir(parents=True, exist_ok=True)
        with FileLock(path / ".fetch.lock", timeout=0):
            yield Folder(path, catalog.name)
            with suppress(OSError):  # it stays if it holds an original that could not be read
                downloads.rmdir()
    except Timeout:
        raise InputError(f"{path}: another fetch is writing here. Wait for it to end.") from None
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror or error}). Make room, or use another "
            "folder."
        ) from None


def _keep(item: Item, original: Path, folder: Folder, keep_originals: bool) -> None:
    if item.event is None and item.until is None:
        folder.add(item.path, original, item.remote)
        return
    draft, label = folder.downloads / "extract.new", None
    if item.until is None:
        label = extract_event(original, draft, item.label)
    else:
        extract_injections(original, draft, item.until)
    folder.add(item.path, draft, item.remote, label, chosen=item.label is not None)
    if keep_originals and not (folder.originals / original.name).exists():
        folder.originals.mkdir(exist_ok=True)
        original.replace(folder.originals / original.name)
    else:
        original.unlink()


def _fetch_missing(
    plan: FetchPlan, folder: Folder, services: Services, shown: Progress, keep_originals: bool
) -> None:
    """An event that cannot be read does not stop the others, so one more run can mend them all."""
    total = sum(item.remote.size for item in plan.missing)
    done, unread = 0, []

    def report(size: int) -> None:
        detail = f"{decimal(done + size)} of {decimal(total)}, {Path(item.path).stem}"
        shown.update("download", detail, (done + size) / total)

    for item in plan.missing:
        if item.remote.matches(kept := folder.originals / item.remote.name):
            shutil.copyfile(kept, folder.downloads / kept.name)
        original = download(services, item.remote, folder.downloads, report)
        done += item.remote.size
        try:
            _keep(item, original, folder, keep_originals)
        except InputError as error:
            unread.append(str(error))
    if unread:
        raise InputError(
            f"{len(unread)} of the events could not be read. Their files are kept; run the command "
            "again with --label EVENT=LABEL to choose another analysis.\n" + "\n".join(unread)
        )
    if plan.missing:
        shown.finish("download", f"{len(plan.missing)} files verified")


def _save_rates(catalog: Catalog, folder: Folder, services: Services) -> bool:
    """Whether the folder now has rates that reproduce the published sample."""
    if (folder.path / FAR_TABLE).exists():
        return True
    lists = [part.gwosc_list for part in catalog.posteriors]
    try:
        rates = false_alarm_rates(services.address("gwosc.org"), lists, catalog.events)
        if odd := [event for event in catalog.events if not rates.get(event, LVK_FAR) < LVK_FAR]:
            more = " and others" if len(odd) > _MAX_LISTED else ""
            raise FetchError(
                f"GWOSC gives no rate below one a year for {', '.join(odd[:_MAX_LISTED])}{more}"
            )
    except FetchError as error:
        warnings.warn(
            f"{error}, so there is no {FAR_TABLE}. The study has the published sample and is "
            "ready to run, but its far_threshold must stay at 1.",
            stacklevel=2,
        )
        return False
    folder.write(FAR_TABLE, "event,far\n" + "".join(f"{e},{far!r}\n" for e, far in rates.items()))
    return True


def fetch_catalog(
    catalog: str,
    output: Path | str | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    keep_originals: bool = False,
    mirror: str | None = None,
    progress: bool = True,
) -> Path:
    """Download or complete a catalogue, and return the path of its study file.

    Parameters
    ----------
    catalog
        GWTC-1 to GWTC-5, or paper-o1o2. For pbh-bounds, which has no study, the folder is returned.
    output
        The folder; by default the catalogue's name. A study file already there is left alone.
    labels
        The analysis to read, by event, where it is not the release's default.
    keep_originals
        Leave the published files in ``downloads/`` after making their extracts.
    mirror
        An address that serves each service's paths under its host name.

    Raises
    ------
    InputError
        If the name, the folder or a label is wrong.
    FetchError
        If a service fails. What was downloaded is kept for the next call.
    """
    chosen = named_catalog(catalog)
    path = Path(output or chosen.name)
    with (
        Services(mirror) as services,
        _writing(path, chosen) as folder,
        open_progress(progress) as shown,
    ):
        plan = make_plan(chosen, folder, services, labels or {})
        shown.finish("plan", str(plan))
        if (needed := plan.bytes_on_disk(keep_originals)) > (free := shutil.disk_usage(path).free):
            raise InputError(
                f"{path}: has {decimal(free)} free, but needs {decimal(needed)}. Make room, or "
                "use another folder."
            )
        _fetch_missing(plan, folder, services, shown, keep_originals)
        if chosen is BOUNDS:
            return path
        text = study_text(
            plan, with_rates=chosen.searched and _save_rates(chosen, folder, services)
        )
        if not (path / _STUDY).exists():
            folder.write(_STUDY, text)
        elif (path / _STUDY).read_bytes() != text.encode():
            shown.finish(_STUDY, "differs from a new one, and is left as it is")
    return path / _STUDY
