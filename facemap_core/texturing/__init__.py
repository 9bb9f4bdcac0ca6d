"""Spending texels and bytes by importance, and baking maps from one layout or mesh to another."""
