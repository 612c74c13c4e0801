"""Ways to get a Dask client and keep it in workers. Nothing here knows what the tasks compute."""

from vamana_cluster.batch import batch_pool
from vamana_cluster.errors import ClusterError, SetupError
from vamana_cluster.local import allotted_cpus, local_client
from vamana_cluster.pool import Pool, remote_client
from vamana_cluster.profile import Profile

__all__ = [
    "ClusterError",
    "Pool",
    "Profile",
    "SetupError",
    "allotted_cpus",
    "batch_pool",
    "local_client",
    "remote_client",
]
