"""Skin as five chromophores: the networks, edits of albedo maps, and skin tone from a photograph."""
