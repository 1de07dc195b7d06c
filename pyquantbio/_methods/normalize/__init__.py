"""Normalisation, and the effects that all genes share."""
