"""Small input files for the tests."""

import h5py
import numpy as np

from vamana_core.sampling_prior import PosteriorSamples

STUDY = """\
[catalog]
events = "events/*.hdf5"
prior = { masses = "detector_components", distance = "euclidean" }

[selection]
injections = "found.hdf"

[models.mixture]
kind = "chirp_mass_mixture"
"""


def posterior(seed, *, mass=30.0, size=400):
    rng = np.random.default_rng(seed)
    return PosteriorSamples(
        *(scale * rng.lognormal(0, 0.1, size) for scale in (mass, 0.8 * mass, 500.0)),
        *rng.uniform(-0.8, 0.8, (2, size)),
    )


def write_columns(path, columns, **attributes):
    """Columns and attributes that are None are left out."""
    with h5py.File(path, "w") as file:
        file.update({name: value for name, value in columns.items() if value is not None})
        file.attrs.update({name: value for name, value in attributes.items() if value is not None})
    return path


def write_injections(path, *, seed=0, ndraw=1000, years=0.5, **changes):
    rng = np.random.default_rng(seed)
    ranges = {
        "mch_rec": (5, 60),
        "q_rec": (0.2, 1),
        "s1z_rec": (-0.9, 0.9),
        "s2z_rec": (-0.9, 0.9),
        "z_rec": (0.01, 1),
        "rec_pdf": (0.01, 0.1),
    }
    columns = {name: rng.uniform(*ends, 50) for name, ends in ranges.items()} | changes
    columns = {f"injections/{name}": column for name, column in columns.items()}
    return write_columns(path, columns, ndraw=ndraw, analysis_time_yr=years)
