"""What the values are is settled from declared facts and from proof, or the user is asked."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import round_trip

import pyquantbio as pqb
from pyquantbio._data.description import describe

TESTS = [pqb.tl.limma, pqb.tl.henderson, pqb.tl.reml]
PLANTED = ["g0", "g1", "g2"]


def found(adata, test=pqb.tl.limma, **options):
    """The genes called, and the planted genes' mean log2 fold change."""
    test(adata, "condition", group="trt", reference="ctrl", **options)
    table = pqb.get.results(adata).rename(columns={"adj.P.Val": "qvalue", "logFC": "log2fc"})
    return sorted(table.index[table["qvalue"] < 0.01]), table.loc[PLANTED, "log2fc"].mean()


def assert_right(adata, test=pqb.tl.limma, **options):
    genes, log2fc = found(adata, test, **options)
    assert genes == PLANTED
    assert log2fc == pytest.approx(2, abs=0.15)


def logged(adata, **options):
    adata = adata.copy()
    sc.pp.normalize_total(adata, target_sum=1e5 if adata.n_obs < 30 else None)
    sc.pp.log1p(adata, **options)
    return adata


def as_table(adata, folder, scale):
    adata.to_df().T.to_csv(folder / "values.csv", index_label="gene")
    return pqb.io.read_matrix(
        folder / "values.csv", scale=scale, samples=adata.obs.reset_index(names="sample")
    )


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("route", ["counts", "linear", "X", "layer", "unscaled logs"])
def test_counts_are_scaled_for_depth_however_they_arrive(counted, test, route, tmp_path):
    adata = counted()
    if route in ("counts", "linear"):
        adata = as_table(adata, tmp_path, route)
    elif route != "X":
        adata.layers["umi" if route == "layer" else "counts"], adata.X = adata.X, np.log1p(adata.X)
    assert_right(adata, test, layer="umi" if route == "layer" else None)


def test_the_base_survives_concat_and_logging_another_layer(counted):
    logs = logged(counted())
    joined = ad.concat([logs[:2], logs[2:]])
    assert "log1p" not in joined.uns
    assert_right(joined)
    logs.layers["log2cpm"] = np.log2(np.expm1(logs.X) * 10 + 1)
    assert_right(logs, layer="log2cpm")


@given(
    st.integers(0, 2**32 - 1), st.sampled_from([np.e, 2, 10]), st.sampled_from([0.3, 5, 400]), st.booleans()
)
def test_logs_of_counts_prove_their_base_whatever_uns_says(seed, base, depth, single):
    random = np.random.default_rng(seed)
    counts = random.poisson(depth * random.lognormal(0, 1, 300) * random.lognormal(0, 0.3, (5, 1)))
    logs = np.log1p(counts * random.uniform(0.2, 5, (5, 1))) / np.log(base)
    data = describe(ad.AnnData(logs.astype("f4" if single else "f8"), uns={"log1p": {"base": 3}}))
    assert (2**data.factor, data.has_counts) == (pytest.approx(base), True)


@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 2, 3, 4, 15]), st.integers(2, 80), st.integers(2, 300))
def test_plain_log_values_prove_nothing_at_any_rounding(seed, decimals, n_rows, n_genes):
    random = np.random.default_rng(seed)
    logs = np.abs(random.normal(random.uniform(0, 10), 2, (n_rows, n_genes))).round(decimals)
    data = describe(ad.AnnData(logs))
    assert (data.kind, data.factor, data.has_counts, data.cells) == ("log levels", 1, False, False)


def test_equal_totals_prove_the_base_of_logged_tpm():
    linear = np.random.default_rng(0).lognormal(0, 2, (6, 500))
    assert 2 ** describe(ad.AnnData(np.log1p(linear / linear.sum(1, keepdims=True) * 1e6))).factor == np.e


def test_a_base_that_would_be_a_guess_is_asked_for(cells):
    logs = logged(cells)
    means = sc.get.aggregate(logs, ["donor", "condition"], "mean")
    moved = means.copy()
    moved.X = moved.layers["mean"]
    smoothed = ad.AnnData(logs.X.multiply(np.random.default_rng(0).uniform(0.9, 1, logs.shape)).tocsr())
    logs.layers["vst"] = np.random.default_rng(0).normal(8, 1, logs.shape)
    for adata, layer in ((means, "mean"), (moved, None), (smoothed, None), (logs, "vst")):
        with pytest.raises(pqb.InputError, match=r"base .* is not known.*log_base=2"):
            describe(adata, layer=layer)
        assert describe(adata, layer=layer, log_base=3).factor == np.log2(3)
    assert describe(sc.get.aggregate(cells, "donor", "sum"), layer="sum").kind == "counts"


def test_studies_in_different_bases_are_not_tested_together(counted):
    with pytest.raises(pqb.InputError, match="Some rows of X are natural log values and others log2"):
        describe(ad.concat([logged(counted()[:3]), logged(counted()[3:], base=2)]))


def test_the_base_outlasts_normalising_and_a_file(counted, tmp_path):
    logs = logged(counted())
    del logs.uns["log1p"]
    pqb.pp.normalize(logs, between="scale")
    pqb.pp.remove_effects(logs, "condition")
    assert 2 ** describe(round_trip(logs, tmp_path)).factor == pytest.approx(np.e)


@pytest.mark.parametrize("test", [*TESTS, pqb.tl.rank_markers, pqb.tl.mixed_model])
def test_z_scored_and_unlogged_values_are_refused_by_every_test(counted, test):
    scaled, unlogged = sc.pp.scale(logged(counted()), copy=True), counted()
    sc.pp.normalize_total(unlogged)
    for adata, message in (
        (scaled, "z-scored"),
        (ad.AnnData(scaled.X, scaled.obs), "z-scored"),
        (unlogged, "too large for logarithms"),
    ):
        with pytest.raises(pqb.InputError, match=message):
            test(adata, "condition")
        assert "pyquantbio" not in adata.uns


def test_scaled_cells_are_known_after_clipping_slicing_or_without_centring(cells):
    clipped = sc.pp.scale(logged(cells), max_value=3, copy=True)
    uncentred = sc.pp.scale(logged(cells), zero_center=False, copy=True)
    for adata in (clipped[:100].copy(), ad.AnnData(clipped.X[:100]), uncentred):
        with pytest.raises(pqb.InputError, match="z-scored"):
            describe(adata)
    sc.pp.normalize_total(cells, target_sum=20)
    with pytest.raises(pqb.InputError, match="scaled for depth, but not logged"):
        describe(cells)


@pytest.mark.parametrize("n_rows", [4, 50, 20_000])
def test_noise_with_a_standard_deviation_of_one_is_not_taken_for_z_scores(n_rows):
    assert describe(ad.AnnData(np.random.default_rng(0).normal(size=(n_rows, 40)))).centred


@pytest.mark.parametrize("test", TESTS)
def test_samples_of_zeros_are_left_out_by_name(counted, test):
    whole = logged(counted())
    empty = ad.AnnData(0 * whole.X[2:4], whole.obs[2:4].set_axis(["none1", "none2"]), whole.var)
    with pytest.warns(pqb.PyQuantBioWarning, match="left out: none1, none2"):
        assert found(ad.concat([whole, empty]), test) == found(whole, test)


@pytest.mark.parametrize("route", ["linear", "log2", "h5ad"])
def test_zeros_far_below_every_intensity_are_missing(counted, route, tmp_path):
    adata, random = counted(), np.random.default_rng(0)
    log2 = random.normal(25, 2, 300) + random.normal(0, 0.1, adata.shape)
    log2[3:, :3] += 2
    adata.X = np.rint(np.exp2(log2))
    adata.X[4, :40] = 0
    adata.X = adata.X if route == "linear" else np.log2(adata.X + 1)
    if route != "h5ad":
        with pytest.warns(pqb.PyQuantBioWarning, match="40 zeros .* missing"):
            adata = as_table(adata, tmp_path, route)
    assert_right(adata)


def test_zeros_of_shallow_cells_in_counts_per_million_are_values(cells, tmp_path):
    sc.pp.normalize_total(cells, target_sum=1e6)
    assert cells.X.data.min() > 100
    cells = cells[:12]
    assert not np.isnan(describe(as_table(cells, tmp_path, "linear")).matrix).any()


def test_zeros_of_tpm_are_values(atlas):
    data = describe(atlas)
    assert (data.sequencing, data.has_counts, data.cells) == (True, False, False)
    assert not np.isnan(data.matrix).any()


@pytest.mark.parametrize("test", TESTS)
def test_groups_that_differ_in_brightness_stop_until_a_normalisation_is_chosen(counted, test):
    adata = counted()
    adata.X = np.log2(adata.X + 1)
    with pytest.raises(pqb.InputError, match=r"higher in 'trt' than in 'ctrl'.*between=\"quantile\""):
        found(adata, test)
    assert len(found(pqb.pp.normalize(adata, between="none", copy=True), test)[0]) > 250
    assert set(PLANTED) <= set(found(pqb.pp.normalize(adata, copy=True), test)[0])


def test_very_different_tissues_are_no_shift(atlas):
    pair = ad.concat([atlas[["Testis", "Pancreas"]]] * 2, index_unique="-")
    pair.X[2:] = np.log2(1 + (np.exp2(pair.X[2:]) - 1) * 1.01)
    assert np.mean(pair.X[0] > pair.X[1]) > 0.85
    pqb.tl.limma(pair, "target", random=[])
    assert len(pqb.get.results(pair)) == atlas.n_vars


@pytest.mark.parametrize("test", TESTS)
def test_precision_weights_are_used(counted, test):
    adata = logged(counted())
    adata.X[5, :3] += 5
    adata.layers["weight"] = np.ones(adata.shape)
    assert found(adata, test)[1] > 3
    adata.layers["weight"][5, :3] = 1e-6
    assert_right(adata, test)


@pytest.mark.parametrize(
    "own",
    [
        {"block": "chr1", "control": "DMSO"},
        {"block": np.linspace(0, 1, 300), "control": np.linspace(0, 9, 300)},
        {"block": np.arange(300) * 50, "control": [None, "a", "b"] * 100},
    ],
)
def test_users_own_columns_change_nothing(counted, own):
    plain = logged(counted())
    adata = plain.copy()
    adata.var = adata.var.assign(**own)
    adata.obs = adata.obs.assign(array=["plate1", "plate2"] * 3, dye=["red"] * 4 + ["green"] * 2)
    for each in (plain, adata):
        pqb.pp.normalize(each)
        pqb.pp.remove_effects(each, "condition")
    assert_array_equal(adata.X, plain.X)
    assert found(adata) == found(plain)
    back = pqb.io.from_r(pqb.io.to_r(adata, kind="EList"))
    assert back.shape == adata.shape


def test_counts_are_read_only_while_x_is_their_logarithm(cells):
    logs = logged(cells)
    logs.layers["counts"] = sparse.csc_matrix(cells.X)
    assert (describe(logs).layer, describe(logs).cells) == ("counts", True)
    logs.X = logs.X.power(1.1)
    assert describe(logs).layer is None


def test_a_layer_of_counts_that_scanpy_overwrote_is_not_taken_for_counts(cells):
    sums = pqb.pp.pseudobulk(cells, "donor").layers["counts"]
    sc.pp.normalize_total(cells, target_sum=20)
    cells.layers["counts"] = cells.X  # without .copy()
    with pytest.raises(pqb.InputError, match="scaled for depth, but not logged"):
        describe(cells, layer="counts")
    sc.pp.log1p(cells)
    assert describe(cells, layer="counts").kind == "log levels"
    assert_array_equal(pqb.pp.pseudobulk(cells, "donor").layers["counts"], sums)


@pytest.mark.parametrize(
    ("values", "message"),
    [([[1, -2]], "'b' in 's' .* is -2"), ([[1, np.nan]], "'b' in 's' .* is missing")],
)
def test_impossible_counts_are_named(values, message, tmp_path):
    table = pd.DataFrame([*values, [3, 4]], ["s", "t"], ["a", "b"])
    table.T.to_csv(tmp_path / "counts.csv", index_label="gene")
    with pytest.raises(pqb.InputError, match=message):
        pqb.io.read_matrix(tmp_path / "counts.csv", scale="counts")


@pytest.mark.parametrize(("scale", "base"), [("ln", np.e), ("log10", 10)])
def test_other_bases_are_read_as_log2(counted, scale, base, tmp_path):
    adata = logged(counted(), base=base)
    assert_allclose(as_table(adata, tmp_path, scale).X, adata.X * np.log2(base))


def test_yeast_that_differs_only_in_depth_gives_next_to_nothing(data):
    folder = data / "schurch_yeast"
    yeast = pqb.io.read_matrix(folder / "counts.tsv.gz", scale="linear", samples=folder / "samples.tsv")
    clean = yeast[
        (yeast.obs["condition"] == "WT") & (yeast.obs["bad_replicate"].astype(str).str.lower() == "false")
    ]
    six = clean[np.argsort(clean.layers["counts"].sum(axis=1))[[0, 1, 2, -3, -2, -1]]].copy()
    six.obs["depth"] = ["shallow"] * 3 + ["deep"] * 3
    for test in TESTS:
        test(six, "depth")
        table = pqb.get.results(six).rename(columns={"adj.P.Val": "qvalue"})
        assert (table["qvalue"] < 0.05).sum() <= 10
