"""Validating a study without running it."""

import textwrap
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from vamana_core.dataset import Event
from vamana_core.sampling_prior import SamplingPrior
from vamana_workflow.configuration import Study, load_study
from vamana_workflow.executors import SerialExecutor
from vamana_workflow.graph.planning import Plan, check_constraints, plan_study
from vamana_workflow.inputs import read_inputs
from vamana_workflow.jobs import blaming, run_job
from vamana_workflow.progress import Progress
from vamana_workflow.table_formats import WIDTH, aligned, as_csv, as_json, rows_of

__all__ = ["StudyCheck", "check_study", "format_check"]

_MEDIANS = ("chirp_mass_source", "mass_ratio", "chi_eff", "redshift")


@dataclass(frozen=True, eq=False)
class StudyCheck:
    """What was understood of a study, and what would run.

    Attributes
    ----------
    events
        Over ``event``: ``n_samples``, the unweighted medians, the sampling prior, and
        ``share_covered``, the share of the samples that lie where injections were found.
    """

    study: Study
    events: xr.Dataset
    plan: Plan


def _event_row(event: Event, prior: SamplingPrior | None, covered: float) -> dict[str, object]:
    return {
        "n_samples": len(event.samples),
        **{name: np.median(getattr(event.samples, name)) for name in _MEDIANS},
        **{
            f"prior_{name}": value or "" for name, value in (asdict(prior) if prior else {}).items()
        },
        "share_covered": covered,
    }


def check_study(study_path: str | PathLike[str]) -> StudyCheck:
    """Read and validate every input of a study, in this process and without writing anything.

    A campaign is drawn in memory, since the coverage and the priors depend on its injections.

    Raises
    ------
    InputError
        Naming the file, the cause and the remedy.
    """
    study = load_study(Path(study_path))
    inputs = read_inputs(study)
    with blaming(study.path):
        plan = run_job(plan_study(study, inputs, None, Progress()), SerialExecutor())
        run_job(check_constraints(plan.fits), SerialExecutor())
    coverage = plan.dataset.coverage
    rows = [
        _event_row(
            e, inputs.priors.get(e.name), coverage.contains(e.samples).mean() if coverage else 1
        )
        for e in inputs.events
    ]
    events = xr.Dataset(
        {name: ("event", [row[name] for row in rows]) for name in rows[0]},
        coords={"event": [event.name for event in inputs.events]},
    )
    return StudyCheck(study, events, plan)


def _event_lines(check: StudyCheck) -> list[str]:
    rows = rows_of(check.events)
    cells = [["event", "samples", "chirp mass", "q", "chi_eff", "z", "covered"]]
    priors: dict[str, list[str]] = {}
    for row in rows:
        medians = (f"{row[name]:.2f}" for name in _MEDIANS)
        cells.append([row["event"], f"{row['n_samples']}", *medians, f"{row['share_covered']:.1%}"])
        prior = "{prior_masses}, {prior_distance}, spins to {prior_max_spin:g}"
        if "prior_masses" in row:
            priors.setdefault(prior.format(**row), []).append(row["event"])
    lines = [f"{len(rows)} events (unweighted medians, source frame):", *aligned(cells), ""]
    for prior, names in priors.items():
        whose = "all" if len(priors) == 1 else ", ".join(names)
        lines.append(f"Sampling prior of {whose}: {prior}.")
    return lines


def _model_lines(check: StudyCheck) -> list[str]:
    lines = []
    for label, settings in check.study.models.items():
        fits = [fit for fit in check.plan.fits if fit.label == label]
        prior = asdict(fits[0].model.prior)
        ranges = {name: ends for name, ends in prior.items() if isinstance(ends, tuple)}
        lines += [
            f"Model {label}: {settings.kind}, preset {settings.priors.preset}, redshift evolution "
            f"{prior['redshift_evolution']}; N = {', '.join(map(str, settings.n_components))}; "
            f"r_eff = {', '.join(f'{r_eff:g}' for r_eff in settings.r_eff)}. "
            f"Its prior at N = {prior['n_components']}:",
            *aligned(
                [[f"  {key}", f"{a:.3g}", "to", f"{b:.3g}"] for key, (a, b) in ranges.items()]
            ),
            "",
        ]
    return lines


def _selection_line(check: StudyCheck) -> str:
    dataset = check.plan.dataset
    if dataset.injections is None or dataset.coverage is None:
        return "Selection: none. Every merger counts as detected, and there is no rate."
    low, high = dataset.coverage.chirp_mass
    origin = "files" if check.study.selection.campaign is None else "the study's own campaign"
    return (
        f"Selection: {len(dataset.injections):,} found injections from {origin}, covering chirp "
        f"mass {low:.3g} to {high:.3g} and q above {dataset.coverage.min_mass_ratio:.2g}."
    )


def format_check(check: StudyCheck, form: str = "text") -> str:
    """A check as ``text``, or its events as ``csv`` or ``json``."""
    if form != "text":
        return {"csv": as_csv, "json": as_json}[form](rows_of(check.events))
    study, sampler = check.study, check.study.sampler
    reference, n_fits = check.plan.reference, len({fit.identity for fit in check.plan.fits})
    evidence = f"ln Z to ±{sampler.evidence_error:g}" if sampler.evidence else "no evidence"
    lines = [
        f"{study.path.name}: seed {study.seed}, cosmology {study.cosmology}.",
        "",
        *_event_lines(check),
        _selection_line(check),
        f"Reference: chirp mass {reference.chirp_mass_low:.3g} to {reference.chirp_mass_high:.3g} "
        f"with slope {reference.chirp_mass_slope:.2f}, q slope {reference.q_slope:.2f}, spin "
        f"{reference.spin_mean:.3f} ± {reference.spin_std:.3f}.",
        "",
        *_model_lines(check),
        f"Fits to run: {n_fits}, each with {sampler.chains} "
        f"chains to ESS {sampler.target_ess:,} and {evidence}, max_variance "
        f"{sampler.max_variance:g}, at most {sampler.max_updates:,} updates a chain.",
    ]
    return "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="  ") for line in lines)
