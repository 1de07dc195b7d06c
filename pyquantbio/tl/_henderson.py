"""The mixed-model F test of Zou, Yang and Zhu 2006, for every gene."""

from functools import partial
from typing import Literal

from anndata import AnnData

from pyquantbio._design import Request
from pyquantbio._design.terms import Names, gene_of_spot
from pyquantbio._methods.henderson.fit import HendersonOptions, fit
from pyquantbio._methods.run import run_test
from pyquantbio.errors import InputError, check_choice


def henderson(
    adata: AnnData,
    groupby: str,
    *,
    group: Names | None = None,
    reference: str | None = None,
    random: Names | None = None,
    fixed: Names = (),
    groups: Names | None = None,
    by: str | None = None,
    treatment: Literal["fixed", "random"] = "fixed",
    replicates: str | None = None,
    independent_spots: bool = False,
    weights: Literal["auto", "arrays"] | None = "auto",
    moderate: bool = True,
    layer: str | None = None,
    log_base: float | None = None,
    key_added: str = "henderson",
    copy: bool = False,
) -> AnnData | None:
    """Test every gene for differences between groups, against the unit that received the treatment.

    F comes from Henderson's method III, on the values that each gene has. Counts are filtered and scaled by
    edgeR and weighted by voom, and cells are first summed for each unit. The matrix may be dense, sparse,
    backed or Dask. ``moderate=False, weights=None`` is the paper's test, which takes logarithms as they are,
    even where they were made from counts. Read the result with ``get.results``.

    Parameters
    ----------
    adata
        Samples or cells, with counts or log expression. Precision weights are used.
    groupby
        The treatment: a column of `obs`, or an interaction such as ``"strain:diet"``.
    group, reference
        The groups to compare: `log2fc` is `group` minus `reference`. Of two groups, the first level is the
        reference by default. With only `reference`, every other group is compared with it.
    random
        Random terms, such as the donor. Two-colour data always have array and dye as well. With `None`,
        a column that looks like the treatment's unit is an error; ``[]`` says that there is none.
    fixed
        Terms to subtract. Measurements are covariates; ``"factor(x)"`` and ``"numeric(x)"`` say which.
    groups
        The groups to test; the others are only fitted. By default, all but a common reference.
    by
        A column of `obs`, such as the cell type. The test is repeated in each of its levels.
    treatment
        With ``"random"``, the groups are a sample of many. F is the same; the treatment gets a variance
        component, and the groups' effects are predictions, shrunk towards zero.
    replicates
        A column of `var` whose equal values are spots of one gene. They are averaged.
    independent_spots
        Take those spots as independent replicates instead, as the paper does.
    weights
        ``"auto"`` estimates a variance factor for each sample, slide or unit from the genes together, and
        uses the factors if they really differ. ``"arrays"`` always uses one for each array.
    moderate
        Shrink the denominators with limma's ``squeezeVar``, along a trend for sequencing data.
    layer
        The layer to test instead of `X`.
    log_base
        The base of log values, where the object does not show it.
    key_added
        The name of the result, ``key`` below.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Effects and variances are in log2, and each spot carries its gene's result. With
    `by`, or several groups against a reference, read the tables with ``get.results``.

    ``varm[key]``
        `F`, `df_num`, `df_den`, `pvalue`, `qvalue`, `status`, `var_residual` and `mean`. For two groups,
        also `log2fc`, `se`, `ci_low`, `ci_high` and `t`.
    ``varm[key + "_variance"]``
        The variance component of each term in ``uns[key]["random"]``.
    ``varm[key + "_effects"]``
        Each group in ``uns[key]["groups"]``, minus the mean of those groups.
    ``varm[key + "_rest_log2fc"]``, ``varm[key + "_rest_t"]``
        Each of those groups minus the mean of the others, and its t on `df_den` degrees of freedom.
    ``varm[key + "_error"]``
        The denominator of F and its degrees of freedom, before moderation.
    ``varm[key + "_gene"]``
        With `replicates`, a number that the spots of a gene share.
    ``obs[key + "_weight"]``
        Where weights were used, that of each row's array or unit. For summed cells, ``uns[key]["weights"]``.
    ``uns[key]``
        `model` and `error_term` as text, `groupby`, `groups`, `random`, `fixed`, the terms that are partly
        `confounded` with the treatment, whether the test was `weighted`, a sentence on any `unpaired`
        donors, and with `moderate`, `df_prior` and `var_prior` (its median, along a `trend`).
    """
    if independent_spots and replicates is None:
        raise InputError("independent_spots=True needs replicates=, the column of var that names the genes.")
    if weights is not None:
        check_choice("weighting", str(weights), ["auto", "arrays"])
    check_choice("kind of term", treatment, ["fixed", "random"])
    gene = None if replicates is None else gene_of_spot(adata, replicates)
    return run_test(
        adata,
        "henderson",
        partial(fit, HendersonOptions(gene, independent_spots, weights, moderate, treatment == "random")),
        Request(groupby, group, reference, groups, fixed, random),
        by=by,
        layer=layer,
        log_base=log_base,
        key=key_added,
        copy=copy,
        params={
            "treatment": treatment,
            "replicates": replicates,
            "independent_spots": independent_spots,
            "weights": weights,
            "moderate": moderate,
        },
        gene=gene,
        packages=["limma"] if moderate else [],
        keep_logs=weights is None and not moderate,
    )
