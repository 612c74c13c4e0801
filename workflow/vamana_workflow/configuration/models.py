"""The study's ``[models]`` tables."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    field_validator,
)

from vamana_core.models.mixture_prior import Preset, RedshiftEvolution
from vamana_workflow.configuration.fields import Integer, Number, Range, Sweep, Table, choice

__all__ = ["MixturePriorSettings", "MixtureSettings"]

_Kind = Literal["chirp_mass_mixture"]


class MixturePriorSettings(Table):
    """A preset, and the ranges that replace its own."""

    home = "in a model's priors"

    preset: Annotated[Preset, choice(Preset)] = "auto"
    chirp_mass_mean: Range | None = None
    chirp_mass_relative_std: Range | None = None
    spin_mean: Range | None = None
    spin_std: Range | None = None
    q_slope: Range | None = None
    q_min: Range | None = None
    kappa: Range | None = None

    def overrides(self) -> dict[str, tuple[float, float]]:
        """The ranges that were given, by parameter."""
        return self.model_dump(exclude={"preset"}, exclude_none=True)


class MixtureSettings(Table):
    """The chirp-mass mixture: one fit for each ``n_components`` and each ``r_eff``."""

    home = "under [models.<label>]"

    kind: Annotated[_Kind, choice(_Kind)] = "chirp_mass_mixture"
    priors: MixturePriorSettings = Field(default_factory=MixturePriorSettings)
    n_components: Sweep[Annotated[Integer, Field(ge=1, le=50)]] = (5,)
    r_eff: Sweep[Annotated[Number, Field(ge=0, lt=1), AfterValidator(abs)]] = (0.0,)  # no −0.0
    redshift_evolution: Annotated[RedshiftEvolution, choice(RedshiftEvolution)] | None = None

    @field_validator("priors", mode="before")
    @classmethod
    def _preset_alone(cls, value: Any) -> Any:
        return {"preset": value} if isinstance(value, str) else value
