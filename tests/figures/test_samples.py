"""The figures of samples and of one gene show the numbers that they claim to."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from support import stock_r

import pyquantbio as pqb
from pyquantbio import pl
from pyquantbio.errors import InputError


@pytest.fixture(autouse=True)
def _closed():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def paired():
    adata = pqb.datasets.simulate_counts(n_genes=1200, paired=True, rng=0)
    pqb.tl.reml(adata, "condition", random="donor")
    return adata


@pytest.fixture(scope="module")
def in_r(paired):
    return stock_r(
        """
        y <- edgeR::DGEList(counts)
        y <- y[edgeR::filterByExpr(y, model.matrix(~ condition, samples)), , keep.lib.sizes = FALSE]
        y <- edgeR::calcNormFactors(y)
        logs <- edgeR::cpm(y, log = TRUE, prior.count = 1)
        mds <- limma::plotMDS(logs, gene.selection = "common", plot = FALSE)
        fit <- limma::lmFit(logs, model.matrix(~ condition + donor, samples))
        give(samples = cbind(y$samples, x = mds$x, y = mds$y), logs = logs,
             genes = cbind(mean = fit$Amean, sigma = fit$sigma))
        """,
        counts=paired.layers["counts"].T,
        samples=paired.obs,
    )


def test_principal_components_are_those_of_plotmds_with_a_panel_for_each_term(paired, in_r):
    by_condition, by_donor = pl.pca(paired).axes
    assert [text.get_text() for text in by_donor.get_legend().texts] == sorted(set(paired.obs["donor"]))
    drawn = np.vstack([line.get_xydata() for line in by_condition.lines])
    expected = in_r["samples"][["x", "y"]].to_numpy()[np.argsort(paired.obs["condition"], kind="stable")]
    # plotMDS divides distances by the square root of the number of genes.
    np.testing.assert_allclose(drawn / np.sqrt(500), expected * np.sign(expected[0] * drawn[0]), atol=1e-4)


def test_sizes_distributions_and_the_trend_are_those_of_edger_and_limma(paired, in_r):
    order, samples = np.argsort(paired.obs["condition"].to_numpy(), kind="stable"), in_r["samples"]
    ax = pl.library_sizes(paired)
    assert [bar[1, 0] for bar in ax.collections[0].get_segments()] == list(samples["lib.size"][order])
    np.testing.assert_allclose(
        ax.lines[0].get_xdata(), (samples["lib.size"] * samples["norm.factors"])[order]
    )
    before, after = (
        [line[0, 0] for line in ax.collections[2].get_segments()] for ax in pl.distributions(paired).axes
    )
    np.testing.assert_allclose(after, in_r["logs"].median().iloc[order], atol=1e-4)
    assert np.ptp(before) > 3 * np.ptp(after)
    genes = in_r["genes"].assign(sigma=np.sqrt(in_r["genes"]["sigma"]))
    np.testing.assert_allclose(pl.mean_variance(paired).lines[0].get_xydata(), genes, atol=1e-4)


def test_a_gene_of_a_test_has_its_pairs_joined(paired, in_r):
    tested = paired.var_names[pqb.get.results(paired).loc[paired.var_names, "status"] != "unexpressed"]
    ax = pl.gene(paired, tested[5])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["control", "treated"]
    pairs = pd.Series(
        in_r["logs"].iloc[5].to_numpy(), pd.MultiIndex.from_frame(paired.obs[["donor", "condition"]])
    )
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines[:4]], pairs.unstack(), atol=1e-4)


def test_a_gene_on_slides_with_a_common_reference_is_a_ratio(study):
    pqb.tl.limma(study, "target", group="liver", reference="kidney")
    ax, gene = pl.gene(study, "gene7"), pd.Series(study.X[:, 6], study.obs_names)
    assert ax.get_ylabel() == "log2 ratio to cartilage"
    liver = ax.lines[[label.get_text() for label in ax.get_xticklabels()].index("liver")].get_ydata()
    np.testing.assert_allclose(
        liver, gene[["liver_a_Cy3", "liver_b_Cy5"]] - gene[["liver_a_Cy5", "liver_b_Cy3"]].to_numpy()
    )


def test_cells_are_shown_as_sums_or_by_their_groups():
    cells = pqb.datasets.simulate_counts(n_genes=400, n_donors=3, n_cells=100, rng=0)
    with pytest.raises(InputError, match="single cells"):
        pl.pca(cells)
    pqb.tl.reml(cells, "condition", random="donor", by="cell_type")
    with pytest.raises(InputError, match="subset=: type1, type2, type3"):
        pl.pca(cells)
    assert sum(len(line.get_xdata()) for line in pl.pca(cells, "condition", subset="type2").lines) == 6
    shares = pqb.get.variance_shares(cells, subset="type2").drop(columns="subset").median()
    ax = pl.variance_shares(cells, subset="type2")
    drawn = {
        label.get_text(): line.get_xdata()[0]
        for label, line in zip(ax.get_yticklabels(), ax.lines, strict=True)
    }
    assert drawn == pytest.approx(dict(shares))
    pqb.tl.rank_markers(cells, "cell_type", n_jobs=1)
    ax = pl.gene(cells, cells.var_names[cells.var["marker_of"] == "type3"][0])
    assert ax.get_yticklabels()[0].get_text() == "type3"
    ax = pl.top_markers(cells, n_genes=2)
    genes = [label.get_text() for label in ax.get_xticklabels()]
    assert list(cells.var["marker_of"][genes]) == ["type1", "type1", "type2", "type2", "type3", "type3"]
    shares = (
        pd.DataFrame(cells[:, genes].layers["counts"].toarray() > 0)
        .groupby(cells.obs["cell_type"].to_numpy())
        .mean()
    )
    sizes = ax.collections[0].get_sizes()
    np.testing.assert_allclose(
        sizes / sizes.max(), shares.to_numpy().ravel() / shares.max(axis=None), atol=1e-6
    )


def test_samples_can_be_seen_before_any_test():
    adata = pqb.datasets.simulate_counts(n_genes=500, rng=0)
    assert pl.pca(adata, "condition").get_title("left") == "By condition"
    bars = pl.library_sizes(adata).collections[0].get_segments()
    assert [bar[1, 0] for bar in bars] == list(adata.layers["counts"].sum(axis=1))
    plt.close("all")
    golub = pqb.datasets.golub()
    refusals = {
        "Only counts": lambda: pl.library_sizes(golub),
        "Did you mean 'condition'": lambda: pl.pca(adata, "conditon"),
        "No group has replicates": lambda: pl.mean_variance(adata, "donor"),
        "three samples": lambda: pl.pca(adata[:2]),
        "no result": lambda: pl.gene(adata, adata.var_names[0]),
    }
    for message, draw in refusals.items():
        with pytest.raises(InputError, match=message):
            draw()
    assert not plt.get_fignums()


def test_genepix_slides_are_drawn_from_their_x_and_y(tmp_path):
    pqb.datasets.simulate_tissues(n_spots=1990, n_tissues=1, folder=tmp_path)
    slides = pqb.io.read_arrays(tmp_path / "targets.txt")
    spot = np.flatnonzero((slides.var[["block", "row", "column"]] == [7, 2, 5]).all(axis=1))
    slides.X[:2, spot] = [[6], [20]]
    ax = pl.slide_image(slides)
    (squares,) = ax.collections
    corners = squares.get_paths()[squares.get_array().argmax()].vertices[:4]
    scanned = pd.read_csv(tmp_path / "bladder_a.gpr", sep="\t", skiprows=5).query(
        "Block == 7 and Row == 2 and Column == 5"
    )
    assert [list(corners.mean(axis=0))] == scanned[["X", "Y"]].to_numpy().tolist()
    assert list(np.ptp(corners, axis=0)) == [180, 180]
    assert np.ptp(ax.get_xlim()) / np.ptp(ax.get_ylim()) == pytest.approx(1, abs=0.15)  # four blocks by four
