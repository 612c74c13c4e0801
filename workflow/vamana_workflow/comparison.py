"""The model comparison: a row for each stored fit, with Bayes factors where they mean something."""

import math
import warnings
from collections import defaultdict
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from vamana_core.errors import InputError
from vamana_workflow.stopping import is_converged, is_finished
from vamana_workflow.store import Record, Store
from vamana_workflow.store.layout import load_description, load_study_entries

__all__ = ["comparable_sets", "compare", "is_flagged", "read_table"]

_FIRST_COLUMNS = (
    "model",
    "n_components",
    "r_eff",
    "log_evidence",
    "log_evidence_error",
    "log_bayes_factor",
    "log_bayes_factor_error",
    "rate_05",
    "rate_median",
    "rate_95",
    "ess",
    "r_hat",
    "converged",
    "variance_limited",
    "preferred",
    "group",
)
_NO_EVIDENCE = {
    "log_evidence": math.nan,
    "log_evidence_error": math.nan,
    "evidence_reliable": False,
    "evidence_updates": 0,
}
_NO_RATE = dict.fromkeys(("rate_05", "rate_median", "rate_95"), math.nan)


def is_flagged(row: Record) -> bool:
    """Whether a fit's numbers cannot be taken at face value."""
    return row["variance_limited"] or not row["converged"]


def comparable_sets(rows: list[Record]) -> list[list[Record]]:
    """The rows, split by likelihood: its data and its variance limit."""
    sets = defaultdict(list)
    for row in rows:
        sets[row["dataset"], row["max_variance"]].append(row)
    return list(sets.values())


def _add_bayes_factors(rows: list[Record], complete: bool) -> None:
    """Set each row against the highest evidence among them, which a missing fit may exceed."""
    for row in rows:
        row.update(log_bayes_factor=math.nan, log_bayes_factor_error=math.nan, preferred=False)
    known = [row for row in rows if math.isfinite(row["log_evidence"])]
    if not known:
        return
    best = max(known, key=lambda row: row["log_evidence"])
    has_rivals = any(row["group"] != best["group"] for row in known)
    for row in known:
        is_best = row["group"] == best["group"]
        error = math.hypot(row["log_evidence_error"], best["log_evidence_error"])
        row["log_bayes_factor"] = row["log_evidence"] - best["log_evidence"]
        row["log_bayes_factor_error"] = 0.0 if is_best else error
        row["preferred"] = is_best and has_rivals and complete and not is_flagged(row)


def _judged(row: Record, sampler: Record, **extra: object) -> Record:
    row = row if sampler["evidence"] else row | _NO_EVIDENCE
    return _NO_EVIDENCE | _NO_RATE | row | {"converged": is_converged(row, sampler)} | extra


def compare(store: Store, *, all_fits: bool = False) -> xr.Dataset:
    """The table of an open store; see `read_table`."""
    entries, sampler = load_study_entries(store)
    rows = [
        _judged(stored["row"], sampler, model=label, group=group, current=True)
        for label, group in entries
        if (stored := load_description(store, group))
    ]
    missing = len(entries) - len(rows)
    short = sum(not is_finished(row, sampler) for row in rows)
    others = sorted(set(store.children("fits")) - {group for _, group in entries})
    if all_fits:
        older = [
            _judged(stored["row"], stored["sampler"], group=group, current=False)
            for group in others
            if (stored := load_description(store, group))
        ]
        rows += sorted(older, key=lambda row: (row["model"], row["n_components"], row["r_eff"]))
    if not rows:
        hint = ", or see earlier studies' fits with --all" if others and not all_fits else ""
        raise InputError(
            f"{store.path} holds no finished fit of its study. `vamana status` shows how far it "
            f"is. Finish it with `vamana run`{hint}."
        )
    if missing:
        warnings.warn(
            f"{missing} of the study's {len(entries)} fits are unfinished or damaged, and left "
            "out. `vamana run` completes them.",
            stacklevel=2,
        )
    if short:
        warnings.warn(
            f"{short} of the study's fits are shown as they were before its targets rose. "
            "`vamana run` extends them.",
            stacklevel=2,
        )
    for comparable in comparable_sets(rows):
        _add_bayes_factors(comparable, complete=not missing + short)
    names = dict.fromkeys([*_FIRST_COLUMNS, *(name for row in rows for name in row)])
    columns = {name: ("fit", _column(rows, name)) for name in names}
    return xr.Dataset(columns, attrs={"unfinished_fits": missing + short})


def _column(rows: list[Record], name: str) -> np.ndarray:
    is_text = any(isinstance(row.get(name), str) for row in rows)
    values = [row.get(name, "" if is_text else math.nan) for row in rows]
    return np.array(values, dtype=object if is_text else None)


def read_table(store: str | PathLike[str], *, all_fits: bool = False) -> xr.Dataset:
    """A store's model comparison, over the dimension ``fit``.

    ``log_bayes_factor`` is against the highest evidence among the fits of the same ``dataset``
    and ``max_variance``. That fit is ``preferred`` unless it is unconverged or variance-limited,
    or the attribute ``unfinished_fits`` counts some that are left out.

    Parameters
    ----------
    store
        The output of `run_study`.
    all_fits
        Whether to add the fits of earlier versions of the study, with ``current`` false.
    """
    return compare(Store(Path(store).expanduser()), all_fits=all_fits)
