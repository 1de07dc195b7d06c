"""limma's linear models."""
