"""The marker method of Huang et al. 2008."""
