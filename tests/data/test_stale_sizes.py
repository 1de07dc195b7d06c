"""Library sizes that pyquantbio stored are not used on other counts."""

import anndata as ad
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support import round_trip

import pyquantbio as pqb
from pyquantbio._data.description import describe
from pyquantbio.errors import InputError

SIZE = "effective_library_size"
STALE = "computed from other counts"


@pytest.fixture
def samples():
    samples = pqb.datasets.simulate_counts(n_genes=1000, n_donors=8, rng=0)
    pqb.pp.normalize(samples)
    return samples


def thinned(samples, rows):
    counts = np.array(samples.layers["counts"], dtype=float)
    counts[rows] = np.random.default_rng(0).binomial(counts[rows].astype(int), 0.4)
    samples.X, samples.layers["counts"] = counts.copy(), counts
    return samples


def typical_change(samples):
    pqb.tl.limma(samples, "condition")
    return pqb.get.results(samples)["logFC"].median()


def test_a_group_that_was_downsampled_does_not_come_out_lower(samples):
    thinned(samples, np.asarray(samples.obs["condition"] == "treated"))
    for test in (pqb.tl.limma, pqb.tl.reml, pqb.tl.henderson):
        with pytest.raises(InputError, match=STALE):
            test(samples, "condition")
    unchecked = ad.AnnData(samples.X, obs=samples.obs)
    assert typical_change(unchecked) == pytest.approx(np.log2(0.4), abs=0.1)
    again = pqb.pp.normalize(samples, copy=True)
    del samples.obs[SIZE]
    assert [typical_change(again), typical_change(samples)] == pytest.approx([0, 0], abs=0.05)


@pytest.mark.parametrize("storage", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_one_edited_sample_is_named_after_slicing_renaming_and_a_file(samples, storage, tmp_path):
    part = samples[::-1][1:, ::-2].copy()
    part.obs_names = [f"s{place}" for place in range(part.n_obs)]
    part.layers["counts"][2] *= 2  # X is still their logarithm, up to a factor
    part.layers["counts"] = storage(part.layers["counts"])
    with pytest.raises(InputError, match="for s2\\. "):
        describe(round_trip(part, tmp_path))


def test_counts_that_stay_on_disk_are_checked(samples, tmp_path):
    thinned(samples, [1]).write_h5ad(tmp_path / "counts.h5ad")
    with pytest.raises(InputError, match=STALE):
        describe(ad.read_h5ad(tmp_path / "counts.h5ad", backed="r"))


def test_sums_of_samples_are_checked(samples):
    sums = pqb.pp.pseudobulk(samples, ["donor", "condition"])
    assert describe(sums).size_factors is not None
    with pytest.raises(InputError, match=STALE):
        describe(thinned(sums, [0]))


def test_sizes_outlast_slicing_and_small_edits_and_the_users_own_are_trusted(samples):
    part = samples[2:, np.argsort(samples.layers["counts"].sum(axis=0))[:-50]].copy()
    part.layers["counts"][:, -20:] = 0
    assert_allclose(describe(part, layer="counts").size_factors, samples.obs[SIZE][2:])
    thinned(samples, [0]).obs[SIZE] *= [0.4] + [1] * (samples.n_obs - 1)
    assert_allclose(describe(samples).size_factors, samples.obs[SIZE])
