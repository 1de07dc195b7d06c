"""The result: one schema for every test."""
