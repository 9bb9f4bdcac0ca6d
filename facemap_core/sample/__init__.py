"""The sample head, built at run time from CC0 data."""
