"""The same estimators on Dask arrays and data frames."""
