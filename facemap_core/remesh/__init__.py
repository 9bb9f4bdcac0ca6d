"""Decimation. It takes importance as plain arrays and knows nothing of faces."""
