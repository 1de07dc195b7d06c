"""The general mixed model, for every gene."""

from functools import partial
from typing import Literal

from anndata import AnnData

from pyquantbio._design import Request
from pyquantbio._design.request import Contrasts
from pyquantbio._design.terms import Names
from pyquantbio._methods.reml.part import fit_study
from pyquantbio._methods.run import run_test
from pyquantbio.errors import check_choice


def reml(
    adata: AnnData,
    groupby: str | None = None,
    *,
    group: Names | None = None,
    reference: str | None = None,
    groups: Names | None = None,
    fixed: Names = (),
    random: Names | None = None,
    design: str | None = None,
    contrasts: Contrasts | None = None,
    by: str | None = None,
    moderate: bool = True,
    weights: Literal["auto"] | None = "auto",
    layer: str | None = None,
    log_base: float | None = None,
    key_added: str = "reml",
    copy: bool = False,
) -> AnnData | None:
    """Test every gene in a linear mixed model, fitted by restricted maximum likelihood (REML).

    It takes any nested or crossed random terms, unbalanced designs, missing values and a layer ``weight``
    of precision weights. Counts are filtered, scaled by TMM and given voom's weights; single cells are
    first summed for each unit. Read the result with ``get.results`` and ``get.variance_shares``.

    Parameters
    ----------
    adata
        Samples or cells, with counts or log expression.
    groupby
        The column of `obs` to test: groups, an interaction such as ``"strain:diet"``, or a measurement.
    group
        The group, or groups, to compare with `reference`. Without it or `contrasts`, the test is the F of
        all groups.
    reference
        The baseline: ``log2fc`` is positive where `group` is higher.
    groups
        The groups of the F test; the others are only fitted.
    fixed
        Terms to adjust for, such as a batch or an age.
    random
        Random terms, such as ``"donor"`` or ``"site/donor"``. Two-colour data always have array and dye as
        well. With `None`, a column that looks like a forgotten unit is an error; ``[]`` says there is none.
    design
        An lme4 formula instead of the keywords above, such as ``"~ age + dose + (1 | donor)"``.
    contrasts
        One, a list, or a dictionary by name. They are written in the levels of `groupby`, as in
        ``"(A + B)/2 - C"``, or in the coefficients of `design`.
    by
        A column, such as the cell type, in each level of which the test is repeated.
    moderate
        Share the size of the variance, and its split between the terms, across genes. With no random term
        this is limma's moderation.
    weights
        ``"auto"`` weights samples or units where their variances clearly differ, and sums of cells by how
        much they measured. ``moderate=False, weights=None`` gives lmerTest's numbers.
    layer
        The layer to test. By default the counts if there are any, or else `X`.
    log_base
        The base of log values, where nothing else settles it. Results are in log2.
    key_added
        The name of the result, ``key`` below.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy.

    ``varm[key]``
        `F`, `df_num`, `df_den`, `pvalue`, `qvalue`, `status`, `mean` and `var_residual`; for one contrast
        also `log2fc`, `se`, `ci_low`, `ci_high` and `t`.
    ``varm[key + "_variance"]``
        The gene's own variance component, before moderation, of each term in ``uns[key]["random"]``.
    ``varm[key + "_shares"]``
        The share of its variance that is due to each term in ``uns[key]["shares"]``.
    ``varm[key + "_effects"]``, ``varm[key + "_rest_log2fc"]``
        Each group in ``uns[key]["groups"]`` minus the mean of all, and of the others. The latter has
        ``_rest_t``, ``_rest_pvalue`` and ``_rest_qvalue`` beside it.
    ``obs[key + "_weight"]``
        Where samples or units were weighted, each row's weight.
    ``uns[key]``
        `model` as text, `groups`, `random`, `shares`, `weighted`, and with `moderate`, `df_prior`.
    """
    if weights is not None:
        check_choice("weighting", str(weights), ["auto"])
    return run_test(
        adata,
        "reml",
        partial(fit_study, moderate=bool(moderate), auto=weights is not None),
        Request(groupby, group, reference, groups, fixed, random, design, contrasts),
        by=by,
        layer=layer,
        log_base=log_base,
        key=key_added,
        copy=copy,
        params={"moderate": bool(moderate), "weights": weights},
        packages=["limma"] if moderate else [],
    )
