"""Markers of single cells, judged as a biologist would."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.metrics import average_precision_score
from support import command_line, round_trip

import pyquantbio as pqb

TEXTBOOK = {
    "baron_human": {"INS": "beta", "GCG": "alpha", "SST": "delta", "PPY": "gamma"},
    "pbmc3k": {"MS4A1": "B", "CD79A": "B", "CD14": "CD14+ Mono", "S100A8": "CD14+ Mono", "GNLY": "NK"}
    | {"PPBP": "Platelet", "FCER1A": "DC", "CD8A": "CD8 T"},
}
T_CELLS = ["Naive CD4 T", "Memory CD4 T", "CD8 T"]
# Where the lines are beside the point, two of them are quicker than nine.
QUICK = {"quantiles": (0.05, 0.95)}
OF_EXPRESSION = ["marker", "depleted", "failed", "specificity", "closest", "log2fc_closest", "share_in"]


@pytest.fixture(scope="module")
def studies(data):
    found = {name: ad.read_h5ad(data / name / "counts.h5ad") for name in TEXTBOOK}
    for cells in found.values():
        pqb.tl.rank_markers(cells, "cell_type", **QUICK)
    return found


@pytest.fixture(scope="module")
def pbmc(studies):
    return studies["pbmc3k"]


@pytest.fixture(scope="module")
def simulated():
    return pqb.datasets.simulate_counts(n_genes=600, n_cells=40, n_cell_types=4, depth=1500, rng=0)


def logged(cells, **options):
    cells = ad.AnnData(cells.X.astype("float32"), obs=cells.obs.copy(), var=cells.var.copy())
    sc.pp.normalize_total(cells, **options)
    sc.pp.log1p(cells)
    return cells


def table_of(cells, group, groupby="cell_type", **options):
    return pqb.get.markers(pqb.tl.markers(cells, groupby, group=group, se="none", **QUICK, **options))


@pytest.mark.parametrize("study", TEXTBOOK)
def test_textbook_genes_are_markers_in_the_top_ten(studies, study):
    for gene, cell_type in TEXTBOOK[study].items():
        assert pqb.get.markers(studies[study], group=cell_type).head(10).loc[gene, "marker"]


def test_known_markers_rank_well_above_where_wilcoxon_puts_them(studies, data):
    ours, wilcoxon = [], []
    for study, cells in studies.items():
        known = pd.read_csv(data / study / "markers.tsv", sep="\t").query("source == 'panglaodb_canonical'")
        theirs = logged(cells, target_sum=1e4)
        sc.tl.rank_genes_groups(theirs, "cell_type", method="wilcoxon")
        precision = [
            [
                average_precision_score(order.isin(genes), -np.arange(len(order)))
                for order in (
                    pqb.get.markers(cells, group=cell_type).index,
                    pd.Index(theirs.uns["rank_genes_groups"]["names"][cell_type]),
                )
            ]
            for cell_type, genes in known.groupby("cell_type")["gene"]
        ]
        for collected, mean in zip((ours, wilcoxon), np.mean(precision, axis=0), strict=True):
            collected.append(mean)
    assert np.mean(ours) >= 1.4 * np.mean(wilcoxon)


@pytest.mark.parametrize("total", [1e4, None, 1e6])
def test_logs_alone_give_the_ranking_of_the_counts(pbmc, total):
    from_logs, from_counts = table_of(logged(pbmc, target_sum=total), "NK"), pqb.get.markers(pbmc, group="NK")
    assert list(from_logs.index[:100]) == list(from_counts.index[:100])
    assert_allclose(from_logs["specificity"][from_counts.index], from_counts["specificity"], atol=1e-5)
    assert from_logs["marker"].head(10).equals(from_counts["marker"].head(10))


def test_the_table_says_why(pbmc):
    table, types = pqb.get.markers(pbmc, group="CD8 T"), pbmc.obs["cell_type"]
    counts = pbmc[:, ["CD8A", "CD3D", "MS4A1"]].to_df()
    per_million = counts.div(np.ravel(pbmc.X.sum(axis=1)), axis=0).groupby(types, observed=True).mean() * 1e6
    others, found = per_million.drop("CD8 T"), table.loc[counts.columns]
    assert_allclose(found["share_in"], (counts[types == "CD8 T"] > 0).mean())
    assert_allclose(found["share_out"], (counts[types != "CD8 T"] > 0).mean())
    assert list(found["closest"]) == list(others.idxmax())
    assert_allclose(found["log2fc_closest"], np.log2((per_million.loc["CD8 T"] + 1) / (others.max() + 1)))
    assert list(found["failed"]) == ["", "fold change too small", "not the highest"]
    assert table["marker"].equals(table["failed"] == "")
    assert not {"pvalue", "qvalue"} & set(table.columns)


def test_the_closest_group_of_a_depleted_gene_is_the_lowest(pbmc, study):
    gene = pqb.get.markers(pbmc, group="Platelet").loc["MALAT1"]
    shares = pbmc[:, "MALAT1"].to_df()["MALAT1"] / np.ravel(pbmc.X.sum(axis=1))
    assert gene["depleted"]
    assert (
        gene["closest"]
        == shares.groupby(pbmc.obs["cell_type"], observed=True).mean().drop("Platelet").idxmin()
    )
    cmp = pqb.tl.markers(study, group="cartilage")
    depleted = pqb.get.markers(cmp).query("depleted")
    assert list(depleted["closest"]) == list(cmp.to_df()[depleted.index].idxmax())
    assert_array_equal(depleted["log2fc_closest"], cmp.to_df()[depleted.index].max())
    assert (depleted["log2fc_closest"] > depleted["m_min"]).all()


def test_the_papers_selection_stays_and_can_lead(pbmc):
    default, paper = pqb.get.markers(pbmc, group="B"), table_of(pbmc, "B", rank_by="score")
    assert default["specificity"].is_monotonic_decreasing
    assert paper["marker"].is_monotonic_decreasing
    assert paper.loc[paper["marker"], "score"].is_monotonic_decreasing
    assert_array_equal(default["marker_quantile"], paper.loc[default.index, "marker"])
    assert_allclose(default["score"], paper.loc[default.index, "score"], atol=1e-8)


def test_joined_groups_have_the_markers_that_all_of_them_share(pbmc):
    assert not any(pqb.get.markers(pbmc, group=name).loc["CD3D", "marker"] for name in T_CELLS)
    cmp = pqb.tl.markers(pbmc, "cell_type", group=T_CELLS, se="none", **QUICK)
    table = pqb.get.markers(cmp)
    assert not set(cmp.obs_names) & set(T_CELLS)
    assert table.index[0] == "CD3D"
    assert table.loc[["CD3D", "CD3G"], "marker"].all()
    assert table.loc["CD8A", "failed"] == "not in every joined group"


@pytest.mark.parametrize("n_clusters", [2, 6])
def test_a_type_that_is_split_at_random_gets_next_to_no_markers(studies, n_clusters):
    cells = studies["baron_human"]
    beta, random = (cells.obs["cell_type"] == "beta").to_numpy(), np.random.default_rng(n_clusters)
    labels = np.where(beta, random.integers(n_clusters, size=len(beta)).astype(str), "other")
    split = ad.AnnData(cells.X, obs=cells.obs.assign(cluster=labels))
    for rows in (beta, slice(None)):
        chosen = split[rows].copy()
        pqb.tl.rank_markers(chosen, "cluster", **QUICK)
        assert pqb.get.markers(chosen).query("group != 'other'")["marker"].sum() <= 1


def test_depth_alone_makes_no_marker(pbmc):
    cells = pbmc[pbmc.obs["cell_type"] == "CD14+ Mono"]
    counts, shallow = cells.X.toarray(), np.arange(cells.n_obs) % 2 == 0
    counts[shallow] = np.random.default_rng(0).binomial(counts[shallow], 0.3)
    thinned = logged(ad.AnnData(counts, obs=cells.obs.assign(shallow=shallow)), target_sum=1e4)
    pqb.tl.rank_markers(thinned, "shallow", **QUICK)
    assert pqb.get.markers(thinned)["marker"].sum() <= 1


def test_planted_markers_are_found_one_group_or_all_at_once(simulated, tmp_path):
    stored = round_trip(pqb.tl.rank_markers(simulated, "cell_type", copy=True, **QUICK), tmp_path)
    every = pqb.get.markers(stored)
    planted = every["marker_of"].astype(object) == every["group"].astype(object)
    assert every.loc[every["marker"], "marker_of"].notna().all()
    assert every.loc[planted, "marker"].mean() > 0.8
    for group, rows in every.groupby("group", observed=True):
        alone = table_of(simulated, group)
        assert_frame_equal(
            rows[OF_EXPRESSION], alone[OF_EXPRESSION], check_dtype=False, check_categorical=False
        )


def test_selecting_again_among_fewer_comparisons(simulated, tmp_path):
    cmp = round_trip(pqb.tl.markers(simulated, "cell_type", group="type1", se="none", **QUICK), tmp_path)
    fewer = pqb.tl.consensus(cmp[["type4", "type2"]], min_fold_change=3, copy=True)
    direct = table_of(simulated, "type1", others=["type4", "type2"], min_fold_change=3)
    assert_frame_equal(pqb.get.markers(fewer)[OF_EXPRESSION], direct[OF_EXPRESSION])
    assert 0 < direct["marker"].sum() == (direct["marker"] & (direct["log2fc_closest"] > np.log2(3))).sum()


def test_a_users_columns_are_kept_whatever_their_names(simulated):
    cells = simulated.copy()
    own = {"score": np.arange(cells.n_vars), "marker": "mine", "control": "housekeeping", "group": "A"}
    cells.var = cells.var.assign(**own)
    pqb.tl.rank_markers(cells, "cell_type", **QUICK)
    for table in (table_of(cells, "type1"), pqb.get.markers(cells).query("group == 'type1'")):
        assert_array_equal(table.loc[cells.var_names, "score_annotation"], own["score"])
        assert set(table["marker_annotation"]) == {"mine"}
        assert table["marker"].equals(table_of(simulated, "type1")["marker"])
    assert set(cells.var["marker"]) == {"mine"}


def test_a_result_does_not_outlive_its_labels(simulated):
    cells = pqb.tl.rank_markers(simulated, "cell_type", copy=True, **QUICK)
    cells.obs["cell_type"] = np.roll(cells.obs["cell_type"], 7)
    with pytest.raises(pqb.InputError, match="stale: the labels in 'cell_type'"):
        pqb.get.markers(cells)


def test_the_command_does_every_group_or_joined_ones(simulated, tmp_path):
    simulated.copy().write_h5ad(tmp_path / "cells.h5ad")
    start = [
        "markers",
        tmp_path / "cells.h5ad",
        "--groupby",
        "cell_type",
        "--no-report",
        "-o",
        tmp_path / "out",
    ]

    def written(*flags):
        done = command_line(*start, *flags)
        assert done.exit_code == 0, done.output
        return pd.read_csv(tmp_path / "out" / "markers.tsv", sep="\t", index_col=0)

    every = written("--random", "donor")
    expected = pqb.get.markers(pqb.tl.rank_markers(simulated, "cell_type", random="donor", copy=True))
    assert list(every.index) == list(expected.index)
    assert_allclose(every["qvalue"], expected["qvalue"])
    assert list(written("--group", "type1", "--group", "type2").filter(like="z_type")) == [
        "z_type3",
        "z_type4",
    ]
    assert "Add --group" in command_line(*start, "--others", "type1").output


def test_options_that_cannot_be_used_are_refused(simulated, study):
    def refused(message, adata, groupby, **options):
        with pytest.raises(pqb.InputError, match=message):
            pqb.tl.markers(adata, groupby, se="none", **options)

    refused("not 'type2' itself", simulated, "cell_type", group=["type1", "type2"], others="type2")
    refused("names no group", simulated, "cell_type", group=[])
    refused("two groups or more", simulated, "condition", group=["control", "treated"])
    refused("Did you mean 'score'", simulated, "cell_type", group="type1", rank_by="scores")
    refused("min_share in", simulated, "cell_type", group="type1", min_share=10)
    refused("Did you mean 'donor'", simulated, "cell_type", group="type1", random="donors")
    refused("needs the groups' expression levels", study, "target", group="liver", rank_by="specificity")
    refused("slides are not tested", study, "target", group="liver", random="array")
