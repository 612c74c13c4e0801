"""What to ask of a batch system."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

__all__ = ["Profile", "System"]

System = Literal["slurm", "htcondor", "pbs"]


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The keys of a profile file; ``profiles/`` explains them.

    Attributes
    ----------
    cores, memory, disk, walltime
        Of one job, which runs a single-threaded worker on each core.
    max_wait
        In minutes.
    host, interface, port
        Where the scheduler listens. The workers use ``interface`` too.
    """

    system: System
    max_jobs: int
    cores: int
    memory: str
    disk: str
    walltime: str | None
    queue: str | None
    account: str | None
    directives: Sequence[str]
    setup: Sequence[str]
    environment: Mapping[str, str]
    python: str | None
    logs: Path
    max_wait: float
    host: str | None
    interface: str | None
    port: int
