import logging

from distributed import LocalCluster


def one_worker_cluster():
    """A cluster as a user might run one, here with its worker in this process."""
    return LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    )
