"""What the figures of `pl` and the report share."""
