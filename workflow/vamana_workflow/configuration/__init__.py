"""The study file: its tables, their defaults and limits, and the messages for mistakes in it."""

from vamana_workflow.configuration.sampler import SamplerSettings
from vamana_workflow.configuration.study import Study, load_study

__all__ = ["SamplerSettings", "Study", "load_study"]
