"""The guide of a model of one term, as `vamana_core.models.parametric_kernel` uses it."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from vamana_core.models.parametric_kernel import FREEDOM, OUTPOST_WIDTH
from vamana_core.models.protocol import Guide
from vamana_core.points import Array
from vamana_core.sampling.target import Walk

__all__ = ["fit_guide"]

_OUTPOSTS = 32


def fit_guide(draws: Array, history: Sequence[Walk]) -> Guide:
    """Fit it to positions drawn roughly from the posterior.

    Each of its ``outposts`` is the position in the ``history`` at which the posterior most exceeds
    the guide and the earlier outposts together, so that no one mode takes them all.
    """
    latent = draws[:, 0, 1:]
    count, n_free = latent.shape
    centre = latent.mean(0)
    scatter = (latent - centre).T @ (latent - centre) / (count - 1)
    shrinkage = n_free / (n_free + count)  # few draws exaggerate the correlations
    scatter = (1 - shrinkage) * scatter + np.diag(shrinkage * scatter.diagonal() + 1e-10)
    root = np.linalg.cholesky(0.7 * scatter)

    visited, log_likelihood = (
        np.concatenate([walk.draws[name] for walk in history])
        for name in ("position", "log_likelihood_total")
    )
    white = np.linalg.solve(root, (visited[:, 0, 1:] - centre).T).T
    log_posterior = log_likelihood + stats.norm.logpdf(visited[:, 0, 1:]).sum(1)
    log_reach, chosen = stats.t.logpdf(white, FREEDOM).sum(1), []
    for _ in range(_OUTPOSTS):
        chosen.append(np.argmax(log_posterior - log_reach))
        about = stats.t.logpdf(white, FREEDOM, white[chosen[-1]], OUTPOST_WIDTH).sum(1)
        log_reach = np.logaddexp(log_reach, about - np.log(_OUTPOSTS))
    return {"centre": centre, "root": root, "outposts": visited[chosen]}
