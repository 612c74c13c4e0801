"""How often the 90% bands cover the true distributions of the toy populations Ia and Ib.

Each catalogue is `vamana simulate TOY --seed S`, 1,000 exact observations, fitted with N = 9 and
the preset `auto`. Coverage is the share of the true population that lies where the band holds the
true density.

No mixture can follow the steps at the ends of a toy's power law, so no band can cover the truth
there. Chirp mass is therefore shown with and without the 10% next to each step, which is two widths
of the narrowest component, and judged without. The control is a population that the model can
describe: for each catalogue, a mixture drawn from the prior that then fits it.

    python benchmarks/toys.py
"""

import argparse
import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import tomli_w
import xarray as xr

from vamana_cluster import local_client
from vamana_core.models.chirp_mass_mixture import ChirpMassMixture, Components
from vamana_core.models.mixture_prior import mixture_prior
from vamana_core.populations import TOYS, Toy
from vamana_core.reference import Reference
from vamana_core.sampling.constraint import draw_prior
from vamana_workflow import run_study, simulate

TOLERANCE = 0.1  # about the claimed 0.9
SAMPLER = {"chains": 2, "target_ess": 300, "evidence": False, "max_updates": 20_000}
CONTROL_PRIOR = {"chirp_mass_mean": (6.0, 46.0)}  # which `auto` would take from the data
WITH_STEPS = "chirp mass, with the steps"
MARGINALS = {
    "chirp_mass_source": "chirp_mass_pdf",
    "mass_ratio": "mass_ratio_pdf",
    "aligned_spin": "spin_pdf",
}


def make_study(name: str, seed: int, folder: Path) -> tuple[Path, Toy | Components]:
    """A catalogue's study file, and its true population."""
    source, population, priors = name, TOYS.get(name), {}
    if population is None:
        reference, priors = Reference(6, 46, 2, -2, 0, 0.2, 0), CONTROL_PRIOR
        prior = mixture_prior(
            "auto", priors, n_components=9, reference=reference, redshift_evolution="none"
        )
        kernel = ChirpMassMixture(prior, reference).kernel()
        population = Components.of(draw_prior(kernel, 1, np.random.default_rng(seed))[0][0])
        table = {key: values.tolist() for key, values in vars(population).items()}
        source = folder.with_suffix(".toml")
        source.write_text(tomli_w.dumps({"population": table}))
    if not (path := folder / "study.toml").exists():
        simulate(source, folder, mode="exact", n_events=1000, seed=seed, serial=True)
    models = {"mixture": {"n_components": 9, "priors": priors}}
    study = tomllib.loads(path.read_text()) | {"models": models, "sampler": SAMPLER}
    path.write_text(tomli_w.dumps(study))
    return path, population


def coverage(population: Toy | Components, summaries: xr.Dataset) -> dict[str, float]:
    """For each marginal."""
    shares = {}
    for name, method in MARGINALS.items():
        grid = summaries[name].values
        low, _, high = summaries[f"{name}_density"].values
        pdf = getattr(population, method)
        true = pdf(grid) if isinstance(population, Toy) else population.average(pdf(grid[:, None]))
        covered, weights = (low <= true) & (true <= high), true * np.gradient(grid)
        if name == "chirp_mass_source" and isinstance(population, Toy):
            shares[WITH_STEPS] = np.average(covered, weights=weights)
            weights *= (abs(grid[:, None] / population.power_law[1:] - 1) > 0.1).all(1)
        shares[name] = np.average(covered, weights=weights)
    return shares


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--catalogues", type=int, default=12, help="of each kind")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--keep", type=Path, help="a folder for the stores; a run resumes in it")
    options = parser.parse_args()
    missed = False
    with tempfile.TemporaryDirectory() as scratch, local_client(options.workers) as client:
        for toy in (*TOYS, "control"):
            shares, converged = [], 0
            for seed in range(1, options.catalogues + 1):
                folder = Path(options.keep or scratch) / f"{toy}-{seed}"
                study, population = make_study(toy, seed, folder)
                row = run_study(study, folder / "store", client=client).isel(fit=0)
                group = folder / "store" / row["group"].item() / "summaries"
                shares.append(coverage(population, xr.open_zarr(group, consolidated=False)))
                converged += int(row["converged"])
            print(f"{toy}: {converged} of {len(shares)} fits converged")
            for name in shares[0]:
                values = np.array([each[name] for each in shares])
                error = values.std(ddof=1) / np.sqrt(len(values))
                print(f"  {name:26} {values.mean():.3f} ± {error:.3f}", flush=True)
                missed |= name != WITH_STEPS and abs(values.mean() - 0.9) > TOLERANCE
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
