"""Our speed against that of peers, on one CPU and in one run.

We run `vamana run --serial`, and are charged from reading the files to writing the store. A peer
starts at a draw of the posterior, and is charged for its warm-up and sampling alone. Neither is
charged for imports or compilation.

    python benchmarks/sampling.py                    # all cases
    python benchmarks/sampling.py gwtc3 --seeds 1    # one, once
"""

import argparse
import os
import tempfile
import time
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import ndtri

from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.sampling.convergence import indicators
from vamana_core.sampling.target import Target, Walker
from vamana_workflow import check_study, open_results, run_study
from vamana_workflow.kernel_cache import load_kernels

EXAMPLES = Path(__file__).resolve().parents[1] / "workflow" / "examples"
O1O2, GWTC3 = "o1o2-paper.toml", "gwtc3-extracts.toml"


@dataclass
class Ours:
    """Runs of one study with several seeds, and the last one's target and draws."""

    seconds: np.ndarray
    rows: xr.Dataset
    target: Target
    draw: xr.Dataset

    @property
    def speeds(self) -> np.ndarray:
        return self.rows["ess"].values / self.seconds


def described(values: Any) -> str:
    error = f" ± {np.std(values, ddof=1) / len(values) ** 0.5:.2g}" if len(values) > 1 else ""
    return f"{np.mean(values):.3g}{error}"


def run_ours(example: str, model: dict, options: argparse.Namespace, **sampler: Any) -> Ours:
    study = tomllib.loads((EXAMPLES / example).read_text()) | {"models": {"model": model}}
    study["catalog"] |= {"events": str(EXAMPLES / study["catalog"]["events"]), "max_samples": 7000}
    study["selection"]["injections"] = str(EXAMPLES / study["selection"]["injections"])
    study["sampler"] = study.get("sampler", {}) | {"evidence": False} | sampler
    seconds, rows = [], []
    for seed in range(1, options.seeds + 1):
        with tempfile.TemporaryDirectory() as scratch:
            path, store = Path(scratch) / "study.toml", Path(scratch) / "store"
            path.write_text(tomli_w.dumps(study | {"seed": seed}))
            (fit,) = check_study(path).plan.fits
            target = fit.target
            load_kernels()
            began = time.process_time()  # any more compiling is another process's work
            rows.append(run_study(path, store, serial=True))
            seconds.append(time.process_time() - began)
            draw = open_results(store).fit().parameters(1)[0].isel(draw=0)
    ours = Ours(np.array(seconds), xr.concat(rows, "fit"), target, draw)
    print(
        f"  ours, {fit.model.kind}: ESS {described(ours.rows['ess'].values)} in "
        f"{described(seconds)} CPU s, {described(ours.speeds)} a second",
        flush=True,
    )
    return ours


def race(
    ours: Ours, name: str, run: Callable[[int], Any], seeds: int, to_position: Callable
) -> None:
    """Run a peer's chains, and judge them by the quantities that judge ours."""
    speeds = []
    for seed in range(1, seeds + 1):
        if (chain := run(seed)) is None:
            print(f"  {name}: still warming up when its time was spent", flush=True)
            continue
        judged = indicators(ours.target, [chain.draws | {"position": to_position(chain.draws)}])
        ess = float(array_stats.ess(np.array(list(judged.values())), method="bulk").min())
        speeds.append(ess / chain.seconds)
        print(
            f"  {name}: ESS {ess:.0f} of {len(chain.draws['sensitive_volume'])} draws in "
            f"{chain.seconds:.0f} CPU s, {chain.warmup_seconds:.0f} of them warm-up; "
            f"{chain.steps_per_draw:.0f} steps a draw; mean ln L "
            f"{chain.draws['log_likelihood_total'].mean():.2f}",
            flush=True,
        )
    if speeds:
        ratio = ours.speeds.mean() / np.mean(speeds)
        print(f"  {name}: {described(speeds)} a second. We are {ratio:.0f}× as fast", flush=True)


def race_mixture(ours: Ours, name: str, seconds: float, seeds: int, **settings: Any) -> None:
    from peers import mixture, nuts

    start = {key: value.values for key, value in ours.draw.items()}
    start["chirp_mass_relative_std"] = start.pop("chirp_mass_std") / start["chirp_mass_mean"]
    posterior = mixture.posterior(ours.target, settings.pop("edge_width", 0))
    race(
        ours,
        name,
        lambda seed: nuts.run_nuts(
            posterior, start, cpu_seconds=seconds / seeds, seed=seed, **settings
        ),
        seeds,
        lambda draws: np.stack([draws[key] for key in Components.__annotations__], -1),
    )


def o1o2(options: argparse.Namespace) -> None:
    """O1+O2, N = 5, 7,000 samples an event. Target: 500× NUTS."""
    ours = run_ours(O1O2, {"priors": "o1o2", "n_components": 5}, options, target_ess=20_000)
    if options.peer_seconds:
        from peers.mixture import TUNED

        race_mixture(ours, "tuned NUTS", options.peer_seconds, options.seeds, **TUNED)
        race_mixture(ours, "default NUTS", options.peer_seconds, 1)


def gwtc3(options: argparse.Namespace) -> None:
    """GWTC-3, N = 11. Targets: 500× NUTS; half of our speed for the component masses."""
    ours = run_ours(GWTC3, {"priors": "gwtc3", "n_components": 11}, options, target_ess=2000)
    other = run_ours(GWTC3, {"kind": "component_mass_mixture", "n_components": 11}, options)
    print(f"  their ratio: {other.speeds.mean() / ours.speeds.mean():.2f}", flush=True)
    if options.peer_seconds:
        from peers.mixture import TUNED

        race_mixture(ours, "tuned NUTS", options.peer_seconds, 1, **TUNED, n_warmup=100)


def _milliseconds(call: Callable[[int], Any]) -> list[float]:
    call(0)
    marks = [time.process_time()]
    for batch in range(5):
        for index in range(40):
            call(1 + 40 * batch + index)
        marks.append(time.process_time())
    return (np.diff(marks) * 1000 / 40).tolist()


def power_law_peak(options: argparse.Namespace) -> None:
    """Power Law + Peak on GWTC-3. Targets: 10× gwpopulation's likelihood; 5× its NUTS."""
    import jax
    from peers import nuts
    from peers import power_law_peak as peer

    ours = run_ours(GWTC3, {"kind": "power_law_peak"}, options)
    ranges, walker = ours.target.model.ranges, Walker(ours.target)
    start = {name: float(ours.draw[name]) for name in ranges}

    def to_position(draws: dict) -> np.ndarray:
        latent = [ndtri((draws[name] - a) / (b - a)) for name, (a, b) in ranges.items()]
        return np.stack([np.ones_like(latent[0]), *latent], -1)[..., None, :]

    likelihood, position = peer.likelihood(ours.target.dataset), to_position(start)
    theirs, values = jax.jit(likelihood.ln_likelihood_and_variance), peer.in_peers_names(start)
    times = [
        _milliseconds(lambda index: walker.evaluate(position + 1e-9 * index)),
        _milliseconds(lambda _: jax.block_until_ready(theirs(values))),
    ]
    print(
        f"  ln L {walker.evaluate(position)['log_likelihood_total']:.2f} in {described(times[0])} "
        f"ms; gwpopulation on JAX, {theirs(values)[0]:.2f} in {described(times[1])} ms: "
        f"{np.mean(times[1]) / np.mean(times[0]):.1f}×",
        flush=True,
    )
    if options.peer_seconds:
        posterior = peer.posterior(likelihood, ranges, ours.target.max_variance)
        # Short trees and a low target suit the edge at max_mass, which its gradient cannot see.
        settings = {"max_tree_depth": 5, "target_accept_prob": 0.6, "n_warmup": 100}
        race(
            ours,
            "tuned NUTS",
            lambda seed: nuts.run_nuts(
                posterior, start, cpu_seconds=options.peer_seconds, seed=seed, **settings
            ),
            1,
            to_position,
        )


def evidence(options: argparse.Namespace) -> None:
    """ln Z to 0.1 on O1+O2, N = 3. Target: 50× nautilus."""
    model = {"priors": "o1o2", "n_components": 3}
    ours = run_ours(O1O2, model, options, evidence=True, target_ess=100, chains=2)
    for row in ours.rows.to_dataframe().itertuples():
        print(f"  ours: ln Z {row.log_evidence:.2f} ± {row.log_evidence_error:.2f}")
    if options.peer_seconds:
        from peers.mixture import nautilus_evidence

        value, seconds = nautilus_evidence(ours.target, 0.1, options.peer_seconds)
        bound = "" if np.isfinite(value) else "over "
        ratio = seconds / ours.seconds.mean()
        print(f"  nautilus: ln Z {value:.2f} in {bound}{seconds:.0f} CPU s: {bound}{ratio:.0f}×")


def main() -> None:
    cases = {case.__name__: case for case in (o1o2, gwtc3, power_law_peak, evidence)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(cases)}")
    parser.add_argument("--peer-seconds", type=float, default=300, help="of CPU time; 0 for none")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cpu", type=int, default=0, help="the one CPU to run on")
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # JAX's idle threads would be charged to the peer
        os.sched_setaffinity(0, {options.cpu})
    for name in options.cases or cases:
        print(cases[name].__doc__, flush=True)
        cases[name](options)


if __name__ == "__main__":
    main()
