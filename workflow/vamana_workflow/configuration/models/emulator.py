"""``kind = "emulator"``."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, StrictBool

from vamana_core.emulator.channel import EmulatedChannel
from vamana_core.errors import InputError
from vamana_core.models.channel import Channel
from vamana_core.models.parametric import Parametric
from vamana_core.models.protocol import Model
from vamana_core.models.ranges import Range, resolve_ranges
from vamana_workflow.configuration.fields import choice, resolve_path
from vamana_workflow.configuration.models.base import ChannelSettings, Context
from vamana_workflow.emulator.stored import read_emulator

__all__ = ["Settings"]

_Rate = Literal["predicted", "marginalised"]
_either_spelling = BeforeValidator(lambda word: str(word).lower().replace("ized", "ised"))


class Settings(ChannelSettings):
    """The output of `vamana emulate`. By default it uses χ_eff and the rate if it learnt them."""

    emulator: Annotated[Path, BeforeValidator(resolve_path)]
    chi_eff: StrictBool | None = None
    rate: Annotated[_Rate, choice(_Rate), _either_spelling] | None = None

    def channel(self, priors: Mapping[str, Range], folder: Path | None) -> Channel:
        if folder is None:
            raise InputError(
                "an emulator is a folder of yours, which is never read because a store names it. "
                "Give the study file with --study."
            )
        emulator, _ = read_emulator(self.emulator)
        trained, has_chi_eff = emulator.space.ranges, emulator.space.chi_eff_width is not None
        for key, is_asked, is_learnt in (
            ("chi_eff", self.chi_eff, has_chi_eff),
            ("rate", self.rate == "predicted", emulator.has_rate),
        ):
            if is_asked and not is_learnt:
                raise InputError(
                    f"{self.emulator} was trained on simulations without {key}. Remove the key "
                    f"{key}, or train it on a table with that column."
                )
        return EmulatedChannel(
            resolve_ranges(trained, priors, limits=trained),
            emulator,
            uses_chi_eff=has_chi_eff and self.chi_eff is not False,
            predicts_rate=emulator.has_rate and self.rate != "marginalised",
        )

    def build(self, context: Context) -> list[Model]:
        # Unlike the standard growth's, a simulation's kappa may shape the masses too.
        channels = (("population", self.channel(self.priors, context.folder)),)
        return [Parametric(self.kind, channels, context.reference, context.has_redshift)]

    def notes(self, model: Model) -> list[str]:
        emulator, scores = read_emulator(self.emulator)
        width = None if self.chi_eff is False else emulator.space.chi_eff_width
        low, high = emulator.space.mass_range
        return [
            "χ_eff not used" if width is None else f"χ_eff smoothed by {width:g}",
            f"rate {'predicted' if model.predicts_rate else 'marginalised'}",
            f"m1 from {low:.3g} to {high:.4g} and z up to {emulator.space.max_redshift:.3g}",
            f"ln R of degree {emulator.space.growth_degree} in ln(1 + z)",
            f"held-out KS distance {max(scores.distances.values()):.3f}, "
            f"where chance gives {scores.noise_distance:.3f}",
        ]
