"""Makes the look-up table and the two networks of `facemap_core.chromophores`."""
