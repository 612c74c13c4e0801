"""The LVK's popsummary format, written by its own library."""

from pathlib import Path

import numpy as np
from popsummary import PopulationResult

from vamana_workflow.exports.bundle import Bundle, flat_parameters

__all__ = ["write_popsummary"]

_MAX_EVENTS = 4000  # their names are one HDF5 attribute, which holds 64 kB
# The name by which other population codes know it.
_NAMES = {"aligned_spin": "spin_1z"}


def write_popsummary(bundle: Bundle, folder: Path) -> None:
    """``popsummary.h5``: hyperparameter samples, their curves, and reweighted events."""
    parameters = flat_parameters(bundle.parameters)
    names = [str(name) for name in parameters]
    events = bundle.events_by_draw if len(bundle.event_names) <= _MAX_EVENTS else None
    result = PopulationResult(
        str(folder / "popsummary.h5"),
        hyperparameters=names,
        hyperparameter_units=[parameters[name].attrs.get("units", "") for name in names],
        hyperparameter_latex_labels=[rf"\mathrm{{{name}}}".replace("_", r"\_") for name in names],
        references=["arXiv:2006.15047"],
        model_names=[bundle.labels["fit"]],
        events=list(bundle.event_names) if events else None,
        event_parameters=[str(name) for name in events] if events else None,
        verbose=False,
    )
    for key in ("marks", "version"):
        result.set_metadata(f"vamana_{key}", bundle.labels[key])
    group = "prior" if "prior" in bundle.groups else "posterior"
    samples = np.stack([parameters[name] for name in names], -1)
    result.set_hyperparameter_samples(samples, group=group)
    for quantity, curves in bundle.curves.items():
        kind, name = "rate" if "rate" in curves else "density", _NAMES.get(quantity, quantity)
        result.set_rates_on_grids(
            name,
            name,
            curves[quantity].to_numpy(),
            curves[kind].transpose("draw", quantity).to_numpy(),
            attribute_keys=["kind", "units"],
            attributes=[kind, curves[kind].attrs["units"]],
            group=group,
        )
    if events:
        samples = events.to_dataarray().transpose("event", "draw", "variable").to_numpy()
        result.set_reweighted_event_samples(samples[:, None], events["draw"].to_numpy())
