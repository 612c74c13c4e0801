"""``kind = "chirp_mass_mixture"``."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from vamana_core.models.chirp_mass_mixture import ChirpMassMixture
from vamana_core.models.mixture_prior import Preset, RedshiftEvolution, mixture_prior
from vamana_core.models.protocol import Model
from vamana_workflow.configuration.fields import Number, Prior, Sweep, Table, choice
from vamana_workflow.configuration.models.base import ComponentCounts, Context, ModelSettings
from vamana_workflow.jobs import blaming

__all__ = ["Settings"]


class _Priors(Table):
    """A preset, and the ranges that replace its own."""

    home = "in a model's priors"

    preset: Annotated[Preset, choice(Preset)] = "auto"
    chirp_mass_mean: Prior | None = None
    chirp_mass_relative_std: Prior | None = None
    spin_mean: Prior | None = None
    spin_std: Prior | None = None
    q_slope: Prior | None = None
    q_min: Prior | None = None
    kappa: Prior | None = None


class Settings(ModelSettings):
    """The chirp-mass mixture: one fit for each ``n_components`` and each ``r_eff``."""

    kind: str = "chirp_mass_mixture"
    priors: _Priors = Field(default_factory=_Priors)
    n_components: ComponentCounts = (5,)
    r_eff: Sweep[Annotated[Number, Field(ge=0, lt=1), AfterValidator(abs)]] = (0.0,)  # no −0.0
    redshift_evolution: Annotated[RedshiftEvolution, choice(RedshiftEvolution)] | None = None

    @field_validator("priors", mode="before")
    @classmethod
    def _preset_alone(cls, value: Any) -> Any:
        return {"preset": value} if isinstance(value, str) else value

    def build(self, context: Context) -> list[Model]:
        models: list[Model] = []
        for n_components in self.n_components:
            with blaming(f"N = {n_components}"):
                prior = mixture_prior(
                    self.priors.preset,
                    self.priors.model_dump(exclude={"preset"}, exclude_none=True),
                    n_components=n_components,
                    reference=context.reference,
                    redshift_evolution=self.redshift_evolution if context.has_redshift else "none",
                )
            models += [ChirpMassMixture(prior, context.reference, r_eff) for r_eff in self.r_eff]
        return models

    def notes(self, model: Model) -> list[str]:
        assert isinstance(model, ChirpMassMixture)
        return [
            f"preset {self.priors.preset}",
            f"redshift evolution {model.prior.redshift_evolution}",
            f"N = {', '.join(map(str, self.n_components))}",
            f"r_eff = {', '.join(f'{r_eff:g}' for r_eff in self.r_eff)}",
        ]
