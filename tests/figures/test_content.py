"""The figures show the numbers of the result."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.cluster.hierarchy import dendrogram

import pyquantbio as pqb
from pyquantbio import pl
from pyquantbio.errors import InputError


@pytest.fixture(autouse=True)
def _closed():
    yield
    plt.close("all")


@pytest.fixture
def cmp(study):
    return pqb.tl.markers(study, group="cartilage")


def test_markers_are_the_selected_probes_of_the_named_comparison(cmp):
    ax = pl.markers(cmp, "liver")
    cloud, markers, depleted, low, high = ax.lines
    assert cloud.get_rasterized()
    for line, column in (markers, "marker"), (depleted, "depleted"):
        chosen = cmp["liver", cmp.var[column]]
        np.testing.assert_array_equal(line.get_xydata(), np.c_[chosen.layers["A"][0], chosen.X[0]])
    a, m = cloud.get_data()
    for line, quantile in (low, 0.05), (high, 0.95):
        assert (m < np.interp(a, *line.get_data())).mean() == pytest.approx(quantile, abs=0.002)
    names = cmp.var["name"].to_numpy()
    for label in ax.texts:
        assert label.xy[1] == cmp["liver"].X[0, names == label.get_text()]


def test_heatmap_rows_carry_their_own_names(study):
    study.var["name"] = study.var["id"]
    cmp = pqb.tl.markers(study, group="liver")
    pqb.tl.rank_markers(study, "target")
    for ax, layer in (pl.z_heatmap(cmp), "z_continuous"), (pl.z_heatmap(study, group="liver"), "z"):
        others, names = (
            [label.get_text() for label in axis.get_ticklabels()] for axis in (ax.xaxis, ax.yaxis)
        )
        probes = [list(cmp.var["name"]).index(name) for name in names]
        assert cmp.var["depleted"].iloc[probes[-1]]
        np.testing.assert_allclose(
            ax.images[0].get_array().filled(np.nan), cmp[others, probes].layers[layer].T
        )


def test_heatmap_rows_follow_the_order_of_sequencing_data():
    cells = pqb.datasets.simulate_counts(n_genes=400, n_donors=2, n_cells=60, rng=0)
    cmp = pqb.tl.markers(cells, groupby="cell_type", group="type2", n_jobs=1)
    ax = pl.z_heatmap(cmp, n_depleted=0)
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == list(pqb.get.markers(cmp).index[:20])
    np.testing.assert_allclose(
        ax.images[0].get_array().filled(np.nan), cmp[:, names].layers["z_continuous"].T
    )


def test_slopes_and_their_band(cmp):
    ax = pl.slopes(cmp, "kidney")
    table = pqb.get.quantile_lines(cmp).query("other == 'kidney' and term == 'slope'")
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), table[["quantile", "estimate"]])
    top = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx((table["estimate"] + 1.96 * table["se"]).max(), rel=1e-3)


def test_normalisation_flattens_the_running_median(study):
    before, after = (
        np.abs(ax.lines[-1].get_ydata()).mean() for ax in pl.normalization(study, "liver_b").axes
    )
    assert after < 0.05 < 0.15 < before


def test_a_spot_is_drawn_where_it_was_printed(study):
    spot = np.flatnonzero((study.var[["block", "row", "column"]] == [7, 2, 5]).all(axis=1))
    study.X[:2, spot] = [[0], [20]]
    image = pl.slide_image(study[:, ::-1]).images[0].get_array()
    grid = study.uns["layout"]
    assert np.unravel_index(image.argmax(), image.shape) == (grid["nspot_r"] + 1, 2 * grid["nspot_c"] + 4)


def test_a_mislabelled_dye_swap_falls_and_is_named(study):
    def correlation():
        return np.ma.corrcoef(*np.ma.masked_invalid(pl.dye_swap(study, "liver_b").lines[0].get_data()))[0, 1]

    assert correlation() > 0.8
    study.obs.loc[["liver_b_Cy3", "liver_b_Cy5"], "target"] = ["liver", "cartilage"]
    assert correlation() < -0.8
    labels = pl.slide_agreement(study).get_yticklabels()
    assert [label.get_text() for label in labels if label.get_weight() == "bold"] == ["liver_b"]


def test_both_tests_give_the_same_volcano_direction_and_the_tree_is_scipys():
    golub = pqb.datasets.golub()
    pqb.tl.henderson(golub, "leukemia", weights=None)
    pqb.tl.limma(golub, "leukemia", group="AML", reference="ALL")
    aml = (golub.obs["leukemia"] == "AML").to_numpy()
    difference = np.sort(golub.X[aml].mean(axis=0) - golub.X[~aml].mean(axis=0))
    for key in "henderson", "limma":
        ax = pl.volcano(golub, key)
        assert ax.get_title("left") == "AML against ALL"
        np.testing.assert_allclose(
            np.sort(np.concatenate([line.get_xdata() for line in ax.lines])), difference, atol=1e-9
        )
        assert sum(bar.get_height() for bar in pl.pvalues(golub, key).patches) == golub.n_vars

    pqb.tl.cluster_samples(golub, genes=["X95735_at", "M27891_at", "M31523_at", "M84526_at"], n_clusters=2)
    top, _, main, *_ = pl.cluster_heatmap(golub[::-1]).axes
    tree = dendrogram(golub.uns["cluster_samples"]["linkage"], no_plot=True, labels=list(golub.obs_names))
    assert [label.get_text() for label in main.get_xticklabels()] == tree["ivl"]
    brackets = np.dstack([np.array(tree["icoord"]) / 10 - 0.5, tree["dcoord"]])
    np.testing.assert_allclose(
        sorted(b.ravel().tolist() for b in top.collections[0].get_segments()),
        sorted(brackets.reshape(-1, 8).tolist()),
    )
    zyxin = golub[tree["ivl"], "X95735_at"].X[:, 0]
    row = [label.get_text() for label in main.get_yticklabels()].index("Zyxin")
    np.testing.assert_allclose(main.images[0].get_array()[row], zyxin - zyxin.mean())


def test_refusals_say_why_and_leave_no_figure(study, raw_study, cmp):
    curved = pqb.tl.markers(study, group="cartilage", others="liver", spline_df=3)
    refusals = {
        "Did you mean 'liver'": lambda: pl.quantile_fan(cmp, "livre"),
        "Did you mean 'liver_a'": lambda: pl.normalization(study, "Liver_a"),
        "This needs comparisons": lambda: pl.markers(study),
        "Run pqb.pp.normalize": lambda: pl.normalization(raw_study),
        "no single slope": lambda: pl.slopes(curved),
        "needs the lines at 0.97": lambda: pl.least_squares(cmp, quantile=0.97),
        "no test result": lambda: pl.volcano(study),
        "two-colour": lambda: pl.dye_swap(study[::2]),
        "No other slide": lambda: pl.dye_swap(study[2:], "bladder_b"),
        "n_genes must be": lambda: pl.z_heatmap(cmp, n_genes=0),
        "Run pqb.tl.mixed_model": lambda: pl.traces(study),
        "no shares of variance": lambda: pl.variance_shares(study),
    }
    for message, draw in refusals.items():
        with pytest.raises(InputError, match=message):
            draw()
    assert not plt.get_fignums()
