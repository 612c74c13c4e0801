"""The found injections in a store that `vamana inject` or `vamana run` wrote."""

from pathlib import Path

from vamana_core.cosmology import Cosmology
from vamana_core.errors import InputError
from vamana_core.points import Points
from vamana_workflow.readers import columns
from vamana_workflow.readers.injections.found import Run, Thresholds

__all__ = ["read"]

_COLUMNS = {
    "chirp_mass_source": columns.MASS,
    "mass_ratio": columns.MASS_RATIO,
    "spin_1z": columns.SPIN,
    "spin_2z": columns.SPIN,
    "redshift": columns.REDSHIFT,
    "weight": columns.NON_NEGATIVE,
}
_REMEDY = "Give a file of injections, or a store that `vamana inject` has finished."


def read(store: Path, cosmology: Cosmology, thresholds: Thresholds) -> Run:
    """The group ``injections``, whose weights hold only in the cosmology that it records."""
    import xarray as xr  # slow to import, and most studies never need it here

    if not (store / "injections" / "zarr.json").is_file():
        raise InputError(f"is a folder with no Zarr group injections. {_REMEDY}")
    try:
        group = xr.open_dataset(store / "injections", engine="zarr", consolidated=False)
        found = columns.read_columns(group, _COLUMNS, max_rows=columns.MAX_INJECTIONS)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"its group injections is damaged ({error}). {_REMEDY}") from None
    if "cosmology" not in group.attrs:
        raise InputError(f"its injections do not record their cosmology. {_REMEDY}")
    if str(recorded := group.attrs["cosmology"]).lower() != cosmology.name.lower():
        raise InputError(
            f"its injections are weighted in the cosmology {recorded}, but the study's is "
            f'{cosmology.name}. Set cosmology = "{recorded}", or run the campaign again.'
        )
    return Run(Points(**found))
