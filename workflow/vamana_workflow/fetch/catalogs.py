"""Which published files make up each catalogue."""

from dataclasses import dataclass

from vamana_core.errors import InputError
from vamana_workflow.fetch import published

__all__ = ["BOUNDS", "PAPER", "Catalog", "Injections", "Posteriors", "named_catalog"]


@dataclass(frozen=True)
class Posteriors:
    """Events, the Zenodo records that hold them, and how their files' names end."""

    events: tuple[str, ...]
    records: tuple[int, ...]
    ending: str
    gwosc_list: str


@dataclass(frozen=True)
class Injections:
    """A file of a Zenodo record. With ``until``, only its rows before that GPS time belong."""

    record: int
    name: str
    until: float | None = None


@dataclass(frozen=True)
class Catalog:
    """A cumulative sample of binary black holes, its injections, and a first model for it.

    ``searched`` is False where all the injections are semi-analytic.
    """

    name: str
    posteriors: tuple[Posteriors, ...]
    injections: Injections | None
    priors: str
    n_components: int
    searched: bool = True

    @property
    def events(self) -> list[str]:
        """The names, in order of time."""
        return sorted(event for part in self.posteriors for event in part.events)


# The files that are not reweighted keep all their samples, and the prior that they record.
_NOCOSMO, _COMBINED = "_PEDataRelease_mixed_nocosmo.h5", "-combined_PEDataRelease.hdf5"
_O1_O2 = Posteriors(published.O1_O2, (6513631,), _NOCOSMO, "GWTC-1-confident")
_O3A = Posteriors(published.O3A, (6513631,), _NOCOSMO, "GWTC-2.1-confident")
_O3B = Posteriors(published.O3B, (8177023,), _NOCOSMO, "GWTC-3-confident")
_O4A = Posteriors(published.O4A, (17602505,), _COMBINED, "GWTC-4.0")
_O4A_AGAIN = Posteriors(published.O4A + published.O4A_ADDED, (20275769,), _COMBINED, "GWTC-4.1")
_O4B = Posteriors(published.O4B, (20348005, 20348006), _COMBINED, "GWTC-5.0")
_TO_O3 = (_O1_O2, _O3A, _O3B)

_MIXTURE = "mixture-semi_o1_o2-real_{}-cartesian_spins_{}.hdf"
_DATED = _MIXTURE.format("o3", "20250503134659UTC")
_UNTIL_O2 = Injections(16740128, _DATED, until=1238166018)
_UNTIL_O3A = Injections(16740128, _DATED, until=1256655618)
_UNTIL_O3B = Injections(7890398, "o1+o2+o3_bbhpop_real+semianalytic-LIGO-T2100377-v2.hdf5")
_UNTIL_O4A = Injections(16740128, _MIXTURE.format("o3_o4a", "20250503134659UTC"))
_UNTIL_O4B = Injections(19500052, _MIXTURE.format("o3_o4a_o4b", "20260410130052UTC-clipped"))

PAPER = Catalog("paper-o1o2", (), None, "o1o2", 5, searched=False)
BOUNDS = Catalog("pbh-bounds", (), None, "", 0, searched=False)
"""Curves for `pbh_bounds`, with no events and so no study."""

_CATALOGS = (
    Catalog("GWTC-1", (_O1_O2,), _UNTIL_O2, "o1o2", 5, searched=False),
    Catalog("GWTC-2.1", (_O1_O2, _O3A), _UNTIL_O3A, "gwtc3", 9),
    Catalog("GWTC-3", _TO_O3, _UNTIL_O3B, "gwtc3", 11),
    Catalog("GWTC-4.0", (*_TO_O3, _O4A), _UNTIL_O4A, "auto", 11),
    Catalog("GWTC-4.1", (*_TO_O3, _O4A_AGAIN), _UNTIL_O4A, "auto", 11),
    Catalog("GWTC-5.0", (*_TO_O3, _O4A_AGAIN, _O4B), _UNTIL_O4B, "auto", 11),
    PAPER,
    BOUNDS,
)


def _spelling(name: str) -> str:
    return "".join(filter(str.isalnum, name.strip().lower().removesuffix(".0")))


def named_catalog(name: str) -> Catalog:
    """A catalogue by its name, in any letter case. GWTC-2 means GWTC-2.1, which replaced it."""
    known = {_spelling(catalog.name): catalog for catalog in _CATALOGS}
    known["gwtc2"] = known["gwtc21"]
    if _spelling(name) not in known:
        names = ", ".join(catalog.name for catalog in _CATALOGS)
        raise InputError(f"unknown catalogue {name!r}. Use one of {names}.")
    return known[_spelling(name)]
