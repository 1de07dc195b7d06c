"""The full mixed model of Zou, Yang and Zhu 2006."""
