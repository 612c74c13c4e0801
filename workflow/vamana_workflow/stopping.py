"""When a fit has converged and when it stops, from its row and the study's ``[sampler]`` table."""

from collections.abc import Mapping
from typing import Any

__all__ = ["chains_stop", "describe_row", "evidence_stops", "is_converged", "is_finished"]

Values = Mapping[str, Any]


def _chains_converged(row: Values, sampler: Values) -> bool:
    """Whether the ESS and R-hat targets hold."""
    return bool(row["chains_agree"] and row["ess"] >= sampler["target_ess"])


def chains_stop(row: Values, sampler: Values) -> bool:
    """Whether the chains have converged or spent their budget."""
    return _chains_converged(row, sampler) or row["updates"] >= sampler["max_updates"]


def _evidence_converged(row: Values, sampler: Values) -> bool:
    """Whether ln Z has an error that can be trusted, within the target."""
    return bool(
        row.get("evidence_reliable") and row["log_evidence_error"] <= sampler["evidence_error"]
    )


def evidence_stops(row: Values, sampler: Values) -> bool:
    """Whether the evidence has converged or spent its budget."""
    spent = row.get("evidence_updates", 0) >= sampler["max_updates"]
    return spent or _evidence_converged(row, sampler)


def is_converged(row: Values, sampler: Values) -> bool:
    """Whether every target holds."""
    return _chains_converged(row, sampler) and (
        not sampler["evidence"] or _evidence_converged(row, sampler)
    )


def is_finished(row: Values, sampler: Values) -> bool:
    """Whether a stored fit needs no more work under these settings."""
    return (
        row["chains"] >= sampler["chains"]
        and chains_stop(row, sampler)
        and (not sampler["evidence"] or evidence_stops(row, sampler))
    )


def describe_row(row: Values) -> str:
    """How far a fit has come, in a line."""
    parts = []
    if "ess" in row:
        parts.append(f"ESS {row['ess']:.0f}, R-hat {row['r_hat']:.3f}")
    if "log_evidence" in row:
        parts.append(f"ln Z {row['log_evidence']:.2f} ± {row['log_evidence_error']:.2f}")
    return ", ".join(parts) or "starting"
