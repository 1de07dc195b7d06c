"""limma's linear models and moderated tests."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import values
from pyquantbio._design import Request
from pyquantbio._design.request import Contrasts
from pyquantbio._design.terms import Names, gene_of_spot
from pyquantbio._methods.limma.fit import TOP_TABLE, fit
from pyquantbio._methods.limma.options import Options
from pyquantbio._methods.run import run_test
from pyquantbio._results.chosen_genes import chosen_spots
from pyquantbio.errors import InputError


def limma(
    adata: AnnData,
    groupby: str | None = None,
    *,
    group: Names | None = None,
    reference: str | None = None,
    fixed: Names = (),
    random: Names | None = None,
    design: str | None = None,
    contrasts: Contrasts | None = None,
    by: str | None = None,
    trend: bool = False,
    robust: bool = False,
    lfc: float = 0,
    weights: Literal["arrays"] | None = None,
    replicates: str | None = None,
    pipeline: Literal["voom", "voomLmFit", "limma-trend"] = "voom",
    voom_span: float | None = None,
    genes: Iterable[Any] | None = None,
    factors: str | Iterable[float] = "TMM",
    layer: str | None = None,
    log_base: float | None = None,
    key_added: str = "limma",
    copy: bool = False,
) -> AnnData | None:
    """Fit a linear model to every gene and test it, with limma's own functions and defaults.

    Counts go through edgeR's ``filterByExpr`` and TMM, and ``voom``. Two-colour data are fitted as M values,
    and other log values as they are, with the precision weights of a layer ``weight``. ``lmFit``,
    ``contrasts.fit`` and ``eBayes`` follow. Read the result with ``get.results``.

    Parameters
    ----------
    adata
        Counts, or normalised log values.
    groupby
        The `obs` column to test: groups, an interaction such as ``"strain:diet"``, or measurements for a
        slope. Without `group`, `reference` or `contrasts`, three groups or more get the moderated F.
    group
        The group of interest, or several: ``logFC`` is positive where it is higher.
    reference
        The baseline, which need not be the slides' common reference.
    fixed
        Covariates, such as a batch, an age or the pairs. On two-colour data, ``"dye"`` fits a dye effect.
    random
        One unit whose samples are correlated, such as the donor: ``duplicateCorrelation`` and ``block``.
        Cells are summed for each unit. On two-colour data, ``"array"`` fits the channels separately, as
        ``lmscFit`` does. ``[]`` says that the rows are independent.
    design
        An R formula, such as ``"~ 0 + group + lane"``, instead of `groupby` and `fixed`.
    contrasts
        As in ``makeContrasts``: in the levels of `groupby`, or in the coefficients of `design`. One, a list,
        or a dict that names them. Several also get their joint F test.
    by
        A column in each of whose levels the test is repeated, such as the cell type.
    trend
        Let the prior variance depend on the mean level, as in ``eBayes``.
    robust
        Keep genes with outlying variances from distorting the prior, as in ``eBayes``.
    lfc
        Test for a change beyond this log2 fold change, with ``treat``.
    weights
        ``"arrays"`` estimates each sample's quality: ``arrayWeights``, or ``voomWithQualityWeights``.
    replicates
        A column of `var` whose equal values are spots of one gene, for limma's ``ndups``.
    pipeline
        For counts: ``"voom"``, edgeR's ``"voomLmFit"``, or ``"limma-trend"``.
    voom_span
        The span of voom's trend, by default limma's own. That was 0.5 before limma 3.66, so give 0.5 to
        repeat an analysis from that time.
    genes
        For counts, the genes to test instead of those of ``filterByExpr``: a mask, or names.
    factors
        For counts, a method of ``calcNormFactors`` (``"TMM"``, ``"TMMwsp"``, ``"RLE"``, ``"upperquartile"``,
        ``"none"``), or a normalisation factor for each sample. The object's own size factors replace TMM.
    layer
        The values to test. By default the counts behind `X`, or else `X` from before ``pp.remove_effects``.
    log_base
        The base of log values, where it cannot be told. Results are in log2.
    key_added
        The name of the result, ``key`` below.
    copy
        Return a copy instead of changing `adata`.

    Returns
    -------
    The copy if ``copy=True``, else None.

    ``varm[key]``
        The first test's ``logFC``, ``CI.L``, ``CI.R``, ``AveExpr``, ``t``, ``P.Value``, ``adj.P.Val``, ``B``
        and ``status``; and the fit's ``sigma``, ``df_residual``, ``df_prior``, ``s2_prior``, ``s2_post`` and
        ``df_total``. A test is NaN for an unexpressed gene, and where missing values hide the contrast.
    ``varm[key + "_coefficients"]``, ``varm[key + "_stdev_unscaled"]``
        The fit of the design, with a column for each of ``uns[key]["coefficients"]``.
    ``uns[key]``
        ``groupby``, ``group`` and ``reference`` where they apply; ``model`` and ``design`` in words;
        ``n_arrays``; ``df_prior`` and ``s2_prior`` (medians, where genes differ); ``contrasts``, and for each
        the number of genes ``up`` and ``down`` at an FDR of 5%; ``design_matrix`` and ``cov_coefficients``;
        with `random` or `replicates` the ``correlation``; for counts ``samples``, with each one's
        ``library_size`` and ``factor``.
    ``obs[key + "_weight"]``
        With ``weights="arrays"``, the samples' weights.
    """
    options = Options(pipeline, bool(trend), bool(robust), lfc, weights, replicates, voom_span)
    if isinstance(genes, int | np.integer):
        raise InputError("genes= takes a truth value for each gene, or a list of var_names.")
    if isinstance(factors, pd.Series):
        factors = factors.reindex(adata.obs_names)
    scaling = factors if isinstance(factors, str) else np.array([*factors], dtype=float)
    given = {"pipeline": pipeline != "voom", "genes": genes is not None, "factors": str(scaling) != "TMM"}
    given["voom_span"] = voom_span is not None
    return run_test(
        adata,
        "limma",
        partial(fit, options=options, count_options=[name for name, is_given in given.items() if is_given]),
        Request(groupby, group, reference, fixed=fixed, random=random, design=design, contrasts=contrasts),
        by=by,
        layer=layer or values.before_effects(adata),
        log_base=log_base,
        key=key_added,
        copy=copy,
        params=asdict(options),
        genes=None if genes is None else chosen_spots(adata, genes)[0],
        factors=scaling,
        shown=TOP_TABLE,
        gene=gene_of_spot(adata, replicates) if replicates else None,
        packages=("limma",),
    )
