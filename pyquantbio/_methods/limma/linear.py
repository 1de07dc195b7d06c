"""``lmFit``, made quick for data with gaps, and the contrasts that those gaps leave without meaning."""

import numpy as np

from pyquantbio import bridge
from pyquantbio._methods.limma.observed import Observed
from pyquantbio.stats.arrays import Codes, Floats, Mask

BY_GENE = ("coefficients", "stdev_unscaled", "sigma", "df_residual")
_FEWEST_TO_FIT_TOGETHER = 20


def linear_fit(found: Observed) -> dict[str, Floats]:
    """`BY_GENE`, and ``cov_coefficients``."""
    if found.fit is not None:
        return found.fit
    batch, seen = _batches(found)
    return bridge.call(
        "limma_fit",
        y=found.values,
        design=found.design,
        weights=found.weights,
        block=found.block,
        correlation=found.correlation,
        batch=batch,
        seen=seen,
    )


def hidden_contrasts(found: Observed, coefficients: Floats, contrasts: Floats) -> Mask:
    """Genes by contrasts: where the contrast is not in the row space of the arrays that have a value.

    lmFit drops a coefficient of such a gene, and the others then stand for something else: without its
    baseline, a group would be set against the last one.
    """
    hidden = np.zeros((len(coefficients), contrasts.shape[1]), bool)
    partial = np.flatnonzero(np.isnan(coefficients).any(axis=1))
    if not len(partial):
        return hidden
    basis, root = np.linalg.qr(found.design)
    directions = np.linalg.solve(root.T, contrasts)
    directions /= np.linalg.norm(directions, axis=0)
    seen = found.seen[partial]
    first, pattern = _patterns(seen)
    rows = []
    for arrays in seen[first]:
        information, axes = np.linalg.eigh(basis[arrays].T @ basis[arrays])
        rows.append(np.linalg.norm(axes[:, information < 1e-10].T @ directions, axis=0) > 1e-6)
    hidden[partial] = np.array(rows)[pattern]
    return hidden


def _batches(found: Observed) -> tuple[Codes, Mask | None]:
    """One gap or spot weight makes lmFit loop over all its genes, so genes with the same gaps go apart.

    Each gene gets the number of its batch, or 0; and each batch a row with the arrays that it has.
    """
    seen, weights = found.seen, found.weights
    batch = np.zeros(len(seen), np.intp)
    if weights is not None and len(weights) > 1:
        plain = ((weights == 1) | ~seen).all(axis=1)
    else:
        plain = np.full(len(seen), not seen.all())
    plain[seen.sum(axis=1).argmin()] = False  # so that the covariance is limma's for a fit with gaps
    if not plain.any():
        return batch, None
    first, pattern = _patterns(seen[plain])
    common = np.flatnonzero(np.bincount(pattern) >= _FEWEST_TO_FIT_TOGETHER)
    arrays, width = seen[plain][first[common]], found.design.shape[1]
    whole = np.array([row.sum() > width == np.linalg.matrix_rank(found.design[row]) for row in arrays], bool)
    numbers = np.zeros(len(first), np.intp)
    numbers[common[whole]] = np.arange(whole.sum()) + 1
    batch[plain] = numbers[pattern]
    return batch, arrays[whole] if whole.any() else None


def _patterns(seen: Mask) -> tuple[Codes, Codes]:
    """The first gene with each pattern of gaps, and each gene's pattern."""
    packed = np.ascontiguousarray(np.packbits(seen, axis=1))
    _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True, return_inverse=True)
    return first, pattern.ravel()
