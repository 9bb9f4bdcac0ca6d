"""Making Gaussian splats from a surface, reducing a capture, and refining either."""
