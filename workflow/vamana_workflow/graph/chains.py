"""The job that advances a fit's chains until they converge."""

from collections.abc import Callable, Sequence

from vamana_core.sampling.chains import advance_chain, retain
from vamana_core.sampling.convergence import MAX_R_HAT, judge_chains
from vamana_workflow.fits import Fit
from vamana_workflow.graph.checkpoints import Workspace, chain_name
from vamana_workflow.jobs import Job
from vamana_workflow.stopping import chains_stop
from vamana_workflow.store import Record

__all__ = ["run_chains"]

_UNSTARTED: Record = {"state": None, "draws": None, "budgets": []}


def run_chains(
    fit: Fit,
    survey: Record,
    earlier: Sequence[Record],
    workspace: Workspace,
    report: Callable[[Record], None],
) -> Job[tuple[list[Record], Record]]:
    """Advance all chains a segment at a time, and judge them after each.

    Parameters
    ----------
    earlier
        The chains of the finished fit, if this extends one. None of them is ever dropped.
    report
        Called with the chains' part of the fit's row after each round.

    Returns
    -------
    chains, row
        Each chain has its ``state``, its retained ``draws`` and the ``budgets`` of its segments.
    """

    def advance(index: int, budgets: list[int]) -> Job[Record]:
        chain = chains[index]
        for done in range(len(chain["budgets"]), len(budgets)):
            seed = fit.seed("chain", index)
            task = fit.task(advance_chain, survey, chain["state"], seed, budgets[done])
            ((state, new),) = yield [task]
            draws = retain(chain["draws"], new, state)
            chain = {"state": state, "draws": draws, "budgets": budgets[: done + 1]}
            workspace.save(chain_name(index), chain)
        return chain

    chains = [
        workspace.load(chain_name(index))
        or (earlier[index] if index < len(earlier) else _UNSTARTED)
        for index in range(max(fit.settings.chains, len(earlier)))
    ]
    # A chain that is behind (interrupted, damaged or new) repeats the leader's segments under the
    # budgets that they had, since a budget may cut a segment short.
    budgets = max((chain["budgets"] for chain in chains), key=len) or [fit.settings.max_updates]
    while True:
        chains = yield [advance(index, budgets) for index in range(len(chains))]
        (verdict,) = yield [fit.task(judge_chains, [chain["draws"] for chain in chains])]
        row = {
            "ess": verdict["ess"],
            "r_hat": verdict["r_hat"],
            "chains_agree": bool(verdict["r_hat"] <= MAX_R_HAT),
            "chains": len(chains),
            "updates": min(chain["state"]["updates"] for chain in chains),
        }
        report(row)
        if chains_stop(row, fit.settings.model_dump()):
            return chains, row
        budgets = [*budgets, fit.settings.max_updates]
