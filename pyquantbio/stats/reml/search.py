"""The best splits of all genes at once, by Newton's method within bounds (Bertsekas 1982)."""

from dataclasses import dataclass

import numpy as np

from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.reml.criterion import Criterion, Prior, Slopes
from pyquantbio.stats.reml.layout import Layout
from pyquantbio.stats.reml.products import ByGene, Products
from pyquantbio.stats.reml.small_matrices import diagonal, dot, inverse_root, solve

# Here a term's variance is millions of times the residual's, and the traces have half of their digits left.
LARGEST_SPLIT = 16.0
# Newton's method squares the error, so a last step of this size leaves one of about 1e-6.
LAST_STEP = 1e-3
# Added to the curvature, for a term of which a gene's values say nothing.
RIDGE = 1e-7

_SHORT_STEP, _BENT_STEP, _LONGEST_STEP = 0.01, 0.05, 2.0
_SHORTENING = 3
_NEAR_BOUND = 0.05
_MOST_STEPS = 100
_ROUNDING = 1e-13
_SHARP = 8.0  # a curvature that gives a split to about 0.5
_PRESENT, _FAR_SPLIT = 0.5, 5.0
_TYPICAL_SPLIT = 1.5
_SCOUTING_STEP = 0.6
_REAL_GAIN, _SMALL_GAIN, _LEAST_GAIN = 1e-4, 0.01, 1e-9
_RIDGE_END = 12.0


@dataclass(frozen=True)
class Minimum(ByGene):
    """`value` and the expected `curvature` along each split are those before the last, short step."""

    splits: Floats
    value: Floats
    curvature: Floats
    converged: Mask


def best_splits(layout: Layout, products: Products, thorough: bool) -> Minimum:
    """REML's splits.

    A small, unbalanced study can have two maxima, with a term present at one and absent at the other. So
    where the likelihood is flat, a `thorough` search starts again with each term switched off, or on.
    """
    flat = Prior.flat(*products.level_weight.shape)
    best = descend(layout, products, flat, first_splits(layout, products))
    for k in range(len(layout.terms) if thorough else 0):
        genes = np.flatnonzero(best.curvature[:, k] < _SHARP)
        start = best.splits[genes]
        start[:, k] = np.where(start[:, k] > _PRESENT, 0, _FAR_SPLIT)
        rough = descend(layout, products[genes], flat[genes], start, _SCOUTING_STEP).splits
        elsewhere = np.abs(rough - best.splits[genes]).max(axis=1) > _SCOUTING_STEP / 2
        genes = genes[elsewhere]
        other = descend(layout, products[genes], flat[genes], rough[elsewhere])
        better = other.value < best.value[genes] - _REAL_GAIN
        best[genes[better]] = other[better]
    return best


def first_splits(layout: Layout, products: Products) -> Floats:
    """From quadratic forms set equal to their expectations (Rao's MINQUE).

    That is one step of Fisher's scoring in the components. In a balanced design it gives Henderson's, which
    are REML's if none is negative.
    """
    shape = products.level_weight.shape
    at = Criterion(layout, products, Prior.flat(*shape), np.full(shape, _TYPICAL_SPLIT))
    slopes = at.slopes()
    step = -solve(free_root(slopes.expected, np.ones(shape, bool)), slopes.gradient) * at.stretch
    residual = np.maximum(1 - dot(at.scale_slope, step) / at.df, 0.01)
    ratios = np.maximum(at.ratios + step / residual[:, None], 0)
    return np.log1p(products.level_weight * ratios)


def descend(
    layout: Layout, products: Products, prior: Prior, start: Floats, last_step: float = LAST_STEP
) -> Minimum:
    """The minimum below `start`. A step that does not lower the criterion is shortened."""
    splits = np.clip(start, 0, LARGEST_SPLIT)
    if not splits.size:
        return Minimum(splits, np.zeros(len(splits)), splits, np.ones(len(splits), bool))
    slopes = Criterion(layout, products, prior, splits).slopes()
    found = Minimum(splits, slopes.value, diagonal(slopes.expected), np.ones(len(splits), bool))
    moving, step, gradient = np.arange(len(splits)), _newton_step(splits, slopes), slopes.gradient
    for _ in range(_MOST_STEPS):
        trial, length = np.clip(splits[moving] + step, 0, LARGEST_SPLIT), np.abs(step).max(axis=1)
        # On a ridge, as when the residual's variance nears zero, long steps gain nothing. An exact search
        # still follows it a good way, since the estimates and their df settle later than the criterion.
        unsettled = (last_step <= LAST_STEP) & (length > _SHORT_STEP) & (trial.max(axis=1) < _RIDGE_END)
        least_gain = np.where(unsettled, _LEAST_GAIN, min(last_step**2, _SMALL_GAIN))
        arrived = (length < last_step) | (np.abs(dot(gradient, step)) < least_gain)
        trusted = arrived & (length < max(last_step, _SHORT_STEP))
        splits[moving[trusted]] = trial[trusted]
        if arrived.any():
            left = ~arrived
            moving, trial, step, gradient = moving[left], trial[left], step[left], gradient[left]
            products, prior = products[left], prior[left]
        if not len(moving):
            break
        slopes = Criterion(layout, products, prior, trial).slopes()
        better = slopes.value - found.value[moving] <= _ROUNDING * np.abs(slopes.value)
        step = np.where(better[:, None], _newton_step(trial, slopes), step / _SHORTENING)
        gradient[better] = slopes.gradient[better]
        found[moving[better]] = Minimum(trial, slopes.value, diagonal(slopes.expected), better)[better]
    found.converged[moving] = False
    return found


def free_root(curvature: Floats, free: Mask) -> Floats:
    """The `inverse_root` of the curvature among the splits that are `free`."""
    return inverse_root(_among(curvature, free))


def _among(curvature: Floats, free: Mask) -> Floats:
    among = curvature * (free[:, None] & free[:, :, None])
    diagonal(among)[:] += RIDGE * free
    return among


def curvature_root(slopes: Slopes, free: Mask) -> tuple[Floats, Mask]:
    """The `free_root` of the Hessian, or of its expectation where the criterion is not convex; and where."""
    root = free_root(slopes.hessian, free)
    bent = ((diagonal(root) == 0) & free).any(axis=1)
    root[bent] = free_root(slopes.expected[bent], free[bent])
    return root, bent


def _newton_step(splits: Floats, slopes: Slopes) -> Floats:
    """A split that is pressed against a bound goes to it, and the others take Newton's step."""
    to_bound = np.where(slopes.gradient > 0, -splits, LARGEST_SPLIT - splits)
    free = np.abs(to_bound) > LAST_STEP
    step = _step_of(free, slopes, to_bound)
    # If a near bound cuts off most of one split's step, what is left of the whole step may lead uphill.
    cut = free & (np.abs(to_bound) < _NEAR_BOUND) & (step * to_bound > _SHORTENING * to_bound**2)
    if len(again := np.flatnonzero(cut.any(axis=1))):
        step[again] = _step_of((free & ~cut)[again], slopes[again], to_bound[again])
    longest = np.abs(step).max(axis=1, initial=_LONGEST_STEP)
    return step * (_LONGEST_STEP / longest)[:, None]


def _step_of(free: Mask, slopes: Slopes, to_bound: Floats) -> Floats:
    """Where the criterion is not convex, a level slope is no minimum, so the step also follows the bend."""
    root, bent = curvature_root(slopes, free)
    step = -solve(root, slopes.gradient)
    if bent.any():
        falling = np.linalg.eigh(_among(slopes.hessian[bent], free[bent])).eigenvectors[:, :, 0]
        step[bent] -= falling * np.copysign(_BENT_STEP, dot(falling, slopes.gradient[bent]))[:, None]
    return np.where(free, step, to_bound)
