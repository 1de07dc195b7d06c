"""The marker method of Huang et al. 2008 in one call."""

from collections.abc import Sequence

from anndata import AnnData

from pyquantbio.pp import compare
from pyquantbio.stats.zscores import QUANTILES
from pyquantbio.tl._consensus import consensus
from pyquantbio.tl._quantile_regression import quantile_regression
from pyquantbio.tl._zscores import zscores


def markers(
    adata: AnnData,
    groupby: str = "target",
    *,
    group: Sequence[str] | str,
    others: Sequence[str] | str | None = None,
    random: Sequence[str] | str | None = None,
    quantiles: Sequence[float] = QUANTILES,
    se: str = "nid",
    spline_df: int | None = None,
    rank_by: str | None = None,
    min_fold_change: float = 2,
    min_share: float = 0.1,
    quantile: float = 0.95,
    max_misses: int | None = None,
    min_intensity_quantile: float = 0.1,
    min_z_mean: float | None = None,
    max_z_sd: float | None = None,
    layer: str | None = None,
    log_base: float | None = None,
    n_jobs: int | None = None,
) -> AnnData:
    """Find the markers of one group: `pp.compare`, `quantile_regression`, `zscores` and `consensus`.

    Parameters
    ----------
    adata
        Normalised samples, counts or single cells, with a whole array or transcriptome. It is not changed.
    groupby, group, others, random, layer, log_base
        As in `pp.compare`.
    quantiles, se, spline_df, n_jobs
        As in `quantile_regression`.
    rank_by, min_fold_change, min_share, quantile, max_misses, min_intensity_quantile, min_z_mean, max_z_sd
        As in `consensus`.

    Returns
    -------
    Comparisons, with the results of all four steps. `get.markers` gives the ranked table.
    """
    cmp = compare(adata, groupby, group=group, others=others, random=random, layer=layer, log_base=log_base)
    quantile_regression(cmp, quantiles=quantiles, se=se, spline_df=spline_df, n_jobs=n_jobs)
    zscores(cmp)
    consensus(
        cmp,
        rank_by=rank_by,
        min_fold_change=min_fold_change,
        min_share=min_share,
        quantile=quantile,
        max_misses=max_misses,
        min_intensity_quantile=min_intensity_quantile,
        min_z_mean=min_z_mean,
        max_z_sd=max_z_sd,
    )
    return cmp
