"""Log ratios, precision weights, and the replay of each kind of data."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyquantbio as pqb


def assert_replayed(result, *steps, samples=None):
    table = pqb.crosscheck.replay(result, samples=samples)
    assert set(table["status"]) == {"agrees"}, table.query("status != 'agrees'").to_string()
    assert set(table["step"].str.replace(r" \(.*", "", regex=True)) == set(steps)


@pytest.fixture
def ratios(data, tmp_path):
    """The atlas as log ratios to a pool of all its tissues."""
    tpm = pd.read_csv(data / "tissue_atlas" / "hpa_tpm.tsv.gz", sep="\t", index_col="symbol").iloc[:, 1:] + 1
    np.log2(tpm.div(tpm.mean(axis=1), axis=0)).groupby(level=0).first().to_csv(tmp_path / "r.tsv", sep="\t")
    return pqb.io.read_matrix(tmp_path / "r.tsv", scale="log2ratio")


def test_log_ratios_keep_their_best_markers(ratios):
    cmp = pqb.tl.markers(ratios, group="Liver", se="none")
    table = pqb.get.markers(cmp)
    assert table.head(20).loc[["ALB", "APOA2"], "marker"].all()
    assert "too faint" not in set(table["failed"])
    assert not cmp.obsm["coefficients"][:, :, 1].any()
    with pytest.raises(pqb.InputError, match="no intensity"):
        pqb.tl.quantile_regression(cmp, spline_df=3)


def test_a_two_channel_series_gives_all_its_markers(data):
    series = pqb.io.read_matrix(data.parent / "cases" / "geo" / "geo_two_channel.txt", scale="log2")
    cmp = pqb.tl.markers(series, "title", group="t0")
    assert set(pqb.get.markers(cmp).query("marker").index[:20]) == {f"p{n}" for n in range(20)}
    assert_replayed(cmp, "compare", "group_means", "markers", samples=series)


def test_precision_weights_weight_the_means(study):
    random = np.random.default_rng(0)
    obs = pd.DataFrame({"target": list("aabb")}).rename(index=str)
    arrays = ad.AnnData(random.normal(8, 1, (4, 200)), obs=obs, layers={"weight": random.random((4, 200))})
    a, b = (np.average(arrays.X[at], 0, arrays.layers["weight"][at]) for at in (slice(2), slice(2, 4)))
    assert_allclose(pqb.pp.compare(arrays, group="a").X[0], a - b, atol=1e-12)

    slides = study[:8, :400].copy()
    slides.uns.clear()
    slides.layers["weight"] = np.ones(slides.shape)
    slides.layers["weight"][:2] = 0
    weighted = pqb.tl.markers(slides, group="cartilage", se="none")
    assert_allclose(weighted.X, pqb.pp.compare(slides[2:], group="cartilage").X, atol=1e-12)
    assert_replayed(weighted, "compare", "markers", samples=slides)


def test_crossing_lines_are_counted():
    random = np.random.default_rng(0)
    a = random.uniform(0, 10, (1, 2000))
    cmp = ad.AnnData(random.normal(0, np.maximum(a - 4, 0.01)), layers={"A": a})
    pqb.tl.quantile_regression(cmp, quantiles=(0.1, 0.9), se="none")
    pqb.tl.zscores(cmp)
    lower, upper = cmp.obsm["coefficients"][0] @ np.vstack([np.ones(2000), a])
    assert cmp.obs["n_crossing"].tolist() == [(upper < lower - 1e-9).sum()]
    assert cmp.obs["n_crossing"].iloc[0] > 0


def test_the_replay_covers_cells_and_their_donors():
    cells = pqb.datasets.simulate_counts(
        n_genes=300, n_donors=2, n_cells=40, n_cell_types=4, depth=900, rng=0
    )
    cells = ad.AnnData(cells.layers["counts"], obs=cells.obs)
    joined = pqb.tl.markers(cells, "cell_type", group=["type1", "type2"], se="none")
    assert_replayed(joined, "compare", "group_means", "markers", samples=cells)
    pqb.tl.rank_markers(cells, "cell_type", random="donor")
    assert_replayed(cells, "rank_markers", "group_means", "marker_test")

    cells.varm["rank_markers_specificity"][0] += 0.1
    cells.varm["rank_markers_pvalue"] /= 3
    differing = pqb.crosscheck.replay(cells).query("status == 'differs'")
    assert {"specificity", "log_pvalue"} <= set(differing["quantity"])


def test_the_replay_covers_bulk_counts_with_replicates():
    samples = pqb.datasets.simulate_counts(n_genes=300, n_donors=3, rng=0)
    cmp = pqb.tl.markers(samples, "condition", group="treated", se="none")
    assert cmp.var["marker"].any()
    assert_replayed(cmp, "compare", "group_means", "markers", "marker_test", samples=samples)
