"""Checks of the samples against each other and against the model."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from pyquantbio._data import depth, quality, values
from pyquantbio._data.description import cells_in_sums
from pyquantbio._data.pseudobulk import N_CELLS
from pyquantbio._design.levels import could_be_labels, is_numeric
from pyquantbio._methods.observed import ObservedSamples
from pyquantbio._results.wording import series
from pyquantbio.report._check import Check
from pyquantbio.stats import sample_fit
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import n_levels, nested, ratio

SHIFT, OUTLIERS, SWAPS, BATCHES = (
    "Shifts between samples",
    "Outlying samples",
    "Swapped samples",
    "Missing batches",
)

_FEWEST_GENES, _MOST_GENES = 100, 2000
_FEWEST_COUNTS = 20  # below this, counting noise hides what the sample is like
_FEWEST_CELLS = 10
_LARGEST_SHIFT = 0.5  # in log2
_NOISIEST = 2.5
# How much nearer to another group than to its own a stray is, and how much further from its own than usual.
_CLEAR_STRAY, _CLEAR_AMONG_TELLING, _LIKELY_STRAY = (0.6, 1.5), (0.7, 1.5), (0.8, 1.25)
_SEPARATE = 1.4  # the same ratio for the typical sample of its group
_FEWEST_TELLING, _TELLING_GENES = 15, 50
_BATCH_SHARE, _LEAST_F, _APART = 0.3, 3, 0.95
_FEWEST_DF, _FEWEST_DF_FOR_HIDDEN = 3, 6
_MOST_COLUMNS, _MOST_LEVELS = 50, 100


def fit_checks(observed: ObservedSamples, derived: Collection[str]) -> Iterator[Check]:
    """Those that the samples allow. `derived` are the columns that were computed from the values."""
    if observed.data.two_colour:  # the check of dye labels finds outliers and swaps among slides
        yield from _slide_shifts(observed) if observed.design else ()
        return
    rows, logs = _well_measured(observed)
    if logs.shape[1] < _FEWEST_GENES or len(rows) < 2:
        return
    names, tested = observed.obs.index[rows], observed.design is not None
    if tested:  # the marker method allows for a shift
        yield _shift(sample_fit.shifts(logs), names, observed.data.kind == "counts")
    fit = sample_fit.OrdinaryFit.of(logs, observed.model[rows]).varying()
    if fit.df >= _FEWEST_DF and fit.values.shape[1] >= _FEWEST_GENES:
        yield _outliers(pd.Series(fit.noise_ratios(), names).dropna(), fit.df)
        if tested:
            yield from _batches(
                fit, observed.obs.iloc[rows].drop(columns=[*derived, *observed.terms], errors="ignore")
            )
    yield from _swaps(observed, rows)


def _well_measured(observed: ObservedSamples) -> tuple[Codes, Floats]:
    """The samples that are deep enough to judge, at the genes that are well measured in all of them."""
    logs, sizes = observed.at_spots, observed.effective_sizes
    rows = np.flatnonzero(np.isnan(logs).mean(axis=1) < 0.5)  # the others fail the check of missing values
    if (n_cells := cells_in_sums(observed.obs)) is not None:
        rows = rows[n_cells[rows] >= _FEWEST_CELLS]
    if not len(rows) or logs.shape[1] < _FEWEST_GENES:
        return rows, logs[rows, :0]
    if sizes is None:
        logs = sample_fit.without_gaps(logs[rows])
        genes = np.argsort(-np.median(logs, axis=0), kind="stable")
        if not observed.data.centred:  # the brighter half
            genes = genes[: max(len(genes) // 2, _FEWEST_GENES)]
        return rows, logs[:, quality.evenly(genes, _MOST_GENES)]
    share = np.median(values.dense(observed.matrix[:, observed.spots])[rows] / sizes[rows, None], axis=0)
    rows = rows[sizes[rows] * np.sort(share)[-_FEWEST_GENES] >= _FEWEST_COUNTS]
    genes = np.flatnonzero(share * sizes[rows].min(initial=sizes.max()) >= _FEWEST_COUNTS)
    return rows, logs[np.ix_(rows, quality.evenly(genes, _MOST_GENES))]


def _shift(shifts: Floats, names: pd.Index, of_counts: bool) -> Check:
    span = np.ptp(shifts)
    if span <= _LARGEST_SHIFT:
        said = f"The typical gene differs by at most {max(2**span - 1, 0.01):.0%} between any two samples."
        return Check(True, SHIFT, said)
    high, low, centre = shifts.argmax(), shifts.argmin(), np.median(shifts)
    order = np.argsort(-np.abs(shifts - centre), kind="stable")
    far = order[np.abs(shifts - centre)[order] > _LARGEST_SHIFT / 2]
    advice = "the samples are not on one scale: normalise them with pp.normalize, or read counts as counts"
    if of_counts:
        advice = (
            "their scaling factors do not suit the well-measured genes, as can happen among many zeros: "
            "leave out the shallowest samples, or choose other factors"
        )
    message = (
        f"The typical gene is {2**span:.2g} times as high in {names[high]} as in {names[low]}, so {advice}."
    )
    return Check(False, SHIFT, message, tuple(names[far]))


def _slide_shifts(observed: ObservedSamples) -> Iterator[Check]:
    slides, logs = observed.slides, observed.at_spots
    if slides is None or logs.shape[1] < _FEWEST_GENES:
        return
    ratios = pd.DataFrame(logs[slides.red] - logs[slides.green], slides.names)
    medians = ratios.median(axis=1).abs().sort_values(ascending=False, kind="stable")
    if (far := medians.index[medians > _LARGEST_SHIFT]).empty:
        yield Check(
            True, SHIFT, f"Every slide's median log ratio is within {max(medians.max(), 0.01):.2f} of zero."
        )
        return
    message = (
        f"The typical spot is up to {2 ** medians.max():.2g} times as bright in one channel as in the other "
        f"on {series(list(far))}: normalise within arrays, with pp.normalize."
    )
    yield Check(False, SHIFT, message, tuple(far))


def _outliers(noise: pd.Series, df: int) -> Check:
    # A few other samples can be unusually alike by chance.
    far = noise[noise > _NOISIEST * (1 + 1 / df)].sort_values(ascending=False, kind="stable")
    if far.empty:
        said = (
            f"No sample strays from the model more than {max(noise.max(), 1):.1f} times as far as the rest."
        )
        return Check(True, OUTLIERS, said)
    message = (
        f"{series([f'{name} ({times:.2g} times)' for name, times in far.items()])} "
        f"{'strays' if len(far) == 1 else 'stray'} much further from the model than the other samples: check "
        "for a failed or contaminated sample."
    )
    return Check(False, OUTLIERS, message, tuple(far.index))


def _swaps(observed: ObservedSamples, rows: Codes) -> Iterator[Check]:
    """A sample that is far from its own group, and much nearer to another."""
    rows = rows[observed.groups.codes[rows] >= 0]
    groups = observed.groups[rows].remove_unused_categories()
    codes = groups.codes.astype(np.intp)
    judged = np.bincount(codes)[codes] >= 3  # so that the rest of its group can outvote it
    if len(groups.categories) < 2 or not judged.any() or observed.slope:
        return
    # A unit that lies within one group would take up that group's wrong label, so it stays in the values.
    crossed = [block[rows] for block in observed.blocks if not nested(block[rows], codes)]
    nuisance = np.hstack([observed.fixed[rows], *map(sample_fit.indicators, crossed)])
    logs = sample_fit.without_nuisance(sample_fit.without_gaps(observed.at_spots[rows]), codes, nuisance)
    # The genes that vary most find a swap among few samples. Among many, those that tell the groups apart do;
    # they were chosen to favour the labels, so a lesser sign counts.
    telling, like = sample_fit.most_telling(logs, codes, _TELLING_GENES), np.full(len(codes), -1)
    views = [(sample_fit.most_variable(logs), _CLEAR_STRAY)]
    views += [(telling, _CLEAR_AMONG_TELLING)] * (telling.shape[1] >= _FEWEST_TELLING)
    for genes, clear in views:
        if (judged & (_likeness(genes, codes, *clear) >= 0)).any():
            like = _likeness(genes, codes, *_LIKELY_STRAY)  # one clear stray often has a partner
            break
    strays = {
        observed.obs.index[rows[row]]: f"labelled {groups[row]}, like {groups.categories[like[row]]}"
        for row in np.flatnonzero(judged & (like >= 0))
    }
    if not strays:
        yield Check(True, SWAPS, "No sample is much more like another group than its own.")
        return
    listed, verb = (
        series([f"{name} ({how})" for name, how in strays.items()]),
        "are" if len(strays) > 1 else "is",
    )
    message = f"{listed} {verb} much more like another group: check the sample sheet."
    yield Check(False, SWAPS, message, tuple(strays))


def _likeness(logs: Floats, groups: Codes, nearer: float, further: float) -> Codes:
    """The other group that each sample is like, or -1. Between groups that overlap, nothing can be told."""
    distance = sample_fit.distances_to_groups(logs, groups)
    own, nearest = distance[np.arange(len(groups)), groups], np.nanargmin(distance, axis=1)
    relative = pd.DataFrame(ratio(distance, own[:, None], np.nan))
    apart = relative.groupby(groups).median().to_numpy()[groups, nearest] > _SEPARATE
    return np.where(
        apart & (relative.min(axis=1) < nearer) & (own > further * np.nanmedian(own)), nearest, -1
    )


def _batches(fit: sample_fit.OrdinaryFit, others: pd.DataFrame) -> Iterator[Check]:
    """Any column of labels that the model lacks, and then a split of the samples that no column records."""
    shares: dict[str, float] = {}
    for name, column in list(others.drop(columns=[N_CELLS, *depth.SIZE_COLUMNS], errors="ignore").items())[
        :_MOST_COLUMNS
    ]:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        if (not is_numeric(column) or could_be_labels(column)) and n_levels(codes) <= _MOST_LEVELS:
            share, f = fit.explained_by(codes)
            shares |= {} if f == 1 else {str(name): share * (f > _LEAST_F)}
    if shares and shares[worst := max(shares, key=shares.__getitem__)] > _BATCH_SHARE:
        message = (
            f"The column {worst!r} explains {shares[worst]:.0%} of the variance that the model leaves in a "
            f"typical gene, but is not in the model: if it is a batch, add it with fixed={worst!r}."
        )
        yield Check(False, BATCHES, message, column=worst)
        return
    if fit.df >= _FEWEST_DF_FOR_HIDDEN:
        sides, apart = fit.split()
        smaller = others.index[sides == np.bincount(sides).argmin()]
        if len(smaller) >= 3 and apart > _APART and (share := fit.explained_by(sides)[0]) > _BATCH_SHARE:
            message = (
                f"{series(list(smaller))} differ from the other samples in a way that explains {share:.0%} "
                "of the variance that the model leaves: look for a batch, and add it to the model."
            )
            yield Check(False, BATCHES, message, tuple(smaller))
            return
    looked = [f"{series(list(shares))}"] * bool(shares)
    looked += ["any split of the samples in two"] * (fit.df >= _FEWEST_DF_FOR_HIDDEN)
    if looked:
        yield Check(True, BATCHES, f"The model leaves no large effect of {' or of '.join(looked)}.")
