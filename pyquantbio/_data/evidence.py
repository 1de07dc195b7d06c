"""What a sample of rows proves about the values. All functions take a dense sample, with NaN for gaps."""

import math

import numpy as np

from pyquantbio._data.values import LARGEST_LOG2
from pyquantbio.stats.arrays import Floats

BASES = (math.e, 2.0, 10.0)

# A few roundings in float32, which is what scanpy computes in.
_RELATIVE_ERROR = 4e-7
_MOST_DECIMALS = 6
_VALUES_TO_FIT = 24
_LARGEST_FIRST_COUNT = 3000
_ROWS_TO_FIT = 8
_CHANCE = 1e-4

_FEWEST_TO_CALL_COUNTS = 1000
# Counts and TPM run down to nothing. Mass spectrometers report nothing below a high threshold.
_FAINTEST_INTENSITY = 1000
_FAINTEST_ABOVE_ZERO = math.log2(100)
_FEWEST_GENES_TO_CALL_SCALED = 10
# Real cells have 0.3 to 0.5, and bulk samples of 200,000 reads about 0.01.
_DROPOUTS = 0.15


def are_counts(sample: Floats, size: int = _FEWEST_TO_CALL_COUNTS) -> bool:
    """Whole numbers from zero up. In a matrix of small `size`, small ones may be rounded logarithms."""
    if (sample[:, :100] % 1 > 0).any():  # which spares log values the rest
        return False
    rows = sample[~np.isnan(sample).all(axis=1)]
    if not (rows.size and rows.min() >= 0 and (rows == np.rint(rows)).all()):
        return False
    largest = rows.max()
    enough = largest > LARGEST_LOG2 or (largest > 1 and size >= _FEWEST_TO_CALL_COUNTS)
    return bool(enough and _faintest(rows) < _FAINTEST_INTENSITY)


def zeros_are_gaps(log2: Floats) -> bool:
    """Whether zeros lie so far below every measurement that they can only mean "not measured"."""
    if not ((log2 == 0).any() and (log2 > 0).any()) or (log2 < 0).any():
        return False
    if _faintest(log2) <= _FAINTEST_ABOVE_ZERO:
        return False
    # In a cell, one count is hundreds per million too, but many genes share that value.
    lowest = np.where(log2 > 0, log2, np.inf).min(axis=1, keepdims=True)
    repeats = np.count_nonzero(log2 == lowest) - np.isfinite(lowest).sum()
    return bool(repeats < 0.02 * np.count_nonzero(log2 > 0))


def _faintest(sample: Floats) -> float:
    return float(np.quantile(sample[sample > 0], 0.01))


def rounding(sample: Floats) -> float:
    """Half of the last digit, where the values were written with few decimals; or else 0."""
    stride = max(1, np.count_nonzero(sample > 0) // 500)
    some = np.concatenate([row[row > 0][::stride] for row in sample])
    for decimals in range(_MOST_DECIMALS):
        if (np.abs(some - some.round(decimals)) <= _RELATIVE_ERROR * some / 4).all():
            return 0.5 / 10**decimals
    return 0.0


def unlogged(logs: Floats, base: float, rounded: float) -> tuple[Floats, Floats]:
    """The x of positive values of log(1 + x), and a bound on its relative error."""
    linear = np.expm1(logs * math.log(base))
    error = _RELATIVE_ERROR * (1 + logs * math.log(base)) + rounded * math.log(base)
    return linear, error * (1 + 1 / linear)


def one_count(linear: Floats, error: Floats, chance: float = _CHANCE) -> float | None:
    """The u for which distinct ascending values are all whole multiples of u, beyond `chance`.

    If the first value is k counts, value j is k x_j / x_1 counts, to within that times the two relative
    errors. An arbitrary number lies so near a whole one with a probability of twice that margin.
    """
    ratios = linear[1:_VALUES_TO_FIT] / linear[0]
    margins = ratios * (error[1:_VALUES_TO_FIT] + error[0])
    first = np.arange(1.0, _LARGEST_FIRST_COUNT)
    for ratio, margin in zip(ratios, margins, strict=True):
        counts = first * ratio
        first = first[np.abs(counts - np.rint(counts)) <= first * margin]
        if not len(first):
            return None
    by_luck = first[0] ** 2 * np.minimum(2 * first[0] * margins, 1).prod()
    return float(linear[0] / first[0]) if by_luck < chance else None


def _distinct(sample: Floats) -> list[Floats]:
    """The smallest distinct positive values of some rows, where there are enough to show a pattern."""
    rows = sample[:: max(1, len(sample) // _ROWS_TO_FIT)]
    return [found for row in rows if len(found := _smallest(row[row > 0])) > 1]


def _smallest(row: Floats) -> Floats:
    """Only where values repeat must the whole row be sorted."""
    if len(row) > _VALUES_TO_FIT:
        lowest = np.unique(np.partition(row, _VALUES_TO_FIT)[:_VALUES_TO_FIT])
        if len(lowest) == _VALUES_TO_FIT:
            return lowest
    return np.unique(row)[:_VALUES_TO_FIT]


def logged_multiples(sample: Floats) -> dict[float, list[float]]:
    """The bases in which rows are log(1 + u times whole numbers), each with the u of those rows.

    Joined studies can have several bases.
    """
    if (sample < 0).any() or np.nanmax(sample, initial=0) > LARGEST_LOG2:
        return {}
    rows, rounded = _distinct(sample), rounding(sample)
    units = {base: [u for row in rows if (u := one_count(*unlogged(row, base, rounded)))] for base in BASES}
    if 2 * sum(map(len, units.values())) <= len(rows):
        return {}
    return {base: found for base, found in units.items() if len(found) >= max(1, len(rows) / 5)}


def are_units_of_counts(units: list[float]) -> bool:
    """One unit such as 0.1 for all rows is only the last digit of a table."""
    return not any(np.allclose(units, 10.0**-decimals, rtol=1e-3) for decimals in range(1, _MOST_DECIMALS))


def base_of_equal_totals(sample: Floats) -> float | None:
    """The one base in which every row of log(1 + x) has the same total of x, as TPM and CPM have."""
    rows = sample[(sample > 0).any(axis=1)][:_ROWS_TO_FIT]
    if len(rows) < 3 or not (rows >= 0).all() or rows.max() > LARGEST_LOG2:
        return None
    pairs = (np.expm1(rows[:2] * math.log(base)).sum(axis=1) for base in BASES)
    if all(np.ptp(pair) > 1e-3 * pair.mean() for pair in pairs):  # which spares most data the other rows
        return None
    totals = {base: np.expm1(rows * math.log(base)).sum(axis=1) for base in BASES}
    equal = [base for base, total in totals.items() if np.ptp(total) < 1e-4 * total.mean()]
    others_differ = sum(np.ptp(total) > 1e-2 * total.mean() for total in totals.values()) == len(BASES) - 1
    return equal[0] if equal and others_differ else None


def are_logs_of(counts: Floats, logs: Floats) -> bool:
    """Whether, in some base, each row of `logs` is log(1 + a multiple of that row of `counts`)."""
    positive = counts > 0
    if not positive.any() or (positive != (logs > 0)).any() or np.nanmax(logs) > LARGEST_LOG2:
        return False
    rounded = rounding(logs)
    rows = [(count[used], log[used]) for count, log, used in zip(counts, logs, positive, strict=True)]

    def proportional(count: Floats, log: Floats, base: float) -> bool:
        linear, error = unlogged(log, base, rounded)
        unit, surest = linear / count, error.argmin()
        return bool((np.abs(unit / unit[surest] - 1) <= 2 * error).all())

    return any(all(proportional(*row, base) for row in rows if len(row[0])) for base in BASES)


def are_scaled_counts(sample: Floats) -> bool:
    """Whether rows are multiples of counts, each by its own factor: scaled for depth, but not logged."""
    if (sample < 0).any():
        return False
    rows, rounded = _distinct(sample), rounding(sample)
    units = [unit for row in rows if (unit := one_count(row, _RELATIVE_ERROR + rounded / row))]
    return 2 * len(units) > len(rows) and len(np.unique(np.round(units, 4))) > max(2, len(units) / 2)


def have_unit_variance(genes: Floats) -> bool:
    """Whether most genes, over all rows, have an SD far nearer to 1 than sampling would leave it."""
    n = np.isfinite(genes).sum(axis=0)
    genes, n = genes[:, n > 2], n[n > 2]
    sd = np.nanstd(genes, axis=0)
    sd, n = sd[sd > 0], n[sd > 0]
    off = np.minimum(np.abs(sd - 1), np.abs(sd * np.sqrt(n / (n - 1)) - 1))
    return len(sd) >= _FEWEST_GENES_TO_CALL_SCALED and bool((off < 0.02 / np.sqrt(n)).mean() > 0.5)


def have_moved_zeros(sample: Floats) -> bool:
    """Whether each gene repeats a negative floor of its own, as the zeros of z-scored cells do."""
    floor = np.fmin.reduce(sample, axis=0)
    repeated = (floor < 0) & ((sample == floor).sum(axis=0) > max(2, len(sample) / 3))
    distinct = len(np.unique(floor[repeated]))
    return distinct >= max(_FEWEST_GENES_TO_CALL_SCALED, repeated.sum() / 4) and repeated.mean() > 0.3


def have_dropouts(sample: Floats) -> bool:
    """Whether the genes in the upper half of one row are often zero in others, as they are in cells."""
    rows = sample[(sample > 0).any(axis=1)]
    upper = rows >= np.nanmedian(np.where(rows > 0, rows, np.nan), axis=1, keepdims=True)
    return bool(np.average((rows == 0).mean(axis=0), weights=upper.sum(axis=0)) > _DROPOUTS)


def are_centred(sample: Floats) -> bool:
    """Whether genes lie round zero, so that the values say nothing of their level."""
    if np.count_nonzero(sample < 0) <= np.count_nonzero(sample >= 0) / 3:
        return False
    return bool(np.median(np.abs(np.nanmean(sample[:, np.isfinite(sample).any(axis=0)], axis=0))) < 0.5)
