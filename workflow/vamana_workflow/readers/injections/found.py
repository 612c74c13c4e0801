"""What it takes for an injection to count as found, and the record of one run's found ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vamana_core.errors import InputError
from vamana_core.points import Array, Points

__all__ = ["LVK_FAR", "LVK_SNR", "O1_START", "Run", "Thresholds", "span_of"]

# The cuts of the LVK's binary-black-hole population analyses.
LVK_FAR = 1.0
LVK_SNR = 10.0
O1_START = 1126051217.0  # GPS


@dataclass(frozen=True)
class Thresholds:
    """Found means a false-alarm rate below ``far`` per year or, unsearched, an SNR above ``snr``.

    None stands for the cut that a file already has, or else the LVK's.
    """

    far: float | None = None
    snr: float | None = None

    def require(self, fixed: "Thresholds") -> None:
        """Refuse to differ from the cut of a file that cannot be cut again."""
        for kind, wanted, made in (("far", self.far, fixed.far), ("snr", self.snr, fixed.snr)):
            if None not in (wanted, made) and wanted != made:
                raise InputError(
                    f"holds the injections found at {kind}_threshold = {made:g} and records no "
                    f"{kind.upper()}, so it cannot be cut at {wanted:g}. "
                    f"Set {kind}_threshold = {made:g}, or give a file that records it."
                )

    def require_used(self, cuts: Sequence["Thresholds"]) -> None:
        """Refuse a threshold that played no part in any of a study's cuts."""
        if self.far is not None and all(cut.far is None for cut in cuts):
            raise InputError(
                f"records no false-alarm rates, so it cannot be cut at far_threshold = "
                f"{self.far:g}. Remove the key, or give injections that were searched for."
            )
        if self.snr is not None and all(cut.snr is None for cut in cuts):
            raise InputError(
                f"has no semi-analytic injections with a recorded SNR, so it cannot be cut at "
                f"snr_threshold = {self.snr:g}. Remove the key."
            )


@dataclass(frozen=True, eq=False)
class Run:
    """One file's found injections.

    Attributes
    ----------
    points
        Weighted so that VT = Σ weight·p(θ).
    cut
        The thresholds that chose them. None where one played no part, or is not recorded.
    span
        The first and last GPS time, where known.
    """

    points: Points
    cut: Thresholds = field(default_factory=Thresholds)
    span: tuple[float, float] | None = None


def span_of(gps_time: Array | None) -> tuple[float, float] | None:
    """The first and last of the times. Those before O1 are placeholders."""
    if gps_time is None or not len(dated := gps_time[gps_time >= O1_START]):
        return None
    return float(dated.min()), float(dated.max())
