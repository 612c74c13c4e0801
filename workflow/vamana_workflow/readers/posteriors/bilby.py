"""A bilby result, as HDF5 or as JSON."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from vamana_core.errors import InputError
from vamana_workflow.readers.columns import MAX_SAMPLES, read_columns
from vamana_workflow.readers.hdf5 import text_of
from vamana_workflow.readers.posteriors.bilby_priors import interpret_priors
from vamana_workflow.readers.posteriors.parameters import load_parameters, to_samples
from vamana_workflow.readers.posteriors.record import Posterior, Request

__all__ = ["DESCRIPTION", "read", "recognises"]

DESCRIPTION = "posterior samples from bilby"


def recognises(file: Mapping[str, Any]) -> bool:
    """Whether the file is of this layout."""
    # A popsummary result has a group of that name too.
    return isinstance(file.get("posterior"), Mapping) and "prior" not in file


def _priors(file: Mapping[str, Any]) -> Mapping[str, Any]:
    priors = file.get("priors")
    if not isinstance(priors, Mapping):
        try:
            priors = json.loads(text_of(priors) or "{}")
        except (ValueError, RecursionError):
            raise InputError("its priors are damaged. Save the result again.") from None
    return priors if isinstance(priors, dict) else {}


def read(file: Mapping[str, Any], request: Request) -> Posterior:
    """The posterior, and the prior that the run recorded."""
    content = file["posterior"].get("content")
    columns = content if isinstance(content, Mapping) else file["posterior"]
    parameters = load_parameters(columns, partial(read_columns, columns, max_rows=MAX_SAMPLES))
    return Posterior(to_samples(parameters, request.cosmology), interpret_priors(_priors(file)))
