"""How far rows that share a label agree, and how much that inflates a test which ignores the label.

The model is ``y = X b + level + cluster + noise``, where a cluster is the rows of one level in one group, and
the last three are random. Their variances are those of a typical gene, by Henderson's method III.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import combine, n_levels, ratio, sum_by

# A variance counts only where the genes together put it so many standard errors above zero.
_SURE = 3.5
_MOST_FROM_A_GENE = 4.0
# A level lies on one side of a contrast where this share of its rows' weights do not cancel.
_ONE_SIDED = 0.9
_SHUFFLES = 200


@dataclass(frozen=True)
class UnitEvidence:
    """`inflation` is the true variance of a contrast, over the variance that the test takes it to have."""

    inflation: float = 1.0
    correlation: float = 0.0  # of two rows of one cluster, from the variances that inflate
    across_groups: bool = False  # the clusters of one level agree with each other
    within_groups: bool = False  # the rows of one cluster agree more than those of its level


@dataclass(frozen=True)
class _Stratum:
    squares: Floats  # of each gene
    df: int


class _WithinFit:
    """Genes after the fixed terms `x` and a mean for each level of `codes`."""

    def __init__(self, y: Floats, x: Floats, codes: Codes) -> None:
        self._codes = codes
        basis, lengths, _ = linalg.svd(self._centred(x), full_matrices=False, lapack_driver="gesvd")
        self._basis = basis[:, lengths > 1e-7]
        y = self._centred(y)
        self.values = y - self._basis @ (self._basis.T @ y)
        self.squares = np.square(self.values).sum(axis=0)
        self.df = len(y) - n_levels(codes) - self._basis.shape[1]

    def beyond(self, fuller: "_WithinFit") -> _Stratum:
        """What a fuller model explains of these."""
        return _Stratum(np.maximum(self.squares - fuller.squares, 0), self.df - fuller.df)

    def trace(self, codes: Codes) -> float:
        """tr(Z'MZ): what a variance of 1 between the levels of `codes` adds to `squares`."""
        both = combine(self._codes, codes)
        in_means = (np.bincount(both)[both] / np.bincount(self._codes)[self._codes]).sum()
        return float(len(codes) - in_means - np.square(sum_by(codes, self._basis)).sum())

    def _centred(self, values: Floats) -> Floats:
        return values - (sum_by(self._codes, values) / np.bincount(self._codes)[:, None])[self._codes]


class GuardSample:
    """Some rows and genes of a study, which has `scale` times as many rows.

    `x` has the fixed terms, in columns of length one. Each of `tests` has orthonormal columns: the rows'
    weights in a contrast, or in those of an F test.
    """

    def __init__(self, y: Floats, x: Floats, treatment: Codes, tests: list[Floats], scale: float) -> None:
        self._y, self._x, self.treatment, self._tests, self._scale = y, x, treatment, tests, scale
        self._plain = _WithinFit(y, x, np.zeros_like(treatment))

    def agreement(self, levels: Codes) -> UnitEvidence:
        clusters = combine(levels, self.treatment)
        of_level, of_cluster, across_groups = self._variances(levels, clusters)
        if not of_level + of_cluster:
            return UnitEvidence()
        plain = self._plain
        taken = 1 + (of_level * plain.trace(levels) + of_cluster * plain.trace(clusters)) / plain.df
        found = [(0.0, 0.0)]
        for weights in self._tests:
            totals = sum_by(levels, weights)
            # A level on both sides is a block. It may be a confounder, but it is no unit.
            totals *= np.abs(totals) >= _ONE_SIDED * sum_by(levels, np.abs(weights))
            loads = np.array([np.square(totals).sum(), np.square(sum_by(clusters, weights)).sum()])
            loads /= weights.shape[1]
            # Every pair of rows in a cluster adds to its load, and the study has `scale` times as many.
            loads += np.maximum(loads - 1, 0) * (self._scale - 1)
            inflating = of_level * min(loads[0] / max(loads[1], 1e-9), 1) + of_cluster
            found.append(((1 + loads @ [of_level, of_cluster]) / taken, inflating / (1 + inflating)))
        return UnitEvidence(*max(found), across_groups, within_groups=of_cluster > 0)

    def chance(self, levels: Codes) -> float:
        """How often labels that are shuffled within each group agree as well. Genes move together, so in a
        small study any labels may seem to.
        """
        clusters, rng = combine(levels, self.treatment), np.random.default_rng(0)
        standard = ratio(self._plain.values, np.sqrt(self._plain.squares))
        by_group = np.argsort(self.treatment, kind="stable")
        shuffles = (np.lexsort((rng.random(len(levels)), self.treatment)) for _ in range(_SHUFFLES))
        seen, *others = (
            np.square(sum_by(clusters[by_group], standard[rows])).sum() for rows in [by_group, *shuffles]
        )
        return float(np.mean(np.array(others) >= seen * (1 - 1e-9)))

    def _variances(self, levels: Codes, clusters: Codes) -> tuple[float, float, bool]:
        """Of a level and a cluster, with the noise's as 1; and whether levels differ more than clusters."""
        plain, blocked = self._plain, _WithinFit(self._y, self._x, levels)
        full = blocked if n_levels(clusters) == n_levels(levels) else _WithinFit(self._y, self._x, clusters)
        full = full if full.df else blocked
        between_levels, between_clusters = plain.beyond(blocked), blocked.beyond(full)
        noise = _Stratum(full.squares, full.df)
        in_levels, in_clusters = plain.trace(clusters) - blocked.trace(clusters), blocked.trace(clusters)
        of_cluster = float(ratio(_excess(between_clusters, noise), in_clusters))
        beyond = max(_excess(between_levels, noise) - of_cluster * in_levels, 0) if between_levels.df else 0
        return (
            float(ratio(beyond, plain.trace(levels))),
            of_cluster,
            _excess(between_levels, between_clusters) > 0,
        )


def _excess(term: _Stratum, error: _Stratum) -> float:
    """What a term's sum of squares has beyond its error's share, in the median gene, in error variances."""
    total = term.squares + error.squares
    varies = total > 1e-12
    if not (term.df and error.df and varies.any()):
        return 0
    f = term.squares[varies] / term.df / (np.maximum(error.squares, 1e-9 * total)[varies] / error.df)
    scores = np.clip(special.ndtri(special.fdtr(term.df, error.df, f)), -_MOST_FROM_A_GENE, _MOST_FROM_A_GENE)
    if scores.sum() < _SURE * np.sqrt(len(scores)):
        return 0
    return term.df * max(float(np.median(f) / special.fdtri(term.df, error.df, 0.5)) - 1, 0)
