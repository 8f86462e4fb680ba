"""Dask arrays and DataFrames as X. Dask is imported only once a user has passed one."""
