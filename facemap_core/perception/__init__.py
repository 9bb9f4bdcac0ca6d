"""Perception studies: distorted stimuli, the questions put to observers, and the scaling of their answers."""
