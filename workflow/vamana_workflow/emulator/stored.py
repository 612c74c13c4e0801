"""The group ``emulator`` of a store: an array for each weight, and the rest as JSON attributes."""

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from vamana_core.emulator.scores import Scores
from vamana_core.emulator.space import Space
from vamana_core.emulator.trained import Emulator
from vamana_core.errors import InputError
from vamana_workflow.store import Store, WritableStore
from vamana_workflow.store.checksums import METADATA

__all__ = ["GROUP", "NETWORK_VERSION", "read_emulator", "save_emulator"]

GROUP = "emulator"
NETWORK_VERSION = 1
"""Raised whenever the same weights would mean, or the same training give, something else."""

_REMEDY = "Give the --output of a `vamana emulate` that has finished."


def save_emulator(store: WritableStore, emulator: Emulator, scores: Scores, identity: str) -> None:
    """Commit it, with the hash of all that decided it."""
    weights = {
        name: ([f"{name}_axis_{axis}" for axis in range(array.ndim)], array)
        for name, array in emulator.weights.items()
    }
    attributes = {
        "network_version": NETWORK_VERSION,
        "identity": identity,
        "space": json.dumps(asdict(emulator.space), default=np.ndarray.tolist),
        "scores": json.dumps(asdict(scores)),
    }
    groups = {"/": xr.Dataset(attrs=attributes), "weights": xr.Dataset(weights)}
    store.save_group(GROUP, xr.DataTree.from_dict(groups))


def read_emulator(folder: str | PathLike[str]) -> tuple[Emulator, Scores]:
    """The emulator in the output of `emulate`, and its held-out scores. It needs no JAX."""
    path = Path(folder).expanduser()
    if not (path / METADATA).is_file():
        raise InputError(
            f"{path} {'is no store' if path.exists() else 'does not exist'}. {_REMEDY}"
        )
    store = Store(path)
    attributes, groups = store.attributes(GROUP), store.load_group(GROUP)
    if attributes is None or groups is None:
        found = "a damaged" if (path / GROUP).exists() else "no"
        raise InputError(f"{path} holds {found} emulator. {_REMEDY} The same command resumes.")
    if attributes["network_version"] != NETWORK_VERSION:
        raise InputError(
            f"{path} was trained by a release of vamana-dask with other networks. Train it again."
        )
    described = json.loads(attributes["space"])
    described["ranges"] = {name: tuple(ends) for name, ends in described["ranges"].items()}
    described["mass_range"] = tuple(described["mass_range"])
    described["redshift_measure"] = np.array(described["redshift_measure"])
    weights = {str(name): array.to_numpy() for name, array in groups["weights"].items()}
    return Emulator(Space(**described), weights), Scores(**json.loads(attributes["scores"]))
