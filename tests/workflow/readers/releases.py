"""Posterior files in the layouts of releases and of parameter-estimation codes."""

import json

import h5py
import numpy as np

from tests.workflow.readers.files import posterior
from vamana_core.cosmology import named_cosmology

SOURCE_FRAME = (
    "bilby.gw.prior.UniformSourceFrame(minimum=10.0, maximum=8000.0, cosmology='Planck15_LAL', "
    "name='luminosity_distance', latex_label='$d_L$', unit='Mpc', boundary=None)"
)
SQUARED = "PowerLaw(alpha=2, minimum=10, maximum=10000, name='luminosity_distance', unit='Mpc')"


def analytic(**changes):
    """The LVK's priors as text, as in a metafile. None removes an entry."""
    priors = {
        "chirp_mass": "bilby.gw.prior.UniformInComponentsChirpMass(minimum=5, maximum=80)",
        "mass_ratio": "bilby.gw.prior.UniformInComponentsMassRatio(minimum=0.05, maximum=1)",
        "luminosity_distance": SQUARED,
    }
    for body in "12":
        priors[f"mass_{body}"] = "Constraint(minimum=1, maximum=1000, latex_label='$m_1$')"
        priors[f"a_{body}"] = "Uniform(minimum=0, maximum=0.99, name='a', unit=None)"
        priors[f"tilt_{body}"] = "Sine(minimum=0, maximum=3.141592653589793, name='tilt')"
    return {key: text for key, text in (priors | changes).items() if text is not None}


def records(columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns))


def write_metafile(path, labels, *, cosmology="Planck15_LAL", seed=0):
    """``labels`` maps each to its priors or None. The n-th label has 100·n samples."""
    with h5py.File(path, "w") as file:
        file["version/pesummary"], file["history/creator"] = [b"1.8.1"], [b"someone"]
        for place, (label, priors) in enumerate(labels.items(), start=1):
            columns = vars(posterior([seed, place], size=100 * place))
            redshift = named_cosmology(cosmology).redshift(columns["luminosity_distance"] / 1000)
            file[f"{label}/posterior_samples"] = records(columns | {"redshift": redshift})
            for key, text in (priors or {}).items():
                file[f"{label}/priors/analytic/{key}"] = [text.encode()]
    return path


def write_bilby_json(path, columns, priors):
    content = {name: list(column) for name, column in columns.items()}
    result = {"priors": priors, "posterior": {"__dataframe__": True, "content": content}}
    path.write_text(json.dumps(result))
    return path


def write_table(path, columns, separator=","):
    rows = np.transpose(list(columns.values()))
    np.savetxt(path, rows, delimiter=separator, header=separator.join(columns), comments="")
    return path
