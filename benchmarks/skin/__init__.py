"""Accuracy and speed of `skin`."""
