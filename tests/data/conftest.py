import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse


@pytest.fixture(scope="session")
def counted():
    """Makes 3 against 3 samples of counts. The second group is three times as deep, and fourfold higher in
    g0 to g2."""

    def make(seed=0, n_genes=300):
        random = np.random.default_rng(seed)
        means = np.tile(random.lognormal(5, 1, n_genes), (6, 1))
        means[:, :3] = 150
        means[3:, :3] *= 4
        means *= np.array([1, 0.9, 1.1, 3, 2.8, 3.3])[:, None]
        obs = pd.DataFrame({"condition": ["ctrl"] * 3 + ["trt"] * 3}, index=[f"s{n}" for n in range(6)])
        var = pd.DataFrame(index=[f"g{n}" for n in range(n_genes)])
        return ad.AnnData(random.poisson(means * random.gamma(400, 1 / 400, means.shape)) * 1.0, obs, var)

    return make


@pytest.fixture
def cells():
    """Sparse counts of 240 cells, from 6 donors and of 2 types, in no order."""
    random = np.random.default_rng(0)
    counts = random.poisson(random.lognormal(-1.2, 1.3, 400) * random.lognormal(0, 0.4, (240, 1)))
    donor = random.integers(6, size=240)
    obs = {
        "donor": pd.Categorical([f"d{n}" for n in donor]),
        "condition": pd.Categorical(np.where(donor < 3, "ctrl", "trt")),
        "type": pd.Categorical(random.choice(["B", "T"], 240)),
        "mito": random.random(240),
    }
    return ad.AnnData(sparse.csr_matrix(counts.astype(np.float32)), pd.DataFrame(obs).rename(index=str))
