"""Tests of gene sets, by limma's camera and fry."""
