"""Model (1) of Zou, Yang and Zhu 2006: the effects that all genes share."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from pyquantbio._data import layout, values
from pyquantbio._data.description import describe
from pyquantbio._data.print_grid import blocks
from pyquantbio._design.terms import Names, as_list, codes_of, columns_of
from pyquantbio._record import steps
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.batched_fit import MOST_COLUMNS, MOST_DESIGN_VALUES, PooledFit, Pools, n_columns
from pyquantbio.stats.factors import combine, n_levels, per_level, ratio, sum_by


def remove_effects(
    adata: AnnData,
    groupby: str = "target",
    *,
    effects: Names | None = None,
    log_base: float | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Subtract the mean and the array, dye, pin and treatment effects, fitted over all spots at once.

    The fit is by least squares, on the values observed and with their precision weights. A second call
    starts again from the first one's input.

    Parameters
    ----------
    adata
        Samples, with log expression in a dense `X`.
    groupby
        The treatment: a column of `obs`, or an interaction such as ``"strain:diet"``.
    effects
        The other effects: columns of `obs` (or their interactions) and of `var`, all taken as labels. By
        default the array, the dye, and ``var["block"]`` as the pin. In one-colour data each row is an array.
    log_base
        The base of the values, which the result keeps. By default it is settled from the object.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy.

    ``X``
        The residuals, in float64.
    ``layers["with_effects"]``
        The input.
    """
    layer = values.before_effects(adata)
    source = values.matrix(adata, layer)
    if adata.isbacked or not isinstance(source, np.ndarray):
        fix = "adata.X = adata.X.toarray()" if sparse.issparse(source) else "adata = adata.to_memory()"
        raise InputError(
            f"remove_effects changes every value, so it needs X dense and in memory. Run {fix} first; "
            "single-cell data do not need this step."
        )
    data = describe(adata, layer=layer, log_base=log_base, prefer_counts=False)
    if data.kind == "counts":
        raise InputError("remove_effects needs log values, and X holds counts. Run pp.normalize first.")
    two_colour = data.two_colour
    if effects is None:
        of_rows = ["array", "dye"] if two_colour else []
        of_spots = [] if blocks(adata.var) is None else ["block"]
    else:
        of_rows, of_spots = _by_table(adata, as_list(effects))
    row_terms = columns_of(adata.obs, [groupby, *of_rows])
    spot_terms = columns_of(adata.var, of_spots)
    each_row = effects is None and not two_colour

    by_row = [codes_of(adata.obs, parts) for parts in row_terms.values()]
    by_row += [np.arange(adata.n_obs)] if each_row else []
    by_spot = [codes_of(adata.var, parts) for parts in spot_terms.values()]
    residuals = values.dense(data.matrix)
    residuals -= _fitted(residuals, data.weights, by_row, by_spot)

    params = {
        "groupby": next(iter(row_terms)),
        "obs_terms": row_terms,
        "var_terms": spot_terms,
        "each_row": each_row,
        "weighted": data.weights is not None,
        "log_base": 2**data.factor,
    }
    writes = {steps.X: residuals, ("layers", values.WITH_EFFECTS): np.array(source)}
    adata = steps.to_change(adata, copy)
    steps.commit(adata, "remove_effects", params=params, reads=[steps.X], writes=writes)
    return adata if copy else None


def _by_table(adata: AnnData, names: list[str]) -> tuple[list[str], list[str]]:
    """The effects of rows, and those of spots."""
    known = pd.DataFrame(columns=adata.obs.columns.union(adata.var.columns, sort=False))
    columns_of(known, names)  # so that a misspelt effect is matched against both tables
    of_spots = [n for n in names if layout.find_column(adata.var, n) and not layout.find_column(adata.obs, n)]
    return [name for name in names if name not in of_spots], of_spots


def _fitted(data: Floats, weights: Any, by_row: list[Codes], by_spot: list[Codes]) -> Floats:
    """Values that agree in every term share a fitted value, so the fit needs only their means and counts."""
    row_class, spot_class = combine(*by_row), combine(np.zeros(data.shape[1], dtype=np.intp), *by_spot)
    shape = n_levels(row_class), n_levels(spot_class)
    width = n_columns(by_row) + sum(map(n_levels, by_spot))
    if width > min(MOST_COLUMNS, MOST_DESIGN_VALUES // (shape[0] * shape[1])):
        raise InputError(
            f"These effects split the data into {shape[0]:,} kinds of row and {shape[1]:,} kinds of spot, "
            "which is too many to fit. Leave out the effect with most levels."
        )
    weight = np.isfinite(data) * (1.0 if weights is None else np.nan_to_num(values.dense(weights)))
    count, total = (
        sum_by(spot_class, sum_by(row_class, table).T).T.reshape(-1, 1)
        for table in (weight, weight * np.nan_to_num(data))
    )
    factors = [np.repeat(per_level(row_class, codes), shape[1]) for codes in by_row]
    factors += [np.tile(per_level(spot_class, codes), shape[0]) for codes in by_spot]
    pools = Pools(ratio(total, count), count, np.empty((len(count), 0, 1)), count.sum(axis=0))
    fitted = pools.mean - PooledFit(pools, factors).residuals()
    return fitted.reshape(shape)[row_class].take(spot_class, axis=1)
