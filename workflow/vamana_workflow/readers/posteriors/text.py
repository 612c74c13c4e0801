"""Posterior samples as text: JSON from bilby or PESummary, or a table such as LALInference's."""

import json
from collections.abc import Mapping

from vamana_core.errors import InputError
from vamana_core.points import Array
from vamana_workflow.readers.columns import MAX_SAMPLES, Quantity
from vamana_workflow.readers.files import read_text
from vamana_workflow.readers.posteriors import bilby, pesummary
from vamana_workflow.readers.posteriors.parameters import COLUMN_NAMES, load_parameters, to_samples
from vamana_workflow.readers.posteriors.record import Posterior, Request
from vamana_workflow.readers.text_table import parse_table

__all__ = ["read"]

_MAX_MEGABYTES = 1000


def _read_json(text: str, request: Request) -> Posterior:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is truncated or damaged JSON ({error}). Copy it again.") from None
    for reader in (bilby, pesummary):
        if reader.recognises(content):
            return reader.read(content, request)
    raise InputError(
        "is JSON, but no result of bilby or PESummary. Check that it is the right file."
    )


def read(request: Request) -> Posterior:
    """The samples of a file that is not HDF5."""
    text = read_text(request.path, max_megabytes=_MAX_MEGABYTES)
    if (start := text[:1000].lstrip()).startswith("{"):
        return _read_json(text, request)
    if start.casefold().startswith(("<!doctype", "<html")):
        raise InputError("is a web page, not the data. Download it again.")
    table = parse_table(text, COLUMN_NAMES, max_rows=MAX_SAMPLES)

    def load(quantities: Mapping[str, Quantity]) -> dict[str, Array]:
        return {name: table.numbers(name, quantity) for name, quantity in quantities.items()}

    return Posterior(to_samples(load_parameters(table.cells, load), request.cosmology))
