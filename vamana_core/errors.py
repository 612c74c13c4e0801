"""The error that a user can put right."""

__all__ = ["InputError"]


class InputError(ValueError):
    """Bad input. The message names the input, the cause and the remedy."""
