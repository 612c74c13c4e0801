"""Validating a study without running it."""

import math
import warnings
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from vamana_core.sampling.evidence import MIN_REPLICATES
from vamana_core.summaries.forecast import (
    Detections,
    Variance,
    expected_detections,
    reference_variance,
)
from vamana_workflow.configuration import Study, load_study
from vamana_workflow.executors import SerialExecutor
from vamana_workflow.fits import Fit
from vamana_workflow.graph.planning import Plan, check_constraints, plan_study
from vamana_workflow.inputs import Inputs, read_inputs
from vamana_workflow.inputs.choosing import Choice
from vamana_workflow.jobs import blaming, run_job
from vamana_workflow.progress import open_progress

__all__ = ["MEDIANS", "StudyCheck", "check_study"]

MEDIANS = ("chirp_mass_source", "mass_ratio", "chi_eff", "redshift")

# The published rate is known to a factor of 1.5, and the number of events scatters.
_RATE_FACTOR, _SIGMAS = 1.5, 2.0
# From fits of 10 and of 69 real events: a chain's strides for each effective draw, those of the
# pilot and of the chains' annealing, and the power of the events that a replicate's strides follow.
_STRIDES_PER_DRAW, _STARTING_STRIDES, _REPLICATE_POWER = 4, 600, 1.6
_REPLICATE_VARIANCE = 0.4
_GUIDED_UPDATES = 500  # for each parameter, of the pilot and again of the evidence


@dataclass(frozen=True, eq=False)
class StudyCheck:
    """What was understood of a study, and what would run.

    Attributes
    ----------
    events
        Over ``event``: ``n_samples``, the unweighted medians, what `Inputs.description` gives,
        ``share_covered`` (of the samples, where injections were found), and the
        ``effective_samples`` and ``variance`` at the reference population.
    choice
        The events that were left out, and why.
    variance
        That of ln L at the reference population.
    expected
        The events that the injections predict for the population published with GWTC-3. None
        without selection effects.
    cpu_seconds
        A rough forecast for all fits together.
    """

    study: Study
    events: xr.Dataset
    plan: Plan
    choice: Choice
    variance: Variance
    expected: Detections | None
    cpu_seconds: float


def _event_table(inputs: Inputs, plan: Plan, variance: Variance) -> xr.Dataset:
    coverage = plan.dataset.coverage
    rows = [
        {
            "n_samples": len(event.samples),
            **{name: np.median(getattr(event.samples, name)) for name in MEDIANS},
            **inputs.description(event.name),
            "share_covered": coverage.contains(event.samples).mean() if coverage else 1.0,
        }
        for event in inputs.events
    ]
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    columns |= {"effective_samples": variance.effective_samples, "variance": variance.events}
    return xr.Dataset(
        {name: ("event", column) for name, column in columns.items()},
        coords={"event": [event.name for event in inputs.events]},
    )


def _cpu_seconds(fit: Fit) -> float:
    """From the sampler's own count of the work in an update; no clock is read."""
    settings, costs = fit.settings, fit.target.costs
    stride = costs.stride(pace := costs.longest_pace())
    updates = min(
        _STRIDES_PER_DRAW * settings.target_ess * stride,
        settings.chains * settings.max_updates,
    )
    if not fit.model.has_components:
        updates += _GUIDED_UPDATES * fit.model.kernel().shape[1] * (1 + settings.evidence)
    else:
        replicates = max(MIN_REPLICATES, round(_REPLICATE_VARIANCE / settings.evidence_error**2))
        evidence = settings.evidence * replicates * len(fit.dataset.events) ** _REPLICATE_POWER
        updates += round(_STARTING_STRIDES + evidence) * stride
    return updates * costs.update_seconds(pace)


def _warn(check: StudyCheck) -> None:
    n_events, variance = check.events.sizes["event"], check.variance
    limit = check.study.sampler.max_variance
    if check.expected is not None:
        low, high = (check.expected.value * _RATE_FACTOR**power for power in (-1, 1))
        if not low - _SIGMAS * math.sqrt(low) <= n_events <= high + _SIGMAS * math.sqrt(high) + 1:
            warnings.warn(
                f"{n_events} events, but the injections predict {check.expected.value:.3g} at the "
                "published rate. For real data, check that events and injections are of the same "
                "observing runs and threshold, and that no event is missing.",
                stacklevel=3,
            )
    if variance.total > limit and not check.study.sampler.prior_only:
        source = "injections" if variance.injections > variance.total / 2 else "posterior samples"
        warnings.warn(
            f"the variance of ln L is {variance.total:.2g} even for the featureless reference, "
            f"above max_variance = {limit:g}, so the limit may shape the fits. Add {source}.",
            stacklevel=3,
        )


def check_study(study_path: str | PathLike[str], *, progress: bool = False) -> StudyCheck:
    """Read and validate every input of a study, in this process and without writing anything.

    A campaign is drawn in memory, since the coverage and the priors depend on its injections.

    Raises
    ------
    InputError
        Naming the file, the cause and the remedy.
    """
    study = load_study(Path(study_path))
    with open_progress(progress) as display:
        inputs = read_inputs(study, display)
        with blaming(study.path):
            plan = run_job(plan_study(study, inputs, None, display), SerialExecutor())
            run_job(check_constraints(plan.fits), SerialExecutor())
    variance, injections = reference_variance(plan.dataset, plan.reference), plan.dataset.injections
    check = StudyCheck(
        study,
        _event_table(inputs, plan, variance),
        plan,
        inputs.choice,
        variance,
        expected=None if injections is None else expected_detections(injections),
        cpu_seconds=sum(map(_cpu_seconds, {fit.identity: fit for fit in plan.fits}.values())),
    )
    _warn(check)
    return check
