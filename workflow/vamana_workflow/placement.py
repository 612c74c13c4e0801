"""Where a command's tasks run: the keywords that every function which computes passes on."""

from os import PathLike
from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["Placement"]


class Placement(TypedDict, total=False):
    """Take these as ``**where: Unpack[Placement]``, and call ``open_executor(**where)``.

    At most one of the first five may be given. The results are the same under each.

    Attributes
    ----------
    workers
        A number of local worker processes; by default the CPUs allotted to this one.
    serial
        Plain calls in this process, for a debugger.
    client
        A Dask client, which is left open.
    scheduler
        The address of a running Dask scheduler.
    cluster
        A profile file, for workers that are jobs of a batch system.
    dashboard
        A port on loopback for the dashboard of a cluster that is started here.
    max_wait
        The minutes to go without any worker before giving up.
    """

    workers: int | None
    serial: bool
    client: "Client | None"
    scheduler: str | None
    cluster: str | PathLike[str] | None
    dashboard: int | None
    max_wait: float | None
