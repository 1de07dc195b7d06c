"""The mixed-model F test of Zou, Yang and Zhu 2006, for every gene."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import fdtrc

from pyquantbio import bridge
from pyquantbio._data import values
from pyquantbio._design.terms import Names, Terms, gene_of_spot, resolve
from pyquantbio._methods.henderson.model import Model
from pyquantbio._methods.henderson.pool import Pool
from pyquantbio._record import steps
from pyquantbio._runtime.progress import track
from pyquantbio.errors import InputError, check_choice, listing, warn
from pyquantbio.stats.array_weights import array_weights
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.batched_fit import Fit
from pyquantbio.stats.fdr import benjamini_hochberg

MOST_WEIGHTED_ROWS = 10_000


def henderson(
    adata: AnnData,
    groupby: str,
    *,
    random: Names | None = None,
    fixed: Names = (),
    groups: Names | None = None,
    replicates: str | None = None,
    independent_spots: bool = False,
    weights: Literal["arrays"] | None = None,
    moderate: bool = False,
    layer: str | None = None,
    log_base: float | None = None,
    key_added: str = "henderson",
    copy: bool = False,
) -> AnnData | None:
    """Test every gene for differences between groups, against the unit that received the treatment.

    F comes from Henderson's method III, on the values that each gene has. The matrix may be dense,
    sparse, backed or Dask, and is read once, in blocks. Read the result with ``get.results``.

    Parameters
    ----------
    adata
        Samples, with log expression.
    groupby
        The treatment: a column of `obs`, or an interaction such as ``"strain:diet"``.
    random
        Random terms, such as the donor. Two-colour data always have array and dye as well. With `None`,
        a column that looks like the treatment's unit is an error; ``[]`` says that there is none.
    fixed
        Terms to subtract. A column of numbers is a covariate, unless it is a numbering (1, 2, 3, ...).
    groups
        The groups to test; the others are only fitted. By default, all but a common reference.
    replicates
        A column of `var` whose equal values are spots of one gene. They are averaged.
    independent_spots
        Take those spots as independent replicates instead, as the paper does.
    weights
        ``"arrays"`` estimates a weight for each array from all genes.
    moderate
        Shrink the denominators with limma's ``squeezeVar``. This starts R.
    layer
        The layer to test instead of `X`.
    log_base
        The base of the values. By default that of ``uns["log1p"]``, or else 2.
    key_added
        The name of the result, ``key`` below.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Effects and variances are in log2, and each spot carries its gene's result.

    ``varm[key]``
        `F`, `df_num`, `df_den`, `pvalue`, `qvalue`, `status` and `var_residual`.
    ``varm[key + "_variance"]``
        The variance component of each term in ``uns[key]["random"]``.
    ``varm[key + "_effects"]``
        Each group in ``uns[key]["groups"]``, minus the mean of those groups.
    ``varm[key + "_rest_log2fc"]``, ``varm[key + "_rest_t"]``
        Each of those groups minus the mean of the others, and its t on `df_den` degrees of freedom.
    ``varm[key + "_gene"]``
        With `replicates`, a number that the spots of a gene share.
    ``obs[key + "_weight"]``
        With `weights`, the weight of each row's array.
    ``uns[key]``
        `model` and `error_term` as text, `groupby`, `groups`, `random`, `fixed`, the terms that are
        partly `confounded` with the treatment, and with `moderate`, `df_prior` and `var_prior`.
    """
    key = steps.check_key(key_added)
    _check_options(adata, replicates, independent_spots, weights, copy)
    matrix, factor = values.matrix(adata, layer), values.log2_factor(adata, log_base)
    terms = resolve(adata.obs, groupby, random=random, fixed=fixed, groups=groups)
    gene = gene_of_spot(adata, replicates)
    n_spots = int(np.bincount(gene).max())
    model = Model(
        terms, cell_per_row=weights is not None, n_spots=n_spots, independent_spots=independent_spots
    )
    pooled = None if replicates is None else gene
    pool = Pool(matrix, terms, model.cell, factor=factor, gene=pooled, independent_spots=independent_spots)

    cell_weights = np.ones(model.cell.max() + 1) if weights is None else _weights(pool, model, terms)
    found = _test_genes(pool, model, cell_weights)
    status, testable = _status(found, model.df_num)
    error, df_den = (np.where(testable, found[name], np.nan) for name in ("denominator", "df_den"))
    prior: dict[str, float] = {}
    if moderate and testable.any():
        error[testable], df_den[testable], prior = _moderated(error[testable], df_den[testable])
    f, df_num = found["numerator"] / error, np.where(testable, found["df_num"], np.nan)
    pvalue = fdtrc(df_num, df_den, f)

    table = {
        "F": f,
        "df_num": df_num,
        "df_den": df_den,
        "pvalue": pvalue,
        "qvalue": benjamini_hochberg(pvalue),
    }
    table |= {"status": status, "var_residual": found["variance"][-1]}
    matrices = {
        "variance": found["variance"][:-1],
        "effects": found["effects"],
        "rest_log2fc": found["effects"] * found["against_rest"],
        "rest_t": found["effects"] / (found["unscaled_sd"] * np.sqrt(error)),
    }
    by_spot = slice(None) if replicates is None else gene
    writes: dict[steps.Slot, Any] = {("varm", f"{key}_{name}"): m.T[by_spot] for name, m in matrices.items()}
    writes["varm", key] = pd.DataFrame({n: column[by_spot] for n, column in table.items()}, adata.var_names)
    writes["uns", key] = _facts(terms, model) | prior
    if replicates is not None:
        writes["varm", f"{key}_gene"] = gene[:, None]
    if weights is not None:
        row_weights = np.full(adata.n_obs, np.nan)
        row_weights[terms.rows] = cell_weights
        writes["obs", f"{key}_weight"] = row_weights
    params = _resolved(terms, model) | {
        "replicates": replicates,
        "independent_spots": independent_spots,
        "weights": weights,
        "moderate": moderate,
        "layer": layer,
        "log_base": round(2**factor, 14),
    }
    _warn_of_gaps(terms, model, testable)
    if weights is not None and testable.any() and (cell_weights == 1).all():
        warn("Every array has weight 1: estimating weights needs two residual degrees of freedom or more.")
    adata = steps.to_change(adata, copy)
    versions = bridge.versions("limma") if prior else None
    reads = [steps.matrix_slot(layer)]
    steps.commit(adata, "henderson", key=key, params=params, reads=reads, writes=writes, versions=versions)
    return adata if copy else None


def _check_options(
    adata: AnnData, replicates: str | None, independent_spots: bool, weights: str | None, copy: bool
) -> None:
    steps.check_can_hold_results(adata, copy)
    if independent_spots and replicates is None:
        raise InputError("independent_spots=True needs replicates=, the column of var that names the genes.")
    if weights is not None:
        check_choice("weighting", str(weights), ["arrays"])
        if adata.n_obs > MOST_WEIGHTED_ROWS:
            raise InputError(
                f'weights="arrays" takes up to {MOST_WEIGHTED_ROWS:,} rows, and there are {adata.n_obs:,}. '
                "Single cells need no array weights: leave the option out."
            )


def _weights(pool: Pool, model: Model, terms: Terms) -> Floats:
    def residuals(weights: Floats) -> Iterator[tuple[Floats, Floats]]:
        for batch in pool.batches(model.design.n_columns):
            cells, count, spread = pool.cells(*batch, weights)
            fit = Fit(cells, model.design.factors)
            residual, leverage = fit.residuals()
            informative = (fit.df > 1) & (fit.rss > cells.rounding * cells.n_rows)
            yield (cells.weight * residual**2 + spread) * informative, count - leverage

    array = (terms.random | terms.fixed)[terms.technical[0]] if terms.technical else model.cell
    return array_weights(array, residuals)


def _test_genes(pool: Pool, model: Model, weights: Floats) -> dict[str, Any]:
    found: dict[str, Any] = {}
    batches = list(pool.batches(model.design.n_columns))
    for genes, n_spots in track(batches, "Testing genes", len(batches)):
        for name, part in model.test(pool.cells(genes, n_spots, weights)[0], weights).items():
            if name not in found:
                found[name] = np.empty((*part.shape[:-1], pool.n_genes), dtype=part.dtype)
            found[name][..., genes] = part
    return found


def _status(found: dict[str, Any], df_complete: int) -> tuple[pd.Categorical, Any]:
    """Why each gene was not tested in full, and whether it was tested."""
    untestable = {
        "no values": found["n_rows"] == 0,
        "groups cannot be compared": found["df_num"] == 0,
        "no error left": np.isnan(found["denominator"]),
        "constant": found["constant"],
        "no variation within groups": found["no_noise"],
        "error variance not positive": found["denominator"] <= 0,
    }
    cases = untestable | {"some groups not compared": found["df_num"] < df_complete}
    codes = np.select(list(cases.values()), range(len(cases)), len(cases))
    return pd.Categorical.from_codes(codes, [*cases, "ok"]), codes >= len(untestable)


def _moderated(variances: Floats, df: Floats) -> tuple[Floats, Floats, dict[str, float]]:
    squeezed = bridge.call("moderate_variances", variances=variances, df=df)
    prior = {"df_prior": float(squeezed["df.prior"][0]), "var_prior": float(squeezed["var.prior"][0])}
    # As in limma's eBayes, the prior cannot know more than all the genes together.
    return squeezed["var.post"], np.minimum(df + prior["df_prior"], df.sum()), prior


def _facts(terms: Terms, model: Model) -> dict[str, Any]:
    lists = {
        "groups": terms.tested,
        "random": list(terms.random),
        "fixed": [*terms.covariates, *terms.fixed],
        "confounded": model.confounded,
    }
    texts = {"model": model.formula, "error_term": model.error_term, "groupby": terms.groupby}
    return texts | {name: np.array(names, dtype=object) for name, names in lists.items()}


def _resolved(terms: Terms, model: Model) -> dict[str, Any]:
    return {
        "groupby": terms.groupby,
        "groups": terms.tested,
        "reference": terms.reference,
        "fixed": list(terms.fixed),
        "covariates": list(terms.covariates),
        "random": list(terms.random),
        "units": terms.units,
        "columns": terms.columns,
        "error_term": model.error_term,
    }


def _warn_of_gaps(terms: Terms, model: Model, testable: Any) -> None:
    if model.confounded:
        hidden = f" Not compared at all: {listing(model.untested)}." if model.untested else ""
        warn(
            f"{terms.groupby!r} is partly confounded with {listing(map(repr, model.confounded))}, so only "
            f"{model.df_num} of its degrees of freedom could be tested.{hidden}"
        )
    if not testable.all():
        warn(f"{(~testable).sum():,} of {len(testable):,} genes could not be tested; see the status column.")
