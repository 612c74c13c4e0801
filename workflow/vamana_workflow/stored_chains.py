"""A stored fit's draws, read when first needed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import xarray as xr

from vamana_core.errors import InputError
from vamana_core.points import Array
from vamana_core.summaries.fit import spread
from vamana_workflow.store import Store
from vamana_workflow.store.datasets import read_group

__all__ = ["Chains", "stored_chains"]


@dataclass(frozen=True, eq=False)
class Chains:
    """A fit's groups. One that ``is_tabulated`` has a ``population`` for only some draws."""

    group: str
    read: Callable[[str], xr.Dataset]
    is_tabulated: bool = False

    @cached_property
    def posterior(self) -> xr.Dataset:
        """Its parameters over (chain, draw)."""
        return self.read("posterior")

    @cached_property
    def sample_stats(self) -> xr.Dataset:
        """Its likelihoods and their accuracy over (chain, draw)."""
        return self.read("sample_stats")

    @cached_property
    def _drawable(self) -> xr.Dataset:
        return self.read("population") if self.is_tabulated else self.posterior

    def __len__(self) -> int:
        """The number of draws whose population is known."""
        return self._drawable.sizes.get("chain", 1) * self._drawable.sizes["draw"]

    @property
    def predicts_rate(self) -> bool:
        """Whether the rate follows from its parameters, so that the number of events counts."""
        return any(table.attrs.get("rate") == "predicted" for table in self._drawable.values())

    @property
    def sample_weights(self) -> Array:
        """If it `is_tabulated`: each event's samples under the population, one after another."""
        return self._drawable["sample_weight"].to_numpy()

    def draws(self, count: int) -> xr.Dataset:
        """So many evenly spread draws, with all that `population_of` needs."""
        whole = self._drawable
        return whole if "chain" not in whole.dims and count == len(self) else spread(whole, count)

    def statistics(self, count: int) -> xr.Dataset:
        """The `sample_stats` of the same draws."""
        return spread(self.sample_stats, count, among=len(self))


def stored_chains(store: Store, group: str) -> Chains:
    """A fit as it is now. Its groups are never mixed with those of one that replaces it."""
    opened = store.seal_of(group)

    def read(part: str) -> xr.Dataset:
        try:
            return read_group(store, f"{group}/{part}")
        finally:
            if store.seal_of(group) != opened:
                raise InputError(
                    f"{store.path}: {group} was replaced after it was opened, as when a run "
                    "extends it. Run this command again, or open the store again."
                ) from None

    return Chains(group, read, (store.path / group / "population").exists())
