"""The study's ``[sampler]`` table."""

import math
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    model_validator,
)

from vamana_workflow.configuration.fields import (
    Integer,
    Positive,
    Table,
    not_boolean,
)

__all__ = ["SamplerSettings"]

_MAX_ESS_PER_CHAIN = 8000


class SamplerSettings(Table):
    """When a fit is done, and its budget."""

    home = "under [sampler]"

    chains: Annotated[Integer, Field(ge=2, le=64)] = 4
    target_ess: Annotated[Integer, Field(ge=1)] = 1000
    evidence_error: Positive = 0.1
    evidence: bool = True
    prior_only: Annotated[bool, Field(strict=True)] = False
    max_variance: Annotated[
        float,
        Field(gt=0),
        BeforeValidator(not_boolean),
        PlainSerializer(lambda x: x if math.isfinite(x) else "inf", when_used="json"),  # not JSON
    ] = 1.0
    max_updates: Annotated[Integer, Field(ge=1, le=10**15)] = 10_000_000

    @model_validator(mode="before")
    @classmethod
    def _no_evidence_of_a_prior(cls, table: Any) -> Any:
        prior_only = isinstance(table, dict) and table.get("prior_only") is True
        return table | {"evidence": False} if prior_only else table  # it is 1 by definition

    @model_validator(mode="after")
    def _enough_chains(self) -> Self:
        if self.target_ess > _MAX_ESS_PER_CHAIN * self.chains:
            raise ValueError(
                f"target_ess is {self.target_ess}, but each of the {self.chains} chains gives at "
                f"most {_MAX_ESS_PER_CHAIN}. Add chains, or lower the target."
            )
        return self
