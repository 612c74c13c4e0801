"""Whether a result can be trusted, and what to do if not."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import xarray as xr

from vamana_workflow.fit_names import fit_name
from vamana_workflow.posterior import Posterior
from vamana_workflow.store import Record

__all__ = ["Finding", "Verdict", "judge", "judge_samples", "samples_kept"]

Status = Literal["pass", "caution", "fail"]

_LEAST_P = 0.01
_USUAL_VARIANCE = 1.0
_MAX_SHARE_OUTSIDE = 0.05
_MAX_NAMED = 3
_LEAST_SAMPLES = 10
_WORDS = {
    "chirp_mass_source": "chirp mass",
    "mass_ratio": "mass ratio",
    "chi_eff": "effective spin",
    "redshift": "redshift",
}
_HEADLINES = {
    "pass": "This result passes every check.",
    "caution": "This result can be used with care.",
    "fail": "Do not rely on this result yet.",
}


@dataclass(frozen=True)
class Finding:
    """The outcome of one check."""

    subject: str
    status: Status
    found: str
    remedy: str = ""


@dataclass(frozen=True)
class Verdict:
    """The worst status among the findings, and that in words."""

    status: Status
    headline: str
    findings: list[Finding]


def judge(
    shown: Sequence[Record],
    rows: Sequence[Record],
    *,
    unfinished: int,
    variance: float | None,
    checks: Mapping[str, xr.Dataset],
    effective_samples: Mapping[str, float] | None = None,
) -> Verdict:
    """Judge the fits ``shown`` among all the table's ``rows``.

    ``variance`` is the median variance of ln L, or None for a fit of the prior.
    ``effective_samples`` are the `samples_kept`.
    """
    findings = [_convergence(shown, rows)]
    if variance is not None:
        findings += [_variance(shown, rows, variance), _prediction(checks)]
    if effective_samples:
        findings.append(judge_samples(effective_samples))
    if math.isfinite(outside := shown[0].get("share_outside_coverage", math.nan)):
        findings.append(_coverage(outside))
    if unfinished:
        found = f"{unfinished} of the study's {unfinished + len(rows)} fits are not finished."
        findings.append(Finding("Completeness", "caution", found, "Run the study again."))
    ranking: list[Status] = ["fail", "caution", "pass"]
    status = min((finding.status for finding in findings), key=ranking.index)
    prior = "These are draws from the prior, which say nothing of the data. " * (variance is None)
    return Verdict(status, prior + _HEADLINES[status], findings)


def _named(rows: Sequence[Record]) -> str:
    more = f" and {len(rows) - _MAX_NAMED} more" if len(rows) > _MAX_NAMED else ""
    return "; ".join(map(fit_name, rows[:_MAX_NAMED])) + more


def _convergence(shown: Sequence[Record], rows: Sequence[Record]) -> Finding:
    ess, r_hat = min(row["ess"] for row in shown), max(row["r_hat"] for row in shown)
    found = f"The effective sample size is {ess:,.0f} and R-hat is {r_hat:.3f}"
    error = max(row["log_evidence_error"] for row in shown)
    found += f"; ln Z is good to {error:.2f}." if math.isfinite(error) else "."
    if not (failed := [row for row in rows if not row["converged"]]):
        return Finding("Convergence", "pass", found)
    return Finding(
        "Convergence",
        "caution" if all(row["converged"] for row in shown) else "fail",
        f"{found} Not converged: {_named(failed)}.",
        "Raise max_updates under [sampler] and run the study again, which goes on from here.",
    )


def _variance(shown: Sequence[Record], rows: Sequence[Record], variance: float) -> Finding:
    subject, row = "Monte Carlo variance", max(shown, key=lambda r: r["variance_share_near_limit"])
    if variance < 1e-9:
        return Finding(subject, "pass", "The likelihood is exact.")
    found = (
        f"The median variance of ln L is {variance:.2g}, mostly from the {row['variance_source']}."
    )
    if math.isfinite(row["max_variance"]):
        found += (
            f" {row['variance_share_near_limit']:.0%} of the draws lie within 10% of the limit, "
            f"{row['max_variance']:g}."
        )
    own = [row for row in shown if row["variance_limited"]]
    if limited := own or [row for row in rows if row["variance_limited"]]:
        worst = max(limited, key=lambda row: row["variance_factor"])
        return Finding(
            subject,
            "fail" if own else "caution",
            f"{found} The limit, and not the data alone, shapes {_named(limited)}.",
            f"Use at least {worst['variance_factor']:.1f} times as many "
            f"{worst['variance_source']}, or raise the smallest widths of the prior.",
        )
    if variance > _USUAL_VARIANCE:
        remedy = (
            f"Above the usual {_USUAL_VARIANCE:g}, noise can mimic narrow features. Use more "
            f"{row['variance_source']}, or check that the result holds with max_variance = 1."
        )
        return Finding(subject, "caution", found, remedy)
    return Finding(subject, "pass", found)


def samples_kept(posterior: Posterior) -> dict[str, float]:
    """The effective number of samples under a fit, of each event that is not exact."""
    sizes = {event.name: len(event.samples) for event in posterior.dataset.events}
    if posterior.is_prior or max(sizes.values()) == 1:
        return {}
    effective = posterior.reweighted_events(1)["effective_samples"].to_numpy().tolist()
    return {name: count for name, count in zip(sizes, effective, strict=True) if sizes[name] > 1}


def judge_samples(effective: Mapping[str, float]) -> Finding:
    """Whether each of the `samples_kept` is enough to trust that event's likelihood."""
    subject, names = "Events' samples", sorted(effective, key=effective.__getitem__)
    if not (few := [name for name in names if effective[name] < _LEAST_SAMPLES]):
        found = (
            f"Each event keeps at least {effective[names[0]]:,.0f} effective samples under the fit."
        )
        return Finding(subject, "pass", found)
    named = ", ".join(f"{name} ({effective[name]:.1f})" for name in few[:_MAX_NAMED])
    more = f" and {len(few) - _MAX_NAMED} more" if len(few) > _MAX_NAMED else ""
    return Finding(
        subject,
        "caution",
        f"Under the fit, fewer than {_LEAST_SAMPLES} effective samples remain of {named}{more}.",
        "The population barely reaches such an event, whose likelihood is then a guess. Give it "
        "more samples or widen the model's narrowest feature, and compare a fit without it.",
    )


def _prediction(checks: Mapping[str, xr.Dataset]) -> Finding:
    p_values = {_WORDS[quantity]: float(check["p_value"]) for quantity, check in checks.items()}
    found = ", ".join(f"{p:.2g} in {words}" for words, p in p_values.items())
    found = f"The catalogue's p-values among those that the fit predicts are {found}."
    if not (missed := [words for words, p in p_values.items() if not p >= _LEAST_P]):
        return Finding("Predictive checks", "pass", found)
    remedy = (
        f"The model does not describe the events' {' or '.join(missed)}. Add components, widen "
        "the prior, lower r_eff or allow redshift evolution, and check that events and injections "
        "pass the same threshold."
    )
    return Finding("Predictive checks", "fail", found, remedy)


def _coverage(outside: float) -> Finding:
    found = f"{outside:.1%} of the population lies at masses where no injection was found."
    if outside <= _MAX_SHARE_OUTSIDE:
        return Finding("Coverage", "pass", found)
    remedy = "That share is extrapolation. Quote a rate within a range, or widen the injections."
    return Finding("Coverage", "caution", found, remedy)
