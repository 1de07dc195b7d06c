"""The fitted lines as a table."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import special

from pyquantbio._methods.markers import comparisons


def quantile_lines(cmp: AnnData) -> pd.DataFrame:
    """The coefficients of `tl.quantile_regression`, as quantreg's ``summary(se="nid")`` prints them.

    Parameters
    ----------
    cmp
        Comparisons, after `tl.quantile_regression`.

    Returns
    -------
    A row for each ``other``, ``quantile`` and ``term``, with ``estimate``, ``se``, ``t`` and ``pvalue``.
    The terms are ``intercept`` and ``slope``, or for a spline ``knot1``, ``knot2`` and so on.
    """
    lines = comparisons.lines(cmp)
    n_terms = lines.coefficients.shape[2]
    terms = ["intercept", *(["slope"] if n_terms == 2 else (f"knot{index}" for index in range(1, n_terms)))]
    errors = np.asarray(cmp.obsm["standard_errors"])
    t = lines.coefficients / errors
    pvalue = 2 * special.stdtr(cmp.obs["n_fitted"].to_numpy()[:, None, None] - n_terms, -np.abs(t))
    index = pd.MultiIndex.from_product(
        [cmp.obs_names, lines.quantiles, terms], names=["other", "quantile", "term"]
    )
    columns = {"estimate": lines.coefficients, "se": errors, "t": t, "pvalue": pvalue}
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()}, index).reset_index()
