"""Face contrast in portraits, after Cho, Pochon, Morel and Facciolo (arXiv 2610.26517)."""
