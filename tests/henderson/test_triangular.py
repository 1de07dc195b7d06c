"""Triangular solves for many genes at once."""

import numpy as np
import pytest
from scipy.linalg import solve_triangular

from pyquantbio.stats.triangular import backward, cholesky, cross, forward, not_aliased


@pytest.mark.parametrize("size", [5, 32, 53])
def test_small_and_large_solves_are_lapacks_without_the_aliased_columns(size):
    rng = np.random.default_rng(size)
    columns, right = rng.normal(size=(3 * size, size, 4)), rng.normal(size=(size, size + 1, 4))
    columns[:, 2, 0], columns[:, -2, 1] = columns[:, 1, 0], 0
    gram = cross(columns, columns)
    root = cholesky(gram, np.einsum("iig->ig", gram))
    assert (~not_aliased(root)).sum(axis=0).tolist() == [1, 1, 0, 0]
    for solve, transposed in ((forward, "N"), (backward, "T")):
        found = solve(root, right)
        for gene, kept in enumerate(not_aliased(root).T):
            own = root[..., gene][np.ix_(kept, kept)]
            wanted = solve_triangular(own, right[kept, :, gene], transposed, lower=True)
            np.testing.assert_allclose(found[kept, :, gene], wanted, atol=1e-12)
            assert not found[~kept, :, gene].any()
