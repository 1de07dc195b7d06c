"""Quantile lines of M on A, solved by quantreg."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from pyquantbio import bridge
from pyquantbio._methods.markers import comparisons
from pyquantbio._methods.markers.fitting import SECONDS_PER_POINT_AND_LINE, Curves
from pyquantbio._methods.markers.profile import compare_facts
from pyquantbio._record import steps
from pyquantbio._runtime.parallel import run_tasks
from pyquantbio.errors import check_choice, listing, warn
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.quantile_curves import QuantileFit
from pyquantbio.stats.zscores import QUANTILES


def quantile_regression(
    cmp: AnnData,
    *,
    quantiles: Sequence[float] = QUANTILES,
    se: str = "nid",
    spline_df: int | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Fit each comparison's quantile lines: the exact solutions of quantreg's ``rq(M ~ A)``.

    Log ratios to a common reference have no intensity, so their lines are flat: ``rq(M ~ 1)``.

    Parameters
    ----------
    cmp
        Comparisons.
    quantiles
        Two or more, between 0 and 1.
    se
        ``nid`` gives quantreg's non-iid standard errors and its test of equal slopes. ``none`` skips them.
    spline_df
        Fit curves instead, the natural splines of ``rq(M ~ ns(A, df))``, where lines do not fit.
    n_jobs
        Workers for the comparisons. By default, as many as the job pays for.
    copy
        Return a changed copy instead of changing `cmp`.

    Returns
    -------
    ``None``, or the copy. `get.quantile_lines` gives the results as a table. Writes

    ``obsm["coefficients"]``, ``obsm["standard_errors"]``
        Comparisons by quantiles by terms. The terms are the intercept and the slope; for a spline, its
        height at the first knot and its rise from there to each later knot.
    ``obsm["knots"]``
        The spline's knots; for lines, the range of A.
    ``obs["n_fitted"]``, ``obs["se_status"]``
        The number of probes, and ``ok`` or why errors are missing.
    ``obs["slopes_F"]``, ``obs["slopes_df_num"]``, ``obs["slopes_df_den"]``, ``obs["slopes_pvalue"]``
        The test of equal slopes.
    ``uns["quantile_regression"]["quantiles"]``
        The quantiles, in rising order.
    """
    check_choice("error method", se, ("nid", "none"))
    curves = Curves.checked(quantiles, spline_df, compare_facts(cmp).get("flat", False))
    points, grid = comparisons.points(cmp), curves.quantiles
    tasks = [
        (f"The comparison with {other!r}", *points.row(row), se == "nid")
        for row, other in enumerate(cmp.obs_names)
    ]
    seconds = SECONDS_PER_POINT_AND_LINE * points.m.size * len(grid) * (3 if se == "nid" else 1)
    done = run_tasks(curves.fit, tasks, n_jobs=n_jobs, description="Fitting quantiles", seconds=seconds)
    fits, knots = zip(*done, strict=True)
    status = [_se_status(fit, grid) if se == "nid" else "not asked for" for fit in fits]
    if se == "nid" and (failed := sum(text != "ok" for text in status)):
        warn(
            f"{failed} of {len(fits)} comparisons lack some standard errors, which markers do not need; "
            "see obs['se_status']."
        )

    writes: dict[steps.Slot, Any] = {
        comparisons.COEFFICIENTS: np.array([fit.coefficients for fit in fits]),
        ("obsm", "standard_errors"): np.array([fit.standard_errors for fit in fits]),
        ("obsm", "knots"): np.array(knots),
        ("obs", "n_fitted"): points.fitted.sum(axis=1),
        ("obs", "se_status"): status,
        ("uns", "quantile_regression"): {"quantiles": grid},
    }
    for column in ("slopes_F", "slopes_df_num", "slopes_df_den", "slopes_pvalue"):
        writes["obs", column] = np.array([getattr(fit, column.lower()) for fit in fits], float)
    cmp = steps.to_change(cmp, copy)
    steps.commit(
        cmp,
        "quantile_regression",
        params={"quantiles": grid, "se": se, "spline_df": spline_df, "flat": curves.flat},
        reads=comparisons.POINTS,
        writes=writes,
        versions=bridge.versions("quantreg"),
    )
    return cmp if copy else None


def _se_status(fit: QuantileFit, quantiles: Floats) -> str:
    missing = quantiles[np.isnan(fit.standard_errors[:, 0])]
    return f"ties leave no density to estimate at quantile {listing(missing)}" if len(missing) else "ok"
