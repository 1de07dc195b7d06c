"""The F test of Zou, Yang and Zhu 2006."""
