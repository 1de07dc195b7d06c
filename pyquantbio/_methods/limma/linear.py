"""``lmFit``, made quick for data with gaps, and the contrasts that those gaps leave without meaning."""

from typing import Any

import numpy as np

from pyquantbio import bridge
from pyquantbio._methods.limma.observed import Observed
from pyquantbio.stats.arrays import Codes, Floats, Mask

BY_GENE = ("coefficients", "stdev_unscaled", "sigma", "df_residual")
_FEWEST_TO_FIT_TOGETHER = 20


def linear_fit(found: Observed) -> dict[str, Floats]:
    """`BY_GENE`, and ``cov_coefficients``.

    One gap or spot weight makes lmFit loop over all its genes, so genes with the same gaps go apart.
    """
    if found.fit is not None:
        return found.fit
    seen, weights = _seen(found), found.weights
    by_spot = weights is not None and len(weights) > 1
    plain = np.flatnonzero(((weights == 1) | ~seen).all(axis=1)) if by_spot else np.arange(len(seen))
    if not len(plain) or (not by_spot and seen.all()):
        return _lm_fit(found, slice(None), slice(None), weights)

    n_genes, width = len(seen), found.design.shape[1]
    pieces: list[tuple[Codes, dict[str, Floats]]] = []
    left, pattern = np.ones(n_genes, bool), _patterns(seen[plain])
    for common in np.flatnonzero(np.bincount(pattern) >= _FEWEST_TO_FIT_TOGETHER):
        genes = plain[pattern == common]
        arrays = seen[genes[0]]
        if arrays.sum() > width == np.linalg.matrix_rank(found.design[arrays]):
            shared = None if weights is None or by_spot else weights[:, arrays]
            pieces.append((genes, _lm_fit(found, genes, arrays, shared)))
            left[genes] = False
    # A gene with the most gaps is always among these, for the covariance that limma gives a fit with gaps.
    left[seen.sum(axis=1).argmin()] = True
    rest = _lm_fit(found, left, slice(None), weights[left] if weights is not None and by_spot else weights)
    fit = {name: np.empty((n_genes, *rest[name].shape[1:])) for name in BY_GENE}
    for genes, piece in [*pieces, (np.flatnonzero(left), rest)]:
        for name in BY_GENE:
            fit[name][genes] = piece[name]
    return fit | {"cov_coefficients": rest["cov_coefficients"]}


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
    seen = _seen(found)[partial]
    _, first, pattern = np.unique(_patterns(seen), return_index=True, return_inverse=True)
    rows = []
    for arrays in seen[first]:
        information, axes = np.linalg.eigh(basis[arrays].T @ basis[arrays])
        rows.append(np.linalg.norm(axes[:, information < 1e-10].T @ directions, axis=0) > 1e-6)
    hidden[partial] = np.array(rows)[pattern]
    return hidden


def _seen(found: Observed) -> Mask:
    return np.isfinite(found.values) & (True if found.weights is None else found.weights > 0)


def _patterns(seen: Mask) -> Codes:
    packed = np.ascontiguousarray(np.packbits(seen, axis=1))
    return np.unique(packed.view(f"V{packed.shape[1]}"), return_inverse=True)[1].ravel()


def _lm_fit(found: Observed, genes: Any, arrays: Any, weights: Floats | None) -> dict[str, Floats]:
    return bridge.call(
        "limma_fit",
        y=found.values[genes][:, arrays],
        design=found.design[arrays],
        weights=weights,
        block=None if found.block is None else found.block[arrays],
        correlation=found.correlation,
    )
