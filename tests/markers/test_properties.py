import json

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from support import round_trip

import pyquantbio as pqb

seeds = st.integers(0, 2**32)


def small_study(seed):
    return pqb.datasets.simulate_tissues(n_spots=800, n_tissues=3, n_markers=6, n_depleted=2, rng=seed)


def table_of(raw):
    return pqb.get.markers(pqb.tl.markers(pqb.pp.normalize(raw, copy=True), group="cartilage"))


def assert_same_table(first, second):
    assert_frame_equal(first, second, check_like=True, rtol=0, atol=1e-9, check_categorical=False)


@settings(max_examples=8)
@given(seed=seeds)
def test_swapping_dyes_with_their_labels_changes_nothing(seed):
    raw = small_study(seed)
    swapped = raw.copy()
    on_swapped_slide = np.random.default_rng(seed).random(raw.n_obs // 2).repeat(2) < 0.6
    other_dye = raw.obs["dye"].map({"Cy3": "Cy5", "Cy5": "Cy3"})
    swapped.obs["dye"] = np.where(on_swapped_slide, other_dye, raw.obs["dye"])
    assert_same_table(table_of(swapped), table_of(raw))


@settings(max_examples=8)
@given(seed=seeds)
def test_reordering_slides_or_spots_changes_nothing(seed):
    raw, random = small_study(seed), np.random.default_rng(seed)
    shuffled = raw[random.permutation(raw.n_obs)][:, random.permutation(raw.n_vars)]
    assert_same_table(table_of(shuffled), table_of(raw))


@settings(max_examples=4)
@given(seed=seeds)
def test_every_step_survives_h5ad(tmp_path_factory, seed):
    folder, raw = tmp_path_factory.mktemp("h5ad"), small_study(seed)
    raw.obs["target"] = raw.obs["target"].replace({"kidney": "ApoAI-/-", "bladder": "mean"})
    adata = round_trip(raw, folder)
    pqb.pp.normalize(adata)
    cmp = pqb.pp.compare(round_trip(adata, folder), group="cartilage")
    for step in (pqb.tl.quantile_regression, pqb.tl.zscores, pqb.tl.consensus):
        cmp = step(round_trip(cmp, folder), copy=True)
    table = pqb.get.markers(round_trip(cmp, folder))
    assert_same_table(
        table.astype({"name": object, "id": object}), table_of(raw).astype({"name": object, "id": object})
    )
    assert {"z_ApoAI-/-", "z_vs_mean"} < set(table.columns)


def test_markers_of_one_group_are_depleted_in_the_other(swirl):
    pqb.pp.normalize(swirl)
    mutant, wild = (pqb.tl.markers(swirl, group=group).var for group in ("swirl", "wild type"))
    assert_array_equal(mutant["marker"], wild["depleted"])
    assert not mutant.loc[mutant["control"], ["marker", "depleted"]].any(axis=None)


def test_the_table_has_its_documented_columns_and_order(study):
    table = pqb.get.markers(pqb.tl.markers(study, group="cartilage", others=["liver", "kidney"]))
    results = "marker depleted failed closest log2fc_closest score n_passed m_min z_mean z_sd z_min z_max "
    results += "z_median z_liver z_kidney"
    assert list(table.columns) == [*study.var.columns, *results.split()]
    assert table["marker"].is_monotonic_decreasing
    assert table.loc[table["marker"], "score"].is_monotonic_decreasing


@pytest.mark.parametrize("options", [{}, {"quantiles": (0.2, 0.5, 0.95, 0.99), "spline_df": 3}])
def test_rank_markers_equals_markers_for_every_group(atlas, options, tmp_path):
    adata = atlas[["Liver", "Kidney", "Lung", "Testis"], :6000].copy()
    pqb.tl.rank_markers(adata, "target", **options)
    stored = round_trip(adata, tmp_path)
    for group in adata.obs_names:
        alone = pqb.get.markers(pqb.tl.markers(adata, group=group, se="none", **options))
        assert_same_table(pqb.get.markers(stored, group=group).iloc[:, 2:], alone.iloc[:, 2:])


def test_running_a_step_again_deletes_what_depended_on_it(study):
    cmp = pqb.tl.markers(study, group="cartilage")
    pqb.tl.baselines(cmp)
    pqb.tl.quantile_regression(cmp, quantiles=(0.05, 0.95))
    assert list(cmp.var.columns) == list(study.var.columns)
    assert "z" not in cmp.layers
    record = json.loads(cmp.uns["pyquantbio"]["steps"])
    assert [step["name"] for step in record] == [
        "simulate_tissues",
        "normalize",
        "compare",
        "quantile_regression",
    ]
    assert set(record[-1]["versions"]) == {"pyquantbio", "R", "quantreg"}
    with pytest.raises(pqb.InputError, match=r"Run pqb\.tl\.zscores first"):
        pqb.tl.consensus(cmp)
    pqb.tl.rank_markers(study, "target")
    with pytest.raises(pqb.InputError, match="left it out as the common reference"):
        pqb.get.markers(study, group="cartilage")
    pqb.pp.normalize(study, within="median")
    assert not study.varm
    assert "rank_markers" not in study.uns


def test_slicing_keeps_results_aligned_or_is_refused(study):
    cmp = pqb.tl.markers(study, group="cartilage")
    whole = pqb.get.markers(cmp)
    assert_same_table(pqb.get.markers(cmp[::-1, 100:200]), whole.loc[cmp.var_names[100:200]])
    fewer = cmp[:2]
    with pytest.raises(pqb.InputError, match="stale"):
        pqb.get.markers(fewer)
    pqb.tl.consensus(fewer)
    assert_same_table(pqb.get.markers(cmp), whole)
    direct = pqb.tl.markers(study, group="cartilage", others=list(fewer.obs_names))
    assert_same_table(pqb.get.markers(fewer), pqb.get.markers(direct))


def test_results_from_a_newer_format_are_refused(study):
    study.uns["pyquantbio"] = study.uns["pyquantbio"] | {"format_version": 99}
    with pytest.raises(pqb.InputError, match="Upgrade pyquantbio"):
        pqb.pp.compare(study, group="cartilage")


@pytest.mark.filterwarnings("ignore:.*lack some standard errors")
@settings(max_examples=60)
@given(
    seed=seeds,
    n=st.sampled_from([100, 1000, 5000]),
    levels=st.sampled_from([1, 2, 5, 1000]),
    odd=st.sampled_from([0.0, np.nan, np.inf, -np.inf]),
    share=st.sampled_from([0, 0.3, 0.95, 1]),
)
def test_tied_constant_infinite_and_missing_data_give_an_answer_or_a_clear_error(seed, n, levels, odd, share):
    random = np.random.default_rng(seed)
    values = (random.integers(0, levels, (3, n)) + 0.37) * 10 / levels
    values[random.random(values.shape) < share] = odd
    adata = ad.AnnData(values, obs=pd.DataFrame({"target": list("abc")}, index=list("abc")))
    try:
        cmp = pqb.tl.markers(adata, group="a", log_base=2)
    except pqb.InputError as error:
        assert "too few" in str(error) or "is zero" in str(error)  # noqa: PT017
    else:
        assert_array_equal(np.isfinite(cmp.layers["z_continuous"]), np.isfinite(cmp.X) & ~cmp.layers["floor"])


def test_simulated_genepix_files_read_back_as_the_study(tmp_path):
    study = pqb.datasets.simulate_tissues(n_spots=500, n_tissues=2, folder=tmp_path)
    read = pqb.io.read_arrays(tmp_path / "targets.txt")
    for layer in ("foreground", "background", "flag"):
        assert_array_equal(read.layers[layer], study.layers[layer])
    assert_array_equal(read.var.drop(columns=["x", "y"]), study.var.drop(columns="planted"))
    assert_array_equal(read.obs[study.obs.columns], study.obs)
    assert_array_equal(pqb.datasets.simulate_tissues(n_spots=500, n_tissues=2).X, study.X)
