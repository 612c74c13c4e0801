"""Commented study files, for users to edit."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w

from vamana_core.errors import InputError
from vamana_workflow.readers.files import naming

__all__ = ["init_study", "study_text"]

_DATA = """\
# A study for `vamana run`. Paths are relative to this file, and a key that is
# commented out shows its default or an example. `vamana check` tests it all.
seed = 1
cosmology = "Planck15"

[catalog]
events = "events"                 # posterior samples: a folder, a pattern or a list
# exclude = ["GW190814"]          # or include
# max_samples = 5000              # a seeded random subset of each event's
# Where files do not record their sampling prior, declare it. This one is GWTC-1's:
# prior = { masses = "detector_components", distance = "euclidean", max_spin = 0.99 }

[selection]
injections = "injections.hdf"     # "none" for data with no selection effects
# far_threshold = 1.0             # per year, for injections and events alike

# Or, in place of `injections`, draw your own:
# [selection.campaign]
# snr_threshold = 9.0
# found = 200_000
# [[selection.campaign.epochs]]
# days = 100
# asd = { H1 = "H1_asd.txt", L1 = "L1_asd.txt" }   # or psd; files or names of LAL's curves
"""

_MIXTURE = """
[models.mixture]                  # any label; a study may hold several models
kind = "chirp_mass_mixture"
priors = "auto"                   # o1o2, gwtc3, or {{ preset = "auto", q_min = [0.1, 0.5] }}
r_eff = [0.0]                     # keep only the mixtures smoother than this, from 0 to 1
n_components = {n_components!s:<18} # one fit for each of these and each r_eff
"""

_OTHER_KINDS = """
# Another model, for the same table of evidences. Other kinds are "component_mass_mixture",
# "pbh", "emulator", and "module:Class" for a class of your own in module.py beside this file.
# [models.baseline]
# kind = "power_law_peak"
# priors = { alpha = [0, 6], beta = 1 }   # another range, or one number to fix it
"""

_SAMPLER = """
[sampler]
target_ess = 1000                 # sample until this and R-hat <= 1.01 hold
# chains = 4
evidence = {evidence:<22} # ln Z, which compares the fits
# evidence_error = 0.1            # the standard error to reach in ln Z
# max_variance = 1.0              # of ln L, due to the finite samples and injections
# max_updates = 10_000_000        # a chain's budget
# prior_only = false              # true ignores the data, to show what the prior assumes
"""


def _models(model: Mapping[str, Any], n_components: Sequence[int]) -> str:
    kind = model["kind"]
    is_mixture = kind.endswith("_mixture") and ":" not in kind
    if kind == "chirp_mass_mixture":
        text = _MIXTURE.format(n_components=list(n_components))
    else:
        label = "mixture" if is_mixture else kind.rpartition(":")[2].lower()
        sweep = {"n_components": list(n_components)} if is_mixture else {}
        text = "\n" + tomli_w.dumps({"models": {label: {**model, **sweep}}})
    evidence = "false" if is_mixture and len(n_components) == 1 else "true"
    return text + _OTHER_KINDS + _SAMPLER.format(evidence=evidence)


def study_text(
    data: Mapping[str, Any], model: Mapping[str, Any], n_components: Sequence[int]
) -> str:
    """A study of these data, which hold its top keys, ``catalog`` and ``selection``.

    ``model`` is its model's table, and ``n_components`` the sweep if that is a mixture.
    """
    title = "# A study for `vamana run`. Paths are relative to this file.\n"
    return title + tomli_w.dumps(data) + _models(model, n_components)


def init_study(path: str | PathLike[str] = "study.toml") -> Path:
    """Write a commented study file to start from. An existing file is never replaced."""
    path = Path(path).expanduser()
    with naming(path):
        if path.exists():
            raise InputError("exists already. Give the name of a new file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        text = _DATA + _models({"kind": "chirp_mass_mixture"}, [3, 4, 5, 6])
        path.write_text(text, encoding="utf-8")
    return path
