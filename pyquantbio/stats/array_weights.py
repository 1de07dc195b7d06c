"""One variance factor for each array or unit, estimated from the residuals of all genes.

Gene g's variance on array i is s_g^2 / w_i. With z the weighted residuals over the gene's residual SD, and m
their expected squares (one minus the leverage), the REML equations for w are

    sum_g z_gi^2 = sum_g m_gi        (Ritchie et al. 2006)

Where rows belong to units, z and m are those of each unit's mean residual, since those carry the test.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtri

from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.batched_fit import PooledFit, Pools, batch_size, n_columns
from pyquantbio.stats.factors import combine, n_levels, ratio, sum_by

# Pulls the log weights towards zero as much as a standard normal prior, for arrays that few genes inform.
_PRIOR_DF = 2
_TOLERANCE = 1e-4
_MOST_ROUNDS = 100
_ROUNDS_REMEMBERED = 6

# So many genes give each weight to about 3%, and more would only cost time.
_ENOUGH_GENES = 3000
# Factors really differ if chance would spread them as far this rarely.
_SIGNIFICANT = 0.01
# In three against three, two odd samples and a normal one look just like two good samples and a noisy one.
_FEWEST_CHANCE_DF = 4.5
_MOST_CORRELATED = 300  # rows or units whose correlations are looked at
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Residuals:
    """The genes in `batches` after the fit of `factors`, seen in each `unit` of their pools.

    `array` has a code for each unit, and units that share one share their factor.
    """

    batches: Sequence[Pools]
    factors: Sequence[Codes]
    unit: Codes
    array: Codes

    def standardised(self, weights: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For each batch: z, z^2 with any scatter within pools, and m. Uninformative genes have zeros."""
        for batch in self.batches:
            pools = batch.times(weights[self.unit])
            fit, inverse_size = PooledFit(pools, self.factors), ratio(1, sum_by(self.unit, pools.weight))
            z = sum_by(self.unit, pools.weight * fit.residuals()) * np.sqrt(inverse_size)
            squares, m = z**2, fit.left_of(self.unit) * inverse_size
            if pools.within:
                squares, m = (
                    squares + sum_by(self.unit, pools.within.yy),
                    m + sum_by(self.unit, pools.within.df),
                )
            total = squares.sum(axis=0)
            informative = (fit.df > 1) & (total > pools.rounding * pools.n_rows)
            precision = ratio(m.sum(axis=0), total) * informative
            yield z * np.sqrt(precision), squares * precision, m * informative

    def weights(self) -> Floats:
        """Each pool's weight."""
        return array_weights(self.array, lambda weights: (z[1:] for z in self.standardised(weights)))[
            self.unit
        ]

    def projection(self, units: Codes) -> Floats:
        """E[zz'] among `units`, under equal factors, for a gene with average weights."""
        weight = sum(batch.weight.mean(axis=1, keepdims=True) for batch in self.batches)
        covariates = self.batches[0].covariates.mean(axis=2, keepdims=True)
        indicators = (self.unit[:, None] == units).astype(float)
        pools = Pools(indicators, np.asarray(weight), covariates, np.zeros(1))
        products = indicators.T @ (weight * PooledFit(pools, self.factors).residuals())
        scale = np.sqrt(ratio(1, indicators.T @ weight))
        return scale * products * scale.T


def array_weights(array: Codes, residuals: Callable[[Floats], Iterable[tuple[Floats, Floats]]]) -> Floats:
    """Each row's weight, with a geometric mean of 1 over the arrays.

    Given the rows' weights, `residuals` yields, for batches of genes, each row's share of the weighted
    residual sum of squares and of its degrees of freedom, m. The first over the gene's mean square is z^2.
    """

    def correction(log_weights: Floats) -> Floats:
        seen, expected = np.full((2, len(log_weights)), float(_PRIOR_DF))
        for squares, df in residuals(np.exp(log_weights)[array]):
            precision = ratio(df.sum(axis=0), squares.sum(axis=0))
            seen += np.bincount(array, squares @ precision)
            expected += np.bincount(array, (df * (precision > 0)).sum(axis=1))
        step = np.log(expected / seen) - _PRIOR_DF * log_weights / expected
        return step - step.mean()

    return np.exp(_fixed_point(correction, np.zeros(array.max() + 1)))[array]


def weights_that_differ(residuals: Residuals) -> Floats | None:
    """The weights, shrunk by the share of their spread that could be chance; None unless they really differ.

    Genes move together, so a few shared patterns can make some samples look noisy and others precise, and
    weights fitted to those patterns give false positives. The same patterns also correlate samples that
    should be independent, which measures them: see `_spread_beyond_chance`.
    """
    array, n_arrays = residuals.array, n_levels(residuals.array)
    z, squares, m = zip(*residuals.standardised(np.ones(len(array))), strict=True)
    seen, expected = (np.sum([part.sum(axis=1) for part in parts], axis=0) for parts in (squares, m))
    departure = ratio(np.bincount(array, seen - expected), np.sqrt(2 * np.bincount(array, expected).clip(0)))
    # Most simulated data, and few genes, stop here: even independent genes would give such departures.
    if chdtrc(n_arrays - 1, departure @ departure) > _SIGNIFICANT:
        return None
    if residuals.batches[0].within:  # the spots of a gene then give most of the evidence
        return residuals.weights()
    ranked = np.argsort(departure[array], kind="stable")
    units = _evenly(ranked[expected[ranked] > _NEGLIGIBLE], _MOST_CORRELATED)
    products = sum((part[units] @ part[units].T for part in z), np.zeros((len(units), len(units))))
    beyond = _spread_beyond_chance(
        products, expected[units], residuals.projection(units), combine(array[units])
    )
    return residuals.weights() ** beyond if beyond > 0 else None


def sample_weights(
    values: Floats,
    precision: Floats | None,
    matrix: Floats,
    *,
    blocks: Sequence[Codes] = (),
    unit: Codes | None = None,
) -> Floats | None:
    """`weights_that_differ` for `values` of rows by genes, after fitting a design `matrix` and `blocks`."""
    seen = np.isfinite(values) if precision is None else np.isfinite(values) & (precision > 0)
    level = ratio(np.where(seen, values, 0).sum(axis=0), seen.sum(axis=0))
    factors, genes = [np.zeros(len(values), dtype=np.intp), *blocks], representative(level)
    size, batches = batch_size(len(values), matrix.shape[1] + n_columns(factors)), []
    for part in np.split(genes, np.arange(size, len(genes), size)):
        weight = np.where(seen[:, part], 1.0 if precision is None else precision[:, part], 0)
        centred = np.where(seen[:, part], values[:, part] - level[part], 0)
        batches.append(
            Pools(centred, weight, matrix[:, :, None], seen[:, part].sum(axis=0), None, level[part])
        )
    unit = np.arange(len(values)) if unit is None else unit
    return weights_that_differ(Residuals(batches, factors, unit, np.arange(n_levels(unit))))


def representative(level: Floats) -> Codes:
    """Enough genes for the weights, spread evenly over their mean levels, whatever their order."""
    return np.sort(_evenly(np.argsort(level), _ENOUGH_GENES))


def _evenly(ordered: Codes, most: int) -> Codes:
    return ordered[np.linspace(0, len(ordered) - 1, min(most, len(ordered))).round().astype(int)]


def _spread_beyond_chance(products: Floats, expected: Floats, projection: Floats, array: Codes) -> float:
    """1 - (F*/F)^2, for the part of D = sum_g (zz' - M) that factors explain. F* is just significant.

    M is the `projection`, of rank d. Array i's factor moves D along M E_i M, where E_i picks its rows.
    Regressing D on those matrices explains u'(M*M)^- u of its squares, with u the diagonal of D, both summed
    by array. The rest of D's d(d + 1)/2 free entries is what genes that move together give by chance.
    """
    # Where a unit shares its slides with other rows, E[zz'] is only a multiple of a projection.
    projection = projection * ratio(projection.trace(), (projection**2).sum())
    diagonal = projection.diagonal()
    n_genes = np.sqrt(ratio(expected, diagonal))  # for each row, as missing values differ
    excess = products - n_genes[:, None] * projection * n_genes
    sizes, axes = np.linalg.eigh(sum_by(array, sum_by(array, projection**2).T))
    told_apart = sizes > _NEGLIGIBLE * sizes.max()
    explained = ((np.bincount(array, excess.diagonal()) @ axes[:, told_apart]) ** 2 / sizes[told_apart]).sum()
    rank = diagonal.sum()
    df_factors, df_chance = told_apart.sum() - 1, rank * (rank + 1) / 2 - told_apart.sum()
    if df_factors < 1 or df_chance < _FEWEST_CHANCE_DF:
        return 0.0
    chance = max((excess**2).sum() - explained, _NEGLIGIBLE * explained) / df_chance
    return float(1 - (fdtri(df_factors, df_chance, 1 - _SIGNIFICANT) * chance * df_factors / explained) ** 2)


def _fixed_point(correction: Callable[[Floats], Floats], x: Floats) -> Floats:
    """Anderson's acceleration. Plain iteration crawls where a precise array is fitted almost exactly."""
    points: list[Floats] = []
    steps: list[Floats] = []
    for _ in range(_MOST_ROUNDS):
        step = correction(x)
        if np.abs(step).max() < _TOLERANCE:
            break
        if steps and step @ step > 2 * steps[-1] @ steps[-1]:  # the last jump overshot
            points, steps = [], []
        points, steps = [*points, x + step][-_ROUNDS_REMEMBERED:], [*steps, step][-_ROUNDS_REMEMBERED:]
        mix = np.linalg.lstsq(np.diff(steps, axis=0).T, step)[0]
        jump = -mix @ np.diff(points, axis=0)
        x = points[-1] + jump / max(1, np.abs(jump).max())
    return x
