"""Training an emulator in a store, and reading it back."""

from vamana_workflow.emulator.emulating import emulate
from vamana_workflow.emulator.stored import read_emulator

__all__ = ["emulate", "read_emulator"]
