"""The record of steps: what was done to an object, and what each step read and wrote."""
