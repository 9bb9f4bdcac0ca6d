"""Errors, progress, safe writing and compiled-kernel helpers, shared by every layer."""
