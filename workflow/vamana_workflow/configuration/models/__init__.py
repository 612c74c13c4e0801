"""The study's ``[models]`` tables: a module for each kind, which builds its models."""

from importlib import import_module
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

from vamana_workflow.configuration.fields import choice
from vamana_workflow.configuration.models.base import Context, ModelSettings

__all__ = ["AnyModel", "Context", "ModelSettings", "settings_of_kind"]

# Each has a module of its name, with a class `Settings`.
_Kind = Literal["chirp_mass_mixture", "component_mass_mixture", "power_law_peak", "pbh", "emulator"]


def settings_of_kind(kind: Any) -> tuple[str, type[ModelSettings]]:
    """A kind in its usual spelling, and the class of its tables."""
    module = "own"
    if ":" not in str(kind):
        try:
            kind = module = choice(_Kind).func(kind)  # type: ignore[call-arg]
        except ValueError as error:
            raise ValueError(f'kind {error} A class of your own is "module:Class".') from None
    return kind, import_module(f"{__name__}.{module}").Settings


def _of_its_kind(table: Any, info: ValidationInfo) -> Any:
    if not isinstance(table, dict):
        return table
    kind, settings = settings_of_kind(table.get("kind", "chirp_mass_mixture"))
    return settings.model_validate(table | {"kind": kind}, context=info.context)


AnyModel = Annotated[SerializeAsAny[ModelSettings], BeforeValidator(_of_its_kind)]
