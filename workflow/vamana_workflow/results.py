"""A store's fits, opened for summaries. Nothing but the store is needed."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from vamana_core.dataset import Dataset
from vamana_core.errors import InputError
from vamana_core.reference import Reference
from vamana_workflow.comparison import compare
from vamana_workflow.fit_names import fit_name, has_components, has_r_eff
from vamana_workflow.fits import dataset_hash
from vamana_workflow.identity import content_hash
from vamana_workflow.posterior import Posterior
from vamana_workflow.store import Record, Store
from vamana_workflow.store.datasets import load_dataset
from vamana_workflow.store.layout import load_description
from vamana_workflow.stored_chains import Chains, stored_chains
from vamana_workflow.table_formats import rows_of

__all__ = ["AVERAGE", "Results", "marks_of", "open_results"]

AVERAGE = "average"
_SETTING = re.compile(r"(?:^|[\s,]+)(n|r_eff)\s*=\s*(\d+\.?\d*|\.\d+)$", re.IGNORECASE)


def marks_of(rows: Sequence[Record]) -> tuple[str, ...]:
    """Why any of these fits cannot be taken at face value."""
    marks = {
        "not converged": not all(row["converged"] for row in rows),
        "variance-limited": any(row["variance_limited"] for row in rows),
    }
    return tuple(mark for mark in marks if marks[mark])


@dataclass(frozen=True, eq=False)
class Results:
    """The current study of a store. Made by `open_results`.

    Attributes
    ----------
    table
        The model comparison, as from `read_table`.
    study
        The resolved ``study``, the hashes of its ``sources``, and the packages' ``versions``.
    chains
        Each fit's draws, by its group.
    """

    store: Store
    table: xr.Dataset
    study: Record
    chains: Mapping[str, Chains]

    @cached_property
    def rows(self) -> list[Record]:
        """The table, row by row."""
        return rows_of(self.table)

    @property
    def is_prior(self) -> bool:
        """Whether the fits sampled their prior, ignoring the data."""
        return bool(self.study["study"]["sampler"]["prior_only"])

    @cached_property
    def dataset(self) -> Dataset:
        """The events and injections as used."""
        if (dataset := load_dataset(self.store)) is None:
            raise InputError(
                f"{self.store.path}: its events or injections are missing or damaged. "
                "`vamana run` writes them again."
            )
        if not self.is_prior and dataset_hash(dataset) != self.rows[0]["dataset"]:
            raise InputError(
                f"{self.store.path} now holds other data than its fits were made from. Open it "
                "again, or finish its study with `vamana run`."
            )
        return dataset

    def matching(self, name: str | None) -> list[Record]:
        """The rows that a name fits: a group, or any of a label, ``N=…`` and ``r_eff=…``."""
        if name is None:
            return self.rows
        if exact := [r for r in self.rows if name in (r["group"], r["model"], fit_name(r))]:
            return exact
        rows, label = self.rows, name.strip()
        while setting := _SETTING.search(label):
            is_r_eff = setting[1].lower() == "r_eff"
            column, has = ("r_eff", has_r_eff) if is_r_eff else ("n_components", has_components)
            rows = [row for row in rows if has(row) and row[column] == float(setting[2])]
            label = label[: setting.start()]
        if rows := [row for row in rows if label in ("", row["model"])]:
            return rows
        names = [fit_name(row) for row in self.rows]
        raise InputError(
            f"{self.store.path} has no fit {name!r}. Give one such as {names[-1]!r}, or part of "
            f"that; `vamana table` lists all {len(names)}."
        )

    def row(self, name: str | None = None) -> Record:
        """The row of highest evidence among those `matching`; with no evidence, the last."""
        rows = self.matching(name)
        return max(reversed(rows), key=lambda row: np.nan_to_num(row["log_evidence"], nan=-np.inf))

    def fit(self, name: str | None = None) -> Posterior:
        """The fit of `row`, or for ``"average"`` the `average` of all."""
        if name == AVERAGE and all(row["model"] != name for row in self.rows):
            return self.average()
        return self.posterior(self.row(name))

    def best_of_each(self) -> list[Posterior]:
        """The `fit` of each of the study's models, that of highest evidence first."""
        rows = [self.row(label) for label in dict.fromkeys(row["model"] for row in self.rows)]
        rows.sort(key=lambda row: -np.nan_to_num(row["log_evidence"], nan=-np.inf))
        return [self.posterior(row) for row in rows]

    def headline_rates(self, posterior: Posterior) -> dict[float, tuple[float, ...]]:
        """At z = 0 and 0.2, the rate's 5%, 50% and 95% points: for one fit, the table's own."""
        if not posterior.has_rate:
            return {}
        row, *others = self.rows_behind(posterior)
        return {
            z: tuple(posterior.rate(redshift=z)["rate_band"].values[::2])
            if others
            else tuple(row[f"{column}_{at}"] for at in ("05", "median", "95"))
            for z, column in {0.0: "rate", 0.2: "rate_z02"}.items()
        }

    def rows_behind(self, posterior: Posterior) -> list[Record]:
        """The row of each fit in a posterior, the weightiest first."""
        by_group = {row["group"]: row for row in reversed(self.rows)}
        return [by_group[c.group] for c, _ in sorted(posterior.parts, key=lambda part: -part[1])]

    def state_of(self, posterior: Posterior) -> str:
        """A hash that changes with any of a posterior's fits, as when one is extended."""
        keys = "group", "chains", "updates", "evidence_updates"
        return content_hash([[row[key] for key in keys] for row in self.rows_behind(posterior)])

    def posterior(self, row: Record) -> Posterior:
        """The fit of one of the `rows`."""
        return self._pooled(fit_name(row), [row], [1.0])

    def average(self, name: str | None = None) -> Posterior:
        """The fits `matching`, weighted by their evidence: each is equally likely beforehand."""
        rows = list({row["group"]: row for row in self.matching(name)}.values())
        log_evidence = np.array([row["log_evidence"] for row in rows])
        if not np.isfinite(log_evidence).all():
            raise InputError(
                f"{self.store.path}: an average needs every fit's evidence. Run the study with "
                "evidence = true under [sampler], or name one fit."
            )
        weights = np.exp(log_evidence - log_evidence.max())
        return self._pooled(f"average of {len(rows)} fits", rows, weights / weights.sum())

    def simpler(self, row: Record) -> Posterior | None:
        """The fit of the same model and r_eff with the fewest components, if not this one."""
        alike = [r for r in self.rows if (r["model"], r["r_eff"]) == (row["model"], row["r_eff"])]
        fewest = min(alike, key=lambda other: other["n_components"])
        return self.posterior(fewest) if fewest["n_components"] < row["n_components"] else None

    def _pooled(self, name: str, rows: list[Record], weights: Iterable[float]) -> Posterior:
        description = load_description(self.store, rows[0]["group"])
        assert description is not None
        return Posterior(
            name=name,
            marks=("prior only",) * self.is_prior + marks_of(rows),
            parts=tuple(
                (self.chains[row["group"]], float(weight))
                for row, weight in zip(rows, weights, strict=True)
            ),
            reference=Reference(**description["model"]["reference"]),
            dataset=self.dataset,
            is_prior=self.is_prior,
        )


def open_results(store: str | PathLike[str]) -> Results:
    """Open the output of `run_study`, which may still be running."""
    opened = Store(Path(store).expanduser())
    table = compare(opened)
    attributes = opened.attributes("study") or {}
    study = {key: json.loads(text) for key, text in attributes.items()}
    chains = {group: stored_chains(opened, group) for group in table["group"].values}
    return Results(opened, table, study, chains)
