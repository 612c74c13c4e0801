"""A study small enough to run many times, and ways to look at its store."""

import hashlib
import tomllib
import warnings

import numpy as np
import tomli_w
import xarray as xr

from tests.workflow.readers.files import STUDY, posterior, write_injections
from vamana_workflow.readers.posteriors.flat import write_flat_posterior

_SMALL = {
    "models": {"mixture": {"n_components": 2}},
    "sampler": {"chains": 2, "target_ess": 100, "evidence_error": 0.3},
}
CAMPAIGN = {
    "found": 1000,
    "chirp_mass_range": [5.0, 60.0],
    "epochs": [{"days": 100, "psd": {"H1": "aLIGOZeroDetHighPower"}}],
}


def write_inputs(folder):
    (folder / "events").mkdir(parents=True)
    for seed, mass in enumerate([14.0, 25.0, 36.0]):
        samples = posterior(seed, mass=mass, size=200)
        write_flat_posterior(folder / "events" / f"GW15091{seed}.hdf5", samples)
    rng, size = np.random.default_rng(0), 3000
    write_injections(
        folder / "found.hdf",
        ndraw=10 * size,
        mch_rec=rng.uniform(5, 50, size),
        q_rec=rng.uniform(0.2, 1, size),
        s1z_rec=rng.uniform(-0.9, 0.9, size),
        s2z_rec=rng.uniform(-0.9, 0.9, size),
        z_rec=rng.uniform(0.05, 0.3, size),
        rec_pdf=np.full(size, 0.03),
    )
    return folder


def _merged(table, changes):
    merged = dict(table)
    for key, value in changes.items():
        nested = isinstance(value, dict) and key in table
        merged[key] = _merged(table[key], value) if nested else value
    return {key: value for key, value in merged.items() if value is not None}


def write_study(folder, **changes):
    """The small study with some keys changed; None removes one."""
    study = _merged(_merged(tomllib.loads(STUDY), _SMALL), changes)
    (folder / "study.toml").write_text(tomli_w.dumps(study))
    return folder / "study.toml"


def open_tree(path):
    """As a user without our code would, who must see no warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return xr.open_datatree(path, engine="zarr", consolidated=False).load()


def contents(path):
    """A hash of every file but a store's log, and every folder's name."""
    return {
        str(entry.relative_to(path)): entry.is_dir() or hashlib.sha256(entry.read_bytes()).digest()
        for entry in path.rglob("*")
        if entry.name != "run.log"
    }
