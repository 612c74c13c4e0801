"""The job that adds replicates of a fit's evidence until their error meets the target."""

from collections.abc import Callable

from vamana_core.sampling.evidence import N_STREAMS, advance_stream, judge_evidence, plan_evidence
from vamana_workflow.fits import Fit
from vamana_workflow.graph.checkpoints import Workspace, stream_name
from vamana_workflow.jobs import Job, Task
from vamana_workflow.stopping import evidence_stops
from vamana_workflow.store import Record

__all__ = ["run_evidence"]


def run_evidence(
    fit: Fit,
    survey: Record,
    earlier: Record | None,
    workspace: Workspace,
    report: Callable[[Record], None],
) -> Job[Record | None]:
    """Advance all streams of replicates a segment at a time, and judge them after each.

    Parameters
    ----------
    earlier
        What this returned for the finished fit, if this extends one.
    report
        Called with the evidence's part of the fit's row after each round.

    Returns
    -------
    evidence
        The ``plan``, the ``streams``, their ``replicates`` and that part of the ``row``. A study
        that wants no evidence gets ``earlier`` back.
    """
    if not fit.settings.evidence:
        return earlier
    plan = workspace.load("plan") or (earlier["plan"] if earlier else None)
    if plan is None:
        (plan,) = yield [fit.task(plan_evidence, survey, fit.seed("plan"))]
        workspace.save("plan", plan)
    while True:
        evidence, next_plan = yield from _follow_plan(fit, plan, earlier, workspace, report)
        if next_plan is None:
            return evidence
        plan = next_plan
        workspace.save("plan", plan)


def _follow_plan(
    fit: Fit,
    plan: Record,
    earlier: Record | None,
    workspace: Workspace,
    report: Callable[[Record], None],
) -> Job[tuple[Record, Record | None]]:
    """Run rounds until the evidence stops, or until the judge asks for another plan."""
    stage = plan["stage"]

    def advance(index: int, rounds: int) -> Job[Record]:
        stream = streams[index]
        for done in range(stream["rounds"], rounds):
            seed = fit.seed("stream", stage, index)
            (state,) = yield [fit.task(advance_stream, plan, stream["state"], seed)]
            stream = {"state": state, "rounds": done + 1}
            workspace.save(stream_name(stage, index), stream)
        return stream

    streams: list[Record] = [{"state": None, "rounds": 0}] * N_STREAMS
    if earlier and earlier["plan"]["stage"] == stage:
        streams = earlier["streams"]
    streams = [
        workspace.load(stream_name(stage, index)) or stream for index, stream in enumerate(streams)
    ]
    rounds = max(1, *(stream["rounds"] for stream in streams))
    while True:
        streams = yield [advance(index, rounds) for index in range(N_STREAMS)]
        states = [stream["state"] for stream in streams]
        (verdict,) = yield [Task(judge_evidence, (plan, states))]
        row = {
            "log_evidence": verdict["log_evidence"],
            "log_evidence_error": verdict["log_evidence_error"],
            "evidence_reliable": bool(verdict["reliable"]) and verdict["next_plan"] is None,
            "evidence_updates": max(state["updates"] for state in states),
        }
        report(row)
        evidence = {"plan": plan, "streams": streams, "replicates": verdict["replicates"]}
        if evidence_stops(row, fit.settings.model_dump()):
            return evidence | {"row": row}, None
        if verdict["next_plan"] is not None:
            return evidence | {"row": row}, verdict["next_plan"]
        rounds += 1
