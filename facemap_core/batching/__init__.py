"""`batch`: a chain of tasks over many assets, on local processes or on a Dask cluster."""
