"""Yields a Dask client; knows nothing of the science."""
