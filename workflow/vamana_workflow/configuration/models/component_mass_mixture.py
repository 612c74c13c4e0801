"""``kind = "component_mass_mixture"``."""

from vamana_core.models.component_mass_mixture import ComponentMassMixture
from vamana_core.models.protocol import Model
from vamana_workflow.configuration.fields import Prior
from vamana_workflow.configuration.models.base import (
    ComponentCounts,
    Context,
    ModelSettings,
    refuse_growth,
)

__all__ = ["Settings"]


class Settings(ModelSettings):
    """The component-mass mixture: one fit for each ``n_components``."""

    priors: dict[str, Prior] = {}
    n_components: ComponentCounts = (5,)

    def build(self, context: Context) -> list[Model]:
        models = [
            ComponentMassMixture.with_ranges(self.priors, n_components, context.reference)
            for n_components in self.n_components
        ]
        if context.has_redshift:
            return list(models)
        refuse_growth(self.priors, "kappa_mean", "kappa_offset")
        return [model.without_growth() for model in models]

    def notes(self, model: Model) -> list[str]:
        return [f"N = {', '.join(map(str, self.n_components))}"]
