"""Saliency maps against the FaceMap study's human observers."""
