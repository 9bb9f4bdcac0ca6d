"""Races facemap3d against other decimators. See benchmarks/README.md."""
