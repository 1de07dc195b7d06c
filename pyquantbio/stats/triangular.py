"""Products, Cholesky roots and triangular solves for many genes at once.

Genes are the last axis of every array. What all genes share has length one there, and so costs one
factorisation and a few matrix products. Otherwise each step of the factorisation runs across all genes.
"""

import numpy as np

from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.factors import ratio

# A column with less than this share of its sum of squares left is a combination of earlier ones.
_ALIASED = 1e-10
# From so many equations and right-hand sides on, matrix products pay for moving the genes' axis.
_LARGE, _BLOCK = 32, 16


def dot(left: Floats, right: Floats) -> Floats:
    """Each gene's sum of products over the first axis."""
    return np.einsum("ig,ig->g", left, right)


def cross(left: Floats, right: Floats) -> Floats:
    """Each gene's ``left.T @ right``."""
    if left.shape[2] == 1:
        return np.tensordot(left[:, :, 0], right, (0, 0))
    return np.einsum("iag,ibg->abg", left, right)


def column_squares(matrix: Floats) -> Floats:
    """Each gene's sum of squares of each column."""
    return np.einsum("iag,iag->ag", matrix, matrix)


def cholesky(gram: Floats, scale: Floats) -> Floats:
    """Each gene's lower root of `gram`, with a column of zeros for each aliased column."""
    root = np.zeros_like(gram)
    for j in range(len(gram)):
        column = gram[j:, j] - np.einsum("ikg,kg->ig", root[j:, :j], root[j, :j])
        pivot = np.where(column[0] > _ALIASED * scale[j], column[0], np.inf)
        root[j:, j] = column / np.sqrt(pivot)
    return root


def not_aliased(root: Floats) -> Mask:
    """Which of each gene's columns `cholesky` kept."""
    return np.einsum("iig->ig", root) > 0


def forward(root: Floats, right: Floats) -> Floats:
    """Solve ``root @ x = right`` for each gene, with zeros in the rows of aliased columns."""
    if root.shape[2] == 1 < right.shape[2]:
        return cross(forward(root, np.eye(len(root))[:, :, None]).swapaxes(0, 1), right)
    if min(right.shape[:2]) >= _LARGE and right.shape[2] == root.shape[2] > 1:
        return _forward_by_blocks(root, right)
    inverse = ratio(1, np.einsum("iig->ig", root))
    solved = np.empty((*right.shape[:2], root.shape[2]))
    for j in range(len(root)):
        solved[j] = (right[j] - np.einsum("kg,kbg->bg", root[j, :j], solved[:j])) * inverse[j]
    return solved


def _forward_by_blocks(root: Floats, right: Floats) -> Floats:
    """With genes first, so that most of the work is each gene's own matrix product."""
    lower, solved = (np.moveaxis(each, 2, 0).copy() for each in (root, right))
    for start in range(0, len(root), _BLOCK):
        rows = slice(start, start + _BLOCK)
        size = len(root[rows])
        of_block = np.moveaxis(forward(root[rows, rows], np.eye(size)[:, :, None]), 2, 0).copy()
        solved[:, rows] = of_block @ (solved[:, rows] - lower[:, rows, :start] @ solved[:, :start])
    return np.moveaxis(solved, 0, 2)


def backward(root: Floats, right: Floats) -> Floats:
    """Solve ``root.T @ x = right``: read from its last row to its first, that is a lower triangle too."""
    return forward(root.swapaxes(0, 1)[::-1, ::-1], right[::-1])[::-1]
