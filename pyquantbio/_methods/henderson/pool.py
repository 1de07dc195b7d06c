"""From a matrix of any size and storage to the pools that the test fits, in one pass.

A pool is a set of rows that agree in every factor. Least squares needs only these sums over the finite values
y of each gene, with weights w and covariates x:

    in each pool      n = sum 1      W = sum w      T = sum wy      Q = sum wy^2      S = sum x
    over all rows     sum xx'        sum xy

The pool's mean is T / W, and the scatter about the means is

    yy = Q - T^2 / W        xx = sum xx' - sum_pools SS' / n        xy = sum xy - sum_pools ST / n

Precision weights make each row a pool of its own, so w is 1 wherever a covariate varies within a pool.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from pyquantbio._data.sums import weighted_sums
from pyquantbio._data.values import BLOCK_VALUES, dense
from pyquantbio._design.terms import Terms
from pyquantbio._methods.henderson.log_values import LogValues
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.batched_fit import Pools, Scatter, batch_size
from pyquantbio.stats.factors import membership, n_levels, per_level, ratio, sum_by

MOST_SUMS = 500_000_000
# Complete genes in a batch. More would take fresh memory, which costs more than another factorisation.
_MOST_ALIKE = 7000


@dataclass(frozen=True)
class _Sums:
    """The sums above, with genes as the last axis. What no pool needs is None."""

    count: Floats
    total: Floats
    weight: Floats | None = None  # None where it is the count
    squares: Floats | None = None
    x: Floats | None = None  # pools, covariates
    xx: Floats | None = None
    xy: Floats | None = None

    def each(self, of_values: Callable[[Floats], Floats], of_rest: Callable[[Floats], Floats]) -> "_Sums":
        """With one function applied to the sums of y, and another to those that only count which y exist."""
        tables = {name: table for name, table in vars(self).items() if table is not None}
        return _Sums(
            **{n: (of_rest if n in ("count", "x", "xx") else of_values)(t) for n, t in tables.items()}
        )


class PooledMatrix:
    """Every gene's sums in each `pool`, which has a code for each row in use."""

    def __init__(self, values: LogValues, terms: Terms, pool: Codes) -> None:
        x = standardised(terms)
        if n_levels(pool) * (1 + x.shape[1]) * values.matrix.shape[1] > MOST_SUMS:
            raise InputError(
                f"The model splits the rows into {n_levels(pool):,} combinations, too many for "
                f"{values.matrix.shape[1]:,} genes. Test fewer genes, or use terms with fewer levels."
            )
        self._pool_x = sum_by(pool, x) / np.bincount(pool)[:, None]
        if values.precision is None:
            sums = _plain_sums(values, pool, x)
            self.level = _level(sums.total.sum(axis=0), sums.count.sum(axis=0), values)
        else:
            sums, self.level = _sums_of_weighted_rows(values)
        n_spots = np.ones(len(self.level), dtype=np.intp)
        if (gene := values.gene) is not None and values.independent_spots:
            added_up = partial(_by_gene, gene=gene)
            sums, n_spots = sums.each(added_up, added_up), np.bincount(gene)
        self._sums = sums
        # Complete genes with as many spots share their weights, and so one factorisation. The rest are 0.
        complete = (sums.count.sum(axis=0) == len(pool) * n_spots) & (values.precision is None)
        self._kind = np.where(complete, n_spots, 0)

    def split(self, n_columns: int, among: Codes | None = None) -> list[Codes]:
        """Genes to fit together."""
        parts: list[Codes] = []
        n_pools, n_covariates = self._pool_x.shape
        among = np.arange(len(self._kind)) if among is None else among
        for kind in np.flatnonzero(np.bincount(self._kind[among])):
            genes = among[self._kind[among] == kind]
            alike = max(1, min(_MOST_ALIKE, BLOCK_VALUES // n_pools))
            size = alike if kind else batch_size(n_pools, n_columns + n_covariates)
            parts += np.split(genes, np.arange(size, len(genes), size))
        return parts

    def pools(self, genes: Codes) -> Pools:
        """One of those batches. Each gene is centred, which keeps its sums of squares accurate."""
        alike = genes[:1] if self._kind[genes[0]] else genes  # for what does not depend on the values
        sums = self._sums.each(lambda table: _columns(table, genes), lambda table: _columns(table, alike))
        count = sums.count
        weight = count if sums.weight is None else sums.weight
        one_row_each = sums.squares is None and sums.weight is None
        mean = sums.total if one_row_each else ratio(sums.total, weight)
        centre = ratio(sums.total.sum(axis=0), weight.sum(axis=0))
        covariates, within, n_covariates = self._pool_x[:, :, None], None, self._pool_x.shape[1]
        if sums.squares is not None:
            xx, xy = np.zeros((n_covariates, n_covariates, 1)), np.zeros((n_covariates, 1))
            if sums.x is not None and sums.xx is not None and sums.xy is not None:
                covariates = ratio(sums.x, count[:, None])
                xx = sums.xx - np.einsum("pag,pbg->abg", sums.x, covariates)
                xy = sums.xy - np.einsum("pag,pg->ag", covariates, sums.total)
            within = Scatter(
                xx, xy, np.maximum(sums.squares - sums.total * mean, 0), np.maximum(count - 1, 0)
            )
        return Pools(mean - centre, weight, covariates, count.sum(axis=0), within, centre)


def as_index(genes: Codes) -> Codes | slice:
    """A run of genes as a slice, which is quicker."""
    return slice(genes[0], genes[-1] + 1) if genes[-1] - genes[0] < len(genes) else genes


def standardised(terms: Terms) -> Floats:
    """Rows by covariates, centred and scaled, which changes no fit and keeps sums of products accurate."""
    x = np.array(list(terms.covariates.values())).reshape(-1, len(terms.treatment)).T
    return ratio(x - x.mean(axis=0), np.ptp(x, axis=0))


def _plain_sums(values: LogValues, pool: Codes, x: Floats) -> _Sums:
    """Each sum is a sparse matrix of coefficients times the values, their squares, or their presence."""
    if _are_their_own_sums(values, pool):
        return _Sums(np.broadcast_to(1.0, values.matrix.shape), np.ascontiguousarray(values.matrix, float))
    n_pools, n_covariates = n_levels(pool), x.shape[1]
    codes = np.full(len(values.rows), -1)
    codes[values.rows] = pool
    member = membership(codes, n_pools)
    several = n_pools < len(pool) or values.independent_spots
    averaged = None if values.independent_spots else values.gene

    def summed(of_presence: Any, of_values: Any) -> Any:
        of_squares = member if several else None
        return weighted_sums(
            values.matrix, of_presence, of_values, of_squares, factor=values.factor, gene=averaged
        )

    if all((per_level(pool, covariate)[pool] == covariate).all() for covariate in x.T):
        found = summed(member, member)
        return _Sums(found.count, found.total, squares=found.squares)
    by_row = np.zeros((n_covariates, len(codes)))
    by_row[:, values.rows] = x.T
    x_in_pools = [membership(codes, n_pools, covariate) for covariate in by_row]
    products = sparse.csc_array((by_row[:, None] * by_row).reshape(-1, len(codes)))
    found = summed(
        sparse.vstack([member, *x_in_pools, products], format="csc"),
        sparse.vstack([member, sparse.csc_array(by_row)], format="csc"),
    )
    count, x_sums, xx = np.split(found.count, [n_pools, n_pools * (1 + n_covariates)])
    return _Sums(
        count,
        found.total[:n_pools],
        squares=found.squares,
        x=x_sums.reshape(n_covariates, n_pools, -1).swapaxes(0, 1),
        xx=xx.reshape(n_covariates, n_covariates, -1),
        xy=found.total[n_pools:],
    )


def _are_their_own_sums(values: LogValues, pool: Codes) -> bool:
    """Complete log2 values in memory, with each row a pool, need no copy."""
    plain = isinstance(values.matrix, np.ndarray) and values.factor == 1 and values.gene is None
    return (
        plain and np.array_equal(pool, np.arange(len(values.rows))) and bool(np.isfinite(values.matrix).all())
    )


def _sums_of_weighted_rows(values: LogValues) -> tuple[_Sums, Floats]:
    """The sums, and each gene's unweighted mean. The mean of a gene's spots has their mean weight."""
    y, precision = dense(values.matrix)[values.rows] * values.factor, dense(values.precision)[values.rows]
    seen = np.isfinite(y) & (precision > 0)
    count, y, weight = seen.astype(float), np.where(seen, y, 0), np.where(seen, precision, 0)
    if values.gene is not None and not values.independent_spots:
        count, total, weight = (_by_gene(table, values.gene) for table in (count, weight * y, weight))
        count, y, weight = np.sign(count), ratio(total, weight), ratio(weight, count)
    squares = weight * y**2 if values.independent_spots else None
    return _Sums(count, weight * y, weight, squares), _level(y.sum(axis=0), count.sum(axis=0), values)


def _level(total: Floats, count: Floats, values: LogValues) -> Floats:
    if values.gene is not None and values.independent_spots:
        total, count = _by_gene(total, values.gene), _by_gene(count, values.gene)
    return ratio(total, count, np.nan)


def _by_gene(table: Floats, gene: Codes) -> Floats:
    return np.ascontiguousarray(sum_by(gene, table.T).T)


def _columns(table: Floats, genes: Codes) -> Floats:
    index = as_index(genes)
    return table[..., index] if isinstance(index, slice) else table.take(index, axis=-1)
