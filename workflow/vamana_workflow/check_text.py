"""A checked study as text for a terminal, or its events for another program."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from vamana_workflow.checking import MEDIANS, StudyCheck
from vamana_workflow.table_formats import WIDTH, aligned, as_csv, as_json, rows_of

__all__ = ["format_check"]

_MAX_EXACT_ROWS = 20
_MAX_NAMES = 40
_PRIOR_ORIGINS = {
    "recorded": "recorded in the file",
    "declared": "from [catalog]",
    "overridden": "from [catalog.overrides]",
}


def _names(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + more


def _prior_text(row: dict[str, Any]) -> str:
    cosmology = f" in {row['prior_cosmology']}" if row["prior_cosmology"] else ""
    origin = _PRIOR_ORIGINS.get(row["prior_origin"], f"release: {row['prior_origin']}")
    text = "{prior_masses}, {prior_distance}{0}, {prior_spins} spins to {prior_max_spin:g} ({1})"
    return text.format(cosmology, origin, **row)


def _exact_lines(rows: Sequence[dict[str, Any]]) -> list[str]:
    cells = [[row["event"], *(f"{row[name]:.2f}" for name in MEDIANS)] for row in rows]
    more = [f"and {len(rows) - _MAX_EXACT_ROWS:,} more; --format csv lists all."]
    return [
        f"{len(rows):,} events, observed exactly (source frame):",
        *aligned([["event", "chirp mass", "q", "chi_eff", "z"], *cells[:_MAX_EXACT_ROWS]]),
        *(more if len(rows) > _MAX_EXACT_ROWS else []),
    ]


def _sampled_lines(rows: Sequence[dict[str, Any]]) -> list[str]:
    """Labels are too long for the table, so each pair of label and prior has a number."""
    analyses: dict[tuple[str, str], int] = {}
    cells = [["event", "analysis", "samples", "chirp mass", "q", "chi_eff", "z", "covered"]]
    for row in rows:
        number = analyses.setdefault((row["label"], _prior_text(row)), len(analyses) + 1)
        medians = (f"{row[name]:.2f}" for name in MEDIANS)
        covered = f"{row['share_covered']:.1%}"
        cells.append([row["event"], f"[{number}]", f"{row['n_samples']}", *medians, covered])
    return [
        f"{len(rows)} events (unweighted medians, source frame):",
        *aligned(cells),
        "",
        *(
            f"[{number}] {f'Label {label}. ' if label else ''}Sampling prior: {prior}."
            for (label, prior), number in analyses.items()
        ),
    ]


def _choice_lines(check: StudyCheck) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in check.choice.left_out.items():
        by_reason[reason].append(name)
    lines = [f"Left out, {reason}: {_names(names)}." for reason, names in by_reason.items()]
    if (threshold := check.study.selection.far_threshold) and not check.choice.far:
        lines.append(
            f"far_threshold = {threshold:g} cuts only the injections, as there is no "
            "catalog.far_table. The events must be all that pass it, and no others."
        )
    if check.choice.absent:
        lines.append(
            "In far_table and below the threshold, but not in the catalogue: "
            f"{_names(check.choice.absent)}."
        )
    return lines


def _selection_lines(check: StudyCheck) -> list[str]:
    dataset = check.plan.dataset
    if dataset.injections is None or dataset.coverage is None or check.expected is None:
        return ["Selection: none. Every merger counts as detected, and there is no rate."]
    low, high = dataset.coverage.chirp_mass
    origin = "files" if check.study.selection.campaign is None else "the study's own campaign"
    source, epochs = f"found injections from {origin}", []
    if formula := check.study.selection.semi_analytic:
        source = "weighted points of the semi-analytic detection probability"
        epochs = [
            "One detector with an SNR above {:g}, for non-spinning IMRPhenomD from {:g} to {:g} "
            "Hz:".format(formula.snr_threshold, *formula.frequency_range),
            *(f"  {epoch.days:g} days of {epoch.noise[0]}" for epoch in formula.epochs),
        ]
    return [
        f"Selection: {len(dataset.injections):,} {source}, covering chirp "
        f"mass {low:.3g} to {high:.3g} and q above {dataset.coverage.min_mass_ratio:.2g}.",
        *epochs,
        f"Events: {len(dataset.events):,} observed; {check.expected.value:,.1f} ± "
        f"{check.expected.error:.1f} expected from these injections for the population published "
        "with GWTC-3, whose rate is known to a factor of 1.5.",
    ]


def _reference_lines(check: StudyCheck) -> list[str]:
    reference, variance = check.plan.reference, check.variance
    lines = [
        f"Reference: chirp mass {reference.chirp_mass_low:.3g} to {reference.chirp_mass_high:.3g} "
        f"with slope {reference.chirp_mass_slope:.2f}, q slope {reference.q_slope:.2f}, spin "
        f"{reference.spin_mean:.3f} ± {reference.spin_std:.3f}."
    ]
    if check.study.sampler.prior_only:
        return [*lines, "prior_only: the data set the prior's ranges, and play no other part."]
    parts = []
    if variance.injections:
        effective = f"{variance.effective_injections:,.0f} effective"
        parts.append(f"{variance.injections:.2g} from the injections ({effective})")
    if variance.events.any():
        worst = int(np.argmax(variance.events))
        parts.append(
            f"{variance.events.sum():.2g} from the samples (most from "
            f"{check.plan.dataset.events[worst].name}, with "
            f"{variance.effective_samples[worst]:,.0f} effective)"
        )
    if not parts:
        return [*lines, "Variance of ln L: none, as nothing in it is estimated."]
    return [
        *lines,
        f"Variance of ln L at the reference: {variance.total:.2g}, against a limit of "
        f"{check.study.sampler.max_variance:g}: {' and '.join(parts)}. Narrow features raise it.",
    ]


def _model_lines(check: StudyCheck) -> list[str]:
    lines = []
    for label, settings in check.study.models.items():
        model = next(fit.model for fit in check.plan.fits if fit.label == label)
        ranges = [
            [f"  {key}", f"{a:.3g}", *(("to", f"{b:.3g}") if a < b else ("", "fixed"))]
            for key, (a, b) in model.ranges.items()
        ]
        lines += [
            f"Model {label}: {'; '.join([settings.kind, *settings.notes(model)])}. "
            f"Its prior{f' at N = {model.n_components}' * model.has_components}:",
            *aligned(ranges),
            "",
        ]
    return lines


def _duration(seconds: float) -> str:
    units = (("hours", 3600), ("minutes", 60))
    unit, size = next(((u, s) for u, s in units if seconds >= 2 * s), ("seconds", 1))
    return f"{max(2, float(f'{seconds / size:.1g}')):,.0f} CPU {unit}"


def _run_lines(check: StudyCheck) -> list[str]:
    sampler, n_fits = check.study.sampler, len({fit.identity for fit in check.plan.fits})
    evidence = f"ln Z to ±{sampler.evidence_error:g}" if sampler.evidence else "no evidence"
    return [
        f"Fits to run: {n_fits}, each with {sampler.chains} "
        f"chains to ESS {sampler.target_ess:,} and {evidence}, max_variance "
        f"{sampler.max_variance:g}, at most {sampler.max_updates:,} updates a chain.",
        f"Likely cost: roughly {_duration(check.cpu_seconds)}, shared among the workers; several "
        "times that if chains mix slowly. A machine's first run also compiles the sampler.",
    ]


def format_check(check: StudyCheck, form: str = "text") -> str:
    """A check as ``text``, or its events as ``csv`` or ``json``."""
    study, rows = check.study, rows_of(check.events)
    if form != "text":
        return {"csv": as_csv, "json": as_json}[form](rows)
    lines = [
        f"{study.path.name}: seed {study.seed}, cosmology {study.cosmology}.",
        "",
        *(_exact_lines(rows) if study.catalog.observations else _sampled_lines(rows)),
        *_choice_lines(check),
        "",
        *_selection_lines(check),
        *_reference_lines(check),
        "",
        *_model_lines(check),
        *_run_lines(check),
    ]
    return "\n".join(
        textwrap.fill(line, WIDTH, subsequent_indent="  ", break_on_hyphens=False) for line in lines
    )
