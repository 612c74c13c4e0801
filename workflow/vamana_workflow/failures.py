"""How a run fails when its input is not at fault. Each message names the cause and the remedy."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from vamana_core.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["FitsFailed", "PlacementError", "RunError", "StoreError", "Terminated", "cause_of"]


class PlacementError(InputError):
    """Bad input that is in the choice of where to run, and not in the study."""


class RunError(RuntimeError):
    """A run that could not finish. What it had committed is kept."""


class StoreError(RunError):
    """The store cannot be written, so no job can go on."""


class FitsFailed(RunError):
    """Some fits failed, and all the others have finished. The first error is the ``__cause__``.

    Attributes
    ----------
    errors
        By fit.
    table
        From `run_study`, the comparison of the finished fits, if there are any.
    """

    _MAX_LISTED = 10

    def __init__(self, errors: Mapping[Any, Exception]) -> None:
        self.errors = errors
        self.table: xr.Dataset | None = None
        lines = [f"  {fit}: {cause_of(error)}" for fit, error in errors.items()]
        heading = "1 fit failed:" if len(errors) == 1 else f"{len(errors)} fits failed:"
        more = ["  ..."] * (len(lines) > self._MAX_LISTED)
        super().__init__("\n".join([heading, *lines[: self._MAX_LISTED], *more]))


class Terminated(SystemExit):
    """A signal that would have ended the process before it had released its workers."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(128 + signal_number)


def cause_of(error: BaseException) -> str:
    """An error in a line."""
    message = " ".join(str(error).split())
    if isinstance(error, InputError | RunError):
        return message
    return f"{type(error).__name__}: {message}".removesuffix(": ")
