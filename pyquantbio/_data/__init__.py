"""The data: what the values are, and how to read them from any storage."""
