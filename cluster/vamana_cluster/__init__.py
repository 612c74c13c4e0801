"""Ways to get a Dask client. Nothing here knows what the tasks compute."""

from vamana_cluster.local import allotted_cpus, local_client

__all__ = ["allotted_cpus", "local_client"]
