"""Algebra on a stack of small matrices, one for each gene, in which no gene can raise an error."""

import numpy as np

from pyquantbio.stats.arrays import Floats

_SMALLEST_PIVOT = 1e-13  # as a share of the diagonal: less is rounding


def inverse_root(matrices: Floats) -> Floats:
    """The lower triangular R with R'R the inverse: the inverse of Cholesky's factor, a row at a time.

    A row whose pivot is not positive is zero, which leaves its variable out.
    """
    root = np.zeros_like(matrices)
    for i in range(matrices.shape[1]):
        diagonal = matrices[:, i, i]
        row = times(root[:, :i, :i], matrices[:, i, :i])
        pivot = diagonal - dot(row, row)
        scale = np.where(pivot > _SMALLEST_PIVOT * np.abs(diagonal), pivot, np.inf) ** -0.5
        root[:, i, :i] = np.einsum("gj,gjk->gk", row * -scale[:, None], root[:, :i, :i])
        root[:, i, i] = scale
    return root


def solve(root: Floats, vectors: Floats) -> Floats:
    """Given a matrix's `inverse_root`."""
    return np.einsum("gj,gjk->gk", times(root, vectors), root)


def times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("gij,gj->gi", matrices, vectors)


def dot(a: Floats, b: Floats) -> Floats:
    """The sum of products over all axes but the genes'."""
    axes = "ijkl"[: a.ndim - 1]
    return np.einsum(f"g{axes},g{axes}->g", a, b)


def outer(a: Floats, b: Floats) -> Floats:
    return np.einsum("gi,gj->gij", a, b)


def diagonal(matrices: Floats) -> Floats:
    """A view, which can be written to."""
    return np.einsum("gii->gi", matrices)
