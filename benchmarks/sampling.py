"""Effective draws per CPU second on O1+O2, against gwpopulation on JAX under NUTS.

N = 5, 7,000 samples an event, no evidence. We run `vamana run --serial` to an ESS of 10,000 and
are charged for all but imports and compilation, from reading the files to writing the store. The
peer is charged for its warm-up and sampling alone.

    python benchmarks/sampling.py
"""

import argparse
import os
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
import tomli_w
from arviz_stats.base import array_stats

from vamana_core.dataset import make_dataset
from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.reference import fit_reference
from vamana_core.sampling.convergence import indicators
from vamana_core.sampling.target import Target
from vamana_workflow import run_study
from vamana_workflow.configuration import load_study
from vamana_workflow.fits import list_fits
from vamana_workflow.inputs import read_inputs
from vamana_workflow.kernel_cache import load_kernels

EXAMPLE = Path(__file__).resolve().parents[1] / "workflow" / "examples" / "o1o2-paper.toml"
N_COMPONENTS, N_SAMPLES, TARGET = 5, 7000, 200
# NUTS as numpyro sets it, and with the best settings and gradient that we could find for it.
PEERS = {
    "default": {"edge_width": 0, "max_tree_depth": 10, "target_acceptance": 0.8},
    "tuned": {},
}
SEEDS = (1, 2, 3)
PEER_SEEDS = {"default": SEEDS[:1], "tuned": SEEDS}  # the default one needs 100 s to warm up


def write_study(folder: Path, seed: int) -> Path:
    study = tomllib.loads(EXAMPLE.read_text()) | {"seed": seed}
    study["catalog"] |= {"events": str(EXAMPLE.parent / study["catalog"]["events"])}
    study["catalog"] |= {"max_samples": N_SAMPLES}
    study["selection"]["injections"] = str(EXAMPLE.parent / study["selection"]["injections"])
    study["models"]["mixture"] |= {"n_components": N_COMPONENTS, "r_eff": 0}
    study["sampler"] = {"target_ess": 10_000, "evidence": False}
    (folder / "study.toml").write_text(tomli_w.dumps(study))
    return folder / "study.toml"


def time_ours(folder: Path, seed: int) -> float:
    start = time.process_time()
    row = run_study(write_study(folder, seed), folder / f"store-{seed}", serial=True).isel(fit=0)
    seconds = time.process_time() - start
    print(f"ours, seed {seed}: ESS {row.ess:.0f} in {seconds:.1f} CPU s", flush=True)
    return float(row.ess) / seconds


def time_peer(study_path: Path, name: str, cpu_seconds: float, seed: int) -> float:
    """Its ESS per CPU second, by the quantities that judge our chains."""
    from nuts_peer import run_peer

    study = load_study(study_path)
    inputs = read_inputs(study)
    dataset = make_dataset(inputs.events, inputs.selection)
    (fit,) = list_fits(study, dataset, fit_reference(dataset))
    model = fit.model
    try:
        result = run_peer(
            [event.samples for event in dataset.events],
            N_SAMPLES,
            dataset.injections,
            n_components=N_COMPONENTS,
            cpu_seconds=cpu_seconds,
            seed=seed,
            **PEERS[name],
        )
    except ValueError as error:
        print(f"{name} peer: {error}")
        return np.nan
    chain = {
        "position": np.stack([result.draws[name] for name in Components.__annotations__], -1),
        "sensitive_volume": result.sensitive_volume,
        "log_likelihood_total": result.log_likelihood_total,
    }
    judged = indicators(Target(dataset, model), [chain])
    ess = float(array_stats.ess(np.array(list(judged.values())), method="bulk").min())
    seconds = result.warmup_seconds + result.sampling_seconds
    print(
        f"{name} peer: ESS {ess:.0f} of {len(result.sensitive_volume)} draws in {seconds:.0f} CPU "
        f"s, {result.warmup_seconds:.0f} of them warm-up; {result.steps_per_draw:.0f} steps a "
        f"draw; mean ln L {result.log_likelihood_total.mean():.2f}",
        flush=True,
    )
    return ess / seconds


def described(speeds: list[float]) -> str:
    error = f" ± {np.std(speeds, ddof=1) / len(speeds) ** 0.5:.2g}" if len(speeds) > 1 else ""
    return f"{np.mean(speeds):.3g}{error}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-seconds", type=float, default=300, help="of CPU time, for each")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--cpu", type=int, default=0, help="the one CPU to run on")
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # JAX's idle threads would be charged to the peer
        os.sched_setaffinity(0, {options.cpu})
    load_kernels()
    with tempfile.TemporaryDirectory() as scratch:
        ours = [time_ours(Path(scratch), seed) for seed in SEEDS]
        study = write_study(Path(scratch), 1)
        peers = {}
        for name in options.peers:
            seconds = options.peer_seconds / len(PEER_SEEDS[name])
            peers[name] = [time_peer(study, name, seconds, seed) for seed in PEER_SEEDS[name]]
    print(f"\nESS per CPU second: ours {described(ours)}")
    for name, speeds in peers.items():
        ratio = np.mean(ours) / np.mean(speeds)
        print(f"  {name} peer {described(speeds)}: {ratio:.0f}× (target {TARGET}×)")
    return 0


if __name__ == "__main__":
    sys.exit(main())
