"""The ways in which a cluster fails. Each message names the cause and the remedy."""

__all__ = ["ClusterError", "SetupError"]


class ClusterError(RuntimeError):
    """The cluster can do no more work."""


class SetupError(ClusterError):
    """The cluster cannot be had as it was asked for."""
