"""How samples lie against each other and against a linear model. `logs` are samples by genes, in log2.

With the hat matrix H of the model, and df = n - rank, gene g has the residuals e_g = (I - H) y_g and the
residual sum of squares RSS_g. Medians over genes keep a few wild genes from deciding anything.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import n_levels, ratio

VARIABLE_GENES = 500  # as in limma's plotMDS
_FEWEST_COMPLETE = 200
_NO_VARIANCE = 1e-10
_TREND_BINS = 20
_BEYOND_DOUBT = 1e-5


def without_gaps(logs: Floats) -> Floats:
    """The complete genes. Where those are few, also the most complete others, with their means filled in."""
    gaps = np.isnan(logs).sum(axis=0)
    most = min(np.sort(gaps)[:_FEWEST_COMPLETE].max(initial=0), len(logs) // 2)
    kept = logs[:, gaps <= most]
    return np.where(np.isnan(kept), np.nanmean(kept, axis=0), kept)


def most_variable(logs: Floats, number: int = VARIABLE_GENES) -> Floats:
    """Those genes, each centred on its mean."""
    centred = logs - logs.mean(axis=0)
    return centred[:, np.argsort(-(centred**2).sum(axis=0), kind="stable")[:number]]


def principal_components(logs: Floats) -> tuple[Floats, Floats]:
    """The samples' first two scores over the most variable genes, and their shares of the variance."""
    centred = most_variable(without_gaps(logs))
    left, singular, _ = np.linalg.svd(np.pad(centred, ((0, 0), (0, 2))), full_matrices=False)
    scores = left[:, :2] * singular[:2]
    # The sign of a component is arbitrary, and would differ between machines.
    return scores * np.where(scores[0] > 0, -1, 1), ratio(singular[:2] ** 2, (singular**2).sum())


def shifts(logs: Floats) -> Floats:
    """Each sample's median difference from the median sample."""
    return np.median(logs - np.median(logs, axis=0), axis=1)


def running_median(x: Floats, y: Floats, most_bins: int = _TREND_BINS) -> tuple[Floats, Floats]:
    """The medians of both in bins of `x` that hold 50 points or more."""
    bins = np.array_split(np.argsort(x), np.clip(len(x) // 50, 1, most_bins)) if len(x) else []
    return np.array([np.median(x[each]) for each in bins]), np.array([np.median(y[each]) for each in bins])


def indicators(codes: Codes) -> Floats:
    """A column for each level. A row with the code -1 has none."""
    return np.equal.outer(codes, np.arange(n_levels(codes))).astype(float)


@dataclass(frozen=True)
class OrdinaryFit:
    """The least-squares fit of complete `logs`."""

    basis: Floats  # orthonormal, so that H = basis basis'
    values: Floats  # e

    @classmethod
    def of(cls, logs: Floats, model: Floats) -> "OrdinaryFit":
        basis = linalg.orth(model)
        return cls(basis, logs - basis @ (basis.T @ logs))

    @property
    def df(self) -> int:
        return len(self.basis) - self.basis.shape[1]

    @property
    def sums(self) -> Floats:
        return (self.values**2).sum(axis=0)

    def varying(self) -> "OrdinaryFit":
        """Without the genes that the model fits exactly."""
        return OrdinaryFit(self.basis, self.values[:, self.sums > _NO_VARIANCE])

    def noise_ratios(self) -> Floats:
        """How many times as noisy as the others each sample is; NaN for one that the model fits exactly.

        The externally studentised residual, with d_ig = e_ig^2 / (1 - H_ii), is

            t_ig^2 = d_ig (df - 1) / (RSS_g - d_ig)

        It has a t distribution on df - 1 degrees of freedom if sample i is like the rest. The ratio is the
        median of |t_ig| over genes, divided by that distribution's.
        """
        free = 1 - (self.basis**2).sum(axis=1)
        own = ratio(self.values**2, np.where(free > 1e-8, free, 0)[:, None], np.nan)
        t_squared = own * (self.df - 1) / (self.sums - own).clip(_NO_VARIANCE)
        return np.sqrt(np.median(t_squared, axis=1)) / special.stdtrit(self.df - 1, 0.75)

    def explained_by(self, codes: Codes) -> tuple[float, float]:
        """What a factor would add to the model: a share of the error variance, and the F ratio behind it.

        If its k new degrees of freedom take SS_g from RSS_g, then

            F_g = (SS_g / k) / ((RSS_g - SS_g) / (df - k))

        F is their median, divided by that of F(k, df - k). The error variance would fall by the share

            1 - df / (df - k + k F)

        which is 0 for a factor without effect. One that adds nothing, or leaves under two df, gives (0, 1).
        """
        columns = indicators(codes)
        left, singular, _ = np.linalg.svd(
            columns - self.basis @ (self.basis.T @ columns), full_matrices=False
        )
        new = left[:, singular > 1e-6]
        k, rest = new.shape[1], self.df - new.shape[1]
        if k == 0 or rest < 2:
            return 0.0, 1.0
        taken = ((new.T @ self.values) ** 2).sum(axis=0)
        f = np.median(taken / k / ((self.sums - taken).clip(_NO_VARIANCE) / rest)) / special.fdtri(
            k, rest, 0.5
        )
        return float(1 - self.df / (rest + k * f)), float(f)

    def split(self) -> tuple[Codes, float]:
        """The samples in two sets along the residuals' first component, and the share of its variance that
        lies between the sets. That share is about 0.64 for a normal spread, and 1 for two tight clusters."""
        scaled = self.values / np.sqrt(self.sums)
        scores = np.linalg.eigh(scaled @ scaled.T)[1][:, -1]
        ordered = np.sort(scores)
        # The cut that leaves the least variance within the sets, as 2-means would.
        sizes = np.arange(1, len(scores))
        between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (sizes * sizes[::-1])
        return (scores > ordered[between.argmax()]).astype(np.intp), float(between.max() / scores.var())


def without_nuisance(logs: Floats, groups: Codes, nuisance: Floats) -> Floats:
    """`logs` minus what the other terms explain, when fitted beside the groups."""
    own = OrdinaryFit.of(np.hstack([nuisance, logs]), indicators(groups)).values
    effects = linalg.pinv(own[:, : nuisance.shape[1]], atol=1e-8) @ own[:, nuisance.shape[1] :]
    return logs - nuisance @ effects


def most_telling(logs: Floats, groups: Codes, number: int) -> Floats:
    """The best of the genes that differ between the groups beyond doubt, by a one-way F test."""
    fit = OrdinaryFit.of(logs, indicators(groups))
    between, k = ((logs - logs.mean(axis=0)) ** 2).sum(axis=0) - fit.sums, n_levels(groups) - 1
    # The floor keeps genes that hardly vary at all from leading.
    f = ratio(between / k, fit.sums.clip(np.median(fit.sums)) / fit.df)
    best = np.argsort(-f, kind="stable")[:number]
    return logs[:, best[special.fdtrc(k, fit.df, f[best].clip(0)) < _BEYOND_DOUBT]]


def distances_to_groups(logs: Floats, groups: Codes) -> Floats:
    """Samples by groups: the median distance to the group's other samples, or NaN if there is none.

    Within its own group it is the lower median, so that one stray among three does not taint the other two.
    """
    from scipy.spatial.distance import pdist, squareform

    distance = squareform(pdist(logs))
    found = np.full((len(groups), n_levels(groups)), np.nan)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        found[:, group] = np.median(distance[:, members], axis=1)
        within = np.sort(distance[np.ix_(members, members)], axis=1)  # the first is the sample itself
        found[members, group] = within[:, len(members) // 2] if len(members) > 1 else np.nan
    return found
