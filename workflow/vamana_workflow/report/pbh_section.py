"""The report's section on primordial black holes."""

from collections.abc import Iterator

import numpy as np

from vamana_core.points import Array
from vamana_workflow.bounds import stored_bounds
from vamana_workflow.feature_tables import Cells, title_of
from vamana_workflow.primordial import primordial_rows, settings_of
from vamana_workflow.report import pbh_figures
from vamana_workflow.report.bounds_figure import bounds_figure
from vamana_workflow.report.joint_figures import plot_corner
from vamana_workflow.report.sections import Picture, Section
from vamana_workflow.report.verdict import judge_samples, samples_kept
from vamana_workflow.results import Results
from vamana_workflow.table_formats import figures_of, interval_of

__all__ = ["primordial_sections"]

_MAX_OVERLAID = 4
_COLUMNS = {
    "mass_scale": "Mc [M☉]",
    "mass_width": "σ",
    "log10_fraction": "log10 f",
    "cutoff_redshift": "cut-off redshift",
    "primordial_share": "primordial share",
}


def primordial_sections(results: Results) -> list[Section]:
    """One section, or none for a store without such a fit."""
    if not primordial_rows(results):
        return []
    return [Section("Primordial black holes", [_parameters(results), *_pictures(results)])]


def _interval(draws: Array) -> str:
    low, median, high = np.quantile(draws, [0.05, 0.5, 0.95])
    return interval_of(low, median, high) if np.ptp(draws) else f"{figures_of(median)}, fixed"


def _parameters(results: Results) -> Cells:
    rows = primordial_rows(results)
    fits = [results.posterior(row) for row in rows]
    draws = [fit.parts[0][0].posterior for fit in fits]
    names = [name for name in _COLUMNS if any(name in each for each in draws)]
    cells = [
        [fit.title, *(_interval(each[name].to_numpy()) if name in each else "-" for name in names)]
        for fit, each in zip(fits, draws, strict=True)
    ]
    notes = [
        "f is the share of the dark matter at formation. The cut-off redshift, and with it Mc and "
        "σ, hold only for the fit's accretion law and its smoothing of χ_eff."
    ]
    if "primordial_share" in names:
        notes.append("The primordial share is of all mergers at z = 0, detectable or not.")
    for row, fit in zip(rows, fits, strict=True):  # the verdict is of the fit shown alone
        if settings_of(results, row)["chi_eff"] and (kept := samples_kept(fit)):
            finding = judge_samples(kept)
            notes.append(f"{fit.name}: {finding.found} {finding.remedy}".strip())
    notes += [
        f"{fit.name} does not use the number of events, which is what measures f."
        for row, fit in zip(rows, fits, strict=True)
        if settings_of(results, row)["rate"] == "marginalised" or not fit.has_rate
    ]
    return Cells(
        "Medians and 90% intervals", ["fit", *map(_COLUMNS.__getitem__, names)], cells, notes
    )


def _pictures(results: Results) -> Iterator[Picture]:
    fits = [results.posterior(row).numbers() for row in primordial_rows(results)]
    alone = [each for each in fits if "primordial_share" not in each][:_MAX_OVERLAID]
    if names := [name for name in _COLUMNS if alone and all(name in each for each in alone)]:
        caption = "The parameters, if all the black holes are primordial."
        yield Picture("pbh-corner", plot_corner(alone, names=names), caption)
    if pbh_figures.spin_fit(results) is not None:
        caption = (
            "Where 95% of primordial binaries lie, and each event with its 90% intervals in the "
            "panel of the nearest mass ratio. Only a fit's band includes the smoothing of χ_eff."
        )
        yield Picture("pbh-spins", pbh_figures.plot_spin_bands(results), caption)
    caption = (
        "All mergers, detectable or not: medians and 90% bands. Under the built-in accretion law "
        "the primordial spins are shown without smoothing, and those that never spun up fill the "
        "bin at zero. χ_p needs that law; other models have aligned spins only."
    )
    yield Picture("pbh-population", pbh_figures.plot_primordial_population(results), caption)
    if results.fit().has_rate:
        caption = (
            "Merger rates, with 90% bands. That of primordial binaries has a fixed shape, "
            "t^(−34/37). Star formation is (1 + z)^2.7, from the first curve's rate today."
        )
        yield Picture("pbh-rate", pbh_figures.plot_primordial_rate(results), caption)
    for number, bounds in enumerate(stored_bounds(results), start=1):
        caption = (
            f"Other probes' limits on f, against {title_of(bounds)}. {bounds.attrs['caveats']}"
        )
        yield Picture(f"pbh-bounds-{number}", bounds_figure(bounds), caption.strip())
