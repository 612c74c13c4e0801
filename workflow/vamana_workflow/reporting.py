"""A store's report: one page that stands alone, and its figures as PDF and PNG."""

import base64
import json
import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import jinja2
import numpy as np
import xarray as xr

from vamana_core.errors import InputError
from vamana_core.models.channel import GROWTH_PRIORS, SPIN_PRIORS
from vamana_core.points import Array
from vamana_core.summaries.population import MASSES
from vamana_workflow.destinations import destination, staged
from vamana_workflow.feature_tables import Cells
from vamana_workflow.leaving_out import stored_influence
from vamana_workflow.posterior import Posterior
from vamana_workflow.report.model_figures import COMPARED
from vamana_workflow.report.overlays import AXES, read_overlay
from vamana_workflow.report.pbh_section import primordial_sections
from vamana_workflow.report.population_figures import kind_shown
from vamana_workflow.report.sections import Picture, Summaries, sections_of
from vamana_workflow.report.style import COLOURS, render
from vamana_workflow.report.verdict import judge, samples_kept
from vamana_workflow.results import Results, marks_of, open_results
from vamana_workflow.significance import stored_significance
from vamana_workflow.store import Record
from vamana_workflow.table_formats import HEADER, cells_of, interval_of, notes_of

__all__ = ["write_report"]

_SIDE_BY_SIDE = 16
_COMPARISON_DRAWS = 400
_EVENT_SAMPLES = 200_000  # in all, for the figure of the events
_RATE_UNITS = "Gpc⁻³ yr⁻¹"


def write_report(
    store: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    fit: str | None = None,
    overlays: Sequence[str | PathLike[str] | xr.Dataset] = (),
) -> Path:
    """Write ``index.html`` and ``figures/``, and return the page's path.

    Parameters
    ----------
    output
        A folder, in which an earlier report is replaced; by default ``<store>-report``.
    fit
        The fit to show, as for `Results.fit`; by default that of highest evidence.
    overlays
        Curves to lay over the distributions: text tables, or as for `plot_distribution`.
    """
    results = open_results(store)
    posterior, folder = results.fit(fit), destination(results.store.path, output, "report")
    curves = [each if isinstance(each, xr.Dataset) else read_overlay(each) for each in overlays]
    for quantity in {dim for curve in curves for dim in curve.dims}:
        if quantity not in AXES:
            raise InputError(f"a curve lies over {quantity!r}. Use one of {', '.join(AXES)}.")
        own = [curve for curve in curves if quantity in curve.dims]
        kind_shown(str(quantity), posterior.has_rate, own)
    with staged(folder, results.state_of(posterior)) as staging:
        _write(results, posterior, curves, staging)
    return folder / "index.html"


def _write(
    results: Results, posterior: Posterior, overlays: list[xr.Dataset], folder: Path
) -> None:
    shown = results.rows_behind(posterior)
    summaries = _summarise(results, posterior, shown[0])
    sections = sections_of(summaries, _comparison_cells(results.rows), overlays)
    sections[1:1] = primordial_sections(results)
    (folder / "figures").mkdir()
    images = {}
    for item in (item for section in sections for item in section.items):
        if isinstance(item, Picture):
            files = render(item.figure)
            images[item.name] = base64.b64encode(files["png"]).decode()
            for form, content in files.items():
                (folder / "figures" / f"{item.name}.{form}").write_bytes(content)
    variance = float(summaries.statistics["likelihood_variance"].median())
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vamana_workflow", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    text = environment.get_template("page.html").render(
        name=results.store.path.resolve().name.removesuffix(".zarr"),
        description=_describe(results, posterior),
        verdict=judge(
            shown,
            results.rows,
            unfinished=results.table.attrs.get("unfinished_fits", 0),
            variance=None if results.is_prior else variance,
            checks=summaries.checks,
            effective_samples=samples_kept(posterior),
        ),
        numbers=_headline_numbers(results.headline_rates(posterior), shown),
        sections=sections,
        images=images,
        provenance=_provenance(results.study),
    )
    (folder / "index.html").write_text(text, encoding="utf-8")


def _summarise(results: Results, posterior: Posterior, row: Record) -> Summaries:
    curves, numbers = posterior.distributions(), posterior.numbers()
    rivals = [each for each in results.best_of_each() if each.name != posterior.name]
    rivals = [r for r in rivals if len(posterior.parts) > 1 or _label(results, r) != row["model"]]
    rivals = rivals[: len(COLOURS) - 1]
    # A posterior keeps its draws' tables, which are large. A copy of it lets them go at once.
    models = [replace(each).distributions(COMPARED, draws=_COMPARISON_DRAWS) for each in rivals]
    is_one_model = len({each["model"] for each in results.rows}) == 1
    grid, leading = curves[MASSES[0]][MASSES[0]].values, results.posterior(row)
    distances, others = _side_by_side(results, grid)
    labels = {"fit": leading.name, "marks": ", ".join(leading.marks)}
    has_data, n_events = not results.is_prior, len(results.dataset.events)
    samples = int(np.clip(_EVENT_SAMPLES // n_events, 20, 1000))
    return Summaries(
        curves=curves,
        reference=posterior.reference_curve(),
        trends=[posterior.trend(quantity) for quantity in ("mass_ratio", "aligned_spin")],
        statistics=leading.parts[0][0].sample_stats.assign_attrs(labels),
        table=results.table,
        distances=distances,
        others=others,
        models=[] if is_one_model else [curves, *models],
        numbers=[numbers, *_sharing(numbers, rivals)],
        rate=posterior.rate() if posterior.has_rate else None,
        peaks=posterior.peaks(simpler=results.simpler(row)) if has_data else None,
        significance=stored_significance(results),
        events=posterior.reweighted_events(samples) if has_data else None,
        plane=posterior.mass_plane(),
        influence=stored_influence(results, row) if has_data and n_events > 1 else None,
        checks=posterior.predictive_checks() if has_data else {},
    )


def _label(results: Results, posterior: Posterior) -> str:
    return results.rows_behind(posterior)[0]["model"]


def _side_by_side(results: Results, grid: Array) -> tuple[list[xr.DataArray], list[xr.Dataset]]:
    """Each fit's distance from the reference, and the chirp-mass distributions of the best."""
    best = np.argsort(-results.table["log_evidence"].values, kind="stable")[:_SIDE_BY_SIDE]
    distances, curves = [], []
    for index, fit in enumerate(map(results.posterior, results.rows)):
        distances.append(fit.reference_distance(draws=_COMPARISON_DRAWS))
        if index in best:
            curves.append(fit.distribution(MASSES[0], grid=grid, draws=_COMPARISON_DRAWS))
    return distances, curves


def _sharing(numbers: xr.Dataset, rivals: list[Posterior]) -> list[xr.Dataset]:
    """Those of the rivals that share a parameter besides the ones that most models have."""
    own = set(numbers) - {"rate", *SPIN_PRIORS, *GROWTH_PRIORS}
    return [
        rival.numbers()
        for rival in rivals
        if (chains := rival.parts[0][0]).is_tabulated and own & set(chains.posterior)
    ]


def _comparison_cells(rows: list[Record]) -> Cells:
    return Cells("All fits", list(HEADER), [cells_of(row) for row in rows], notes_of(rows))


def _describe(results: Results, posterior: Posterior) -> str:
    dataset, count = results.dataset, len(results.rows)
    found = dataset.injections
    selection = "no selection effects" if found is None else f"{len(found):,} found injections"
    events = f"{len(dataset.events):,} event{'s' * (len(dataset.events) > 1)}"
    is_best = len(posterior.parts) == 1 and results.rows_behind(posterior)[0]["preferred"]
    among = f", the highest evidence of {count} fits" if is_best else ""
    return f"{events}, {selection}. Shown: {posterior.title}{among}."


def _headline_numbers(
    rates: dict[float, tuple[float, ...]], shown: list[Record]
) -> list[tuple[str, str]]:
    marks = "".join(f", {mark}" for mark in marks_of(shown))
    numbers = [
        (f"Rate at z = {redshift:g}, {_RATE_UNITS}, 90%{marks}", interval_of(*points))
        for redshift, points in rates.items()
        if not redshift or not np.allclose(points, rates[0], rtol=1e-9, atol=0)
    ]
    if len(shown) == 1 and math.isfinite(evidence := shown[0]["log_evidence"]):
        numbers.append((f"ln Z{marks}", f"{evidence:.2f} ± {shown[0]['log_evidence_error']:.2f}"))
    return numbers


def _provenance(study: Record) -> dict[str, str]:
    return {
        "The study, with its defaults": json.dumps(study["study"], indent=2, ensure_ascii=False),
        "Input files, with their SHA-256": "\n".join(
            f"{digest}  {name}" for name, digest in study["sources"].items()
        ),
        "Versions": "\n".join(f"{name} {number}" for name, number in study["versions"].items()),
    }
