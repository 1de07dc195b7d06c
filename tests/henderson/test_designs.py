"""Which model is chosen, what is refused, and what becomes of awkward genes."""

import numpy as np
import pandas as pd
import pytest
from henderson.oracle import PLAIN, assert_agrees_with_r, donors, study, with_gaps
from hypothesis import given
from hypothesis import strategies as st
from support import round_trip

import pyquantbio as pqb
from pyquantbio.errors import InputError, PyQuantBioWarning


def table(adata, groupby="condition", **options):
    return pqb.tl.henderson(adata, groupby, copy=True, **PLAIN | options).varm["henderson"]


@pytest.mark.parametrize(
    ("groupby", "options", "message"),
    [
        ("conditon", {}, "Did you mean 'condition'"),
        ("condition", {"random": "doner"}, "Did you mean 'donor'"),
        ("condition", {}, 'donor. looks like the unit.*random="donor"'),
        ("study", {}, "only one group to test, 'one'"),
        ("condition", {"groups": "control"}, "only one group"),
        ("condition", {"groups": ["control", "ApoA1-/-"]}, "Did you mean 'ApoAI-/-'"),
        ("condition", {"random": [], "fixed": ["depth", "donor"]}, "cannot be told apart from 'donor',"),
        ("condition", {"random": "cage"}, "no degrees of freedom for its error term, cage"),
        ("cell", {}, "no degrees of freedom for its error term, residual"),
        ("condition", {"random": "donor", "fixed": "Donor"}, "named twice"),
        ("condition", {"random": [], "fixed": "depth:cage"}, "crosses the numbers in 'depth'"),
        ("condition", {"random": [], "fixed": "endless"}, "infinite in row 'row0'"),
        ("condition", {"random": "empty"}, "Fill in 'empty'"),
        ("condition", {"random": [], "weights": "array"}, "Did you mean 'arrays'"),
        ("condition", {"random": [], "independent_spots": True}, "needs replicates="),
        ("condition", {"random": [], "replicates": "symbol"}, "No column is named 'symbol'"),
        ("condition", {"random": [], "treatment": "mixed"}, "fixed, random"),
        ("depth", {"random": []}, "holds measurements"),
        ("condition", {"random": [], "layer": "counts", "replicates": "id"}, "replicates= is for spots"),
        ("condition", {"random": [], "layer": "linear"}, "linear values"),
        ("condition", {"key_added": "a/b"}, "cannot be stored"),
    ],
)
def test_refusals_name_their_cause_and_change_nothing(groupby, options, message):
    adata = donors(n_genes=30)
    depth = np.linspace(0, 1, adata.n_obs)
    adata.obs = adata.obs.assign(
        study="one",
        cage=adata.obs["condition"],
        cell=adata.obs_names,
        depth=depth,
        endless=np.inf,
        empty=None,
    )
    adata.var["id"] = np.arange(30) // 2
    adata.layers.update(counts=np.rint(10 * adata.X), linear=np.exp2(adata.X))
    with pytest.raises(InputError, match=message):
        pqb.tl.henderson(adata, groupby, **options)
    assert not adata.uns
    assert not adata.varm


def test_a_column_that_describes_the_slide_cannot_be_tested():
    adata = pqb.datasets.simulate_design(n_genes=5, rng=0)
    adata.obs["day"] = np.repeat(["mon", "tue"], 4)
    with pytest.raises(InputError, match="same in all channels of every slide"):
        pqb.tl.henderson(adata, "day")


@pytest.mark.filterwarnings("ignore:.*rows were left out")
def test_a_reference_without_a_name_is_pointed_out():
    adata = pqb.datasets.simulate_design("REFREPOUT", n_genes=5, rng=0)
    adata.obs["class"] = adata.obs["target"].map({"T1": "a", "T2": "a", "T3": "b", "T4": "b"})
    with pytest.raises(InputError, match="Only one channel of each slide has labels"):
        table(adata, "class")


def test_averaged_spots_can_leave_no_error():
    with pytest.raises(InputError, match=r"no degrees of freedom.*independent_spots=True"):
        table(pqb.datasets.simulate_design("LOOPREPIN", n_genes=5, rng=0), "target", replicates="id")


def test_a_model_past_the_limit_is_refused():
    row = np.arange(9000)
    with pytest.raises(InputError, match="the limit is 2,000"):
        table(study(2, condition=row % 2, a=row // 3, b=(row + 1) // 3), random=["a", "b"])


def test_a_term_with_one_row_per_level_is_the_residual():
    adata = study(condition=list("aaabbb"), array=list("uvwxyz"), pair=list("pqrpqr"))
    pqb.tl.henderson(adata, "condition", random=["array", "pair"])
    assert adata.uns["henderson"]["model"] == "condition + (1 | pair)"
    assert adata.uns["henderson"]["error_term"] == "residual"
    assert_agrees_with_r(adata)


def test_numbered_batches_are_labels_and_other_numbers_are_covariates():
    adata = study(condition=list("ab") * 6, batch=np.repeat([1, 2, 3], 4), dose=np.tile([0.1, 1, 10], 4))
    pqb.tl.henderson(adata, "condition", random=[], fixed=["batch", "dose"])
    assert adata.uns["henderson"]["terms"] == "batch (3 levels) + dose (slope) + condition (2 levels)"
    assert_agrees_with_r(adata)


def test_partial_confounding_tests_the_rest_and_names_it():
    adata = study(condition=list("ababab" + "ccc"), batch=list("xxxyyyzzz"))
    with pytest.warns(PyQuantBioWarning, match="confounded with 'batch'.*Not compared at all: c"):
        pqb.tl.henderson(adata, "condition", fixed="batch")
    assert list(adata.uns["henderson"]["confounded"]) == ["batch"]
    assert pqb.get.results(adata, "henderson")["effect_c"].isna().all()
    assert set(adata.varm["henderson"]["df_num"]) == {1}
    assert_agrees_with_r(adata)


def test_weights_that_cannot_be_estimated_are_pointed_out():
    with pytest.warns(PyQuantBioWarning, match="Every array has weight 1"):
        table(study(condition=list("aab")), weights="arrays")


def test_rows_without_a_label_are_left_out():
    adata = donors()
    adata.obs.loc[["row0", "row5"], "donor"] = None
    with pytest.warns(PyQuantBioWarning, match="2 of 44 rows were left out.*'donor'"):
        pqb.tl.henderson(adata, "condition", random="donor", weights="arrays")
    assert_agrees_with_r(adata)


@pytest.mark.parametrize("on_reference", ["reference", None, "the slide's"])
def test_the_references_patient_does_not_matter(on_reference):
    adata = pqb.datasets.simulate_design("REFREPOUT", n_genes=8, n_replicates=4, rng=0)
    slide, is_sample = np.arange(32) // 2, np.arange(32) % 2 == 1
    patient = pd.Series([f"p{number % 8}" for number in slide], adata.obs_names)
    adata.obs["patient"] = (
        patient if on_reference == "the slide's" else patient.where(is_sample, on_reference)
    )
    ratios = study(8, target=adata.obs["target"].to_numpy()[1::2], patient=patient.to_numpy()[1::2])
    ratios.X = adata.X[1::2] - adata.X[::2]
    found, expected = (table(data, "target", random="patient") for data in (adata, ratios))
    np.testing.assert_allclose(found[["F", "df_den"]], expected[["F", "df_den"]])


@pytest.mark.parametrize(
    "options", [{"random": []}, {"random": "donor"}, {"random": "donor", "moderate": True}]
)
def test_no_single_gene_stops_a_run(options):
    adata = donors()
    x, treated = adata.X, (adata.obs["condition"] != "control").to_numpy()
    x[:, 0] = np.nan
    x[:, 1] = -np.inf
    x[:, 2] = 0
    x[:, 3] = 7.1
    x[:, 4] = np.where(treated, 3.3, 0.1)
    x[treated, 5] = np.nan
    x[np.arange(len(x)) // 2 != 1, 6] = np.nan
    x[1:, 7] = 0
    x[:, 8] = np.rint(x[:, 8])
    x[[0, 9], 9] = np.inf, -np.inf
    with pytest.warns(PyQuantBioWarning, match="^7 of 12 genes could not be tested") as caught:
        pqb.tl.henderson(adata, "condition", **options)
    assert len(caught) == 1
    assert list(adata.varm["henderson"]["status"][:10]) == [
        *["no values"] * 2,
        *["constant"] * 2,
        "no variation within groups",
        "groups cannot be compared",
        "no error left",
        *["ok"] * 3,
    ]
    assert_agrees_with_r(adata)
    assert pqb.get.results(adata, "henderson")["pvalue"].isna().tolist() == [False] * 5 + [True] * 7


@pytest.mark.parametrize("value", [np.nan, 0.0, 2.5])
def test_a_matrix_with_nothing_to_test(value):
    adata = donors()
    adata.X[:] = value
    with pytest.warns(PyQuantBioWarning, match="12 of 12") as caught:
        found = table(adata, random="donor", weights="arrays", moderate=True)
    assert len(caught) == 1
    assert found["qvalue"].isna().all()


def test_controls_and_unnamed_spots_are_never_pooled():
    adata = donors(n_genes=8)
    adata.var["id"] = ["a", "blank", "a", "blank", None, None, "", ""]
    adata.var["control"] = adata.var["id"] == "blank"
    pqb.tl.henderson(adata, "condition", random="donor", replicates="id")
    assert_agrees_with_r(adata)
    assert sorted(pqb.get.results(adata, "henderson").index) == ["g0", "g1", "g3", "g4", "g5", "g6", "g7"]


def test_effects_are_log2_whatever_the_base():
    adata = donors()
    natural = adata.copy()
    natural.X, natural.uns["log1p"] = adata.X * np.log(2), {"base": None}
    found = [
        pqb.tl.henderson(data, "condition", random="donor", copy=True, **PLAIN) for data in (adata, natural)
    ]
    pd.testing.assert_frame_equal(*(pqb.get.results(data, "henderson") for data in found))


def test_the_table_survives_a_file_and_a_slice_of_genes_but_not_of_rows(tmp_path):
    adata = donors()
    adata.var["status"] = "gene"
    pqb.tl.henderson(adata, "condition", random="donor", key_added="mine")
    found = pqb.get.results(adata, "mine")
    assert set(found) == {
        *["status_annotation", "F", "df_num", "df_den", "pvalue", "qvalue", "status"],
        *["mean", "log2fc", "se", "ci_low", "ci_high", "t"],
        *["var_donor", "var_residual", "effect_ApoAI-/-", "effect_control"],
    }
    assert found["pvalue"].is_monotonic_increasing
    stored = round_trip(adata, tmp_path)
    assert pqb.get.results(stored[::-1, ::-1], "mine").to_dict() == found.to_dict()
    assert list(pqb.get.results(adata[:, found.index[:3]], "mine")["qvalue"]) == list(found["qvalue"][:3])
    with pytest.raises(InputError, match="stale"):
        pqb.get.results(adata[1:], "mine")
    with pytest.raises(InputError, match="Did you mean 'mine'"):
        pqb.get.results(adata, "nine")
    with pytest.raises(InputError, match="The test results are: mine"):
        pqb.get.results(adata, "henderson")


@pytest.mark.filterwarnings("ignore:.*genes could not be tested")
@given(
    st.lists(st.integers(2, 9), min_size=5, max_size=9), st.floats(0, 0.5), st.randoms(use_true_random=False)
)
def test_order_scale_and_other_genes_do_not_matter(cells, share, random):
    adata = with_gaps(donors(cells), share)
    changed = adata[random.sample(range(adata.n_obs), adata.n_obs), :5].copy()
    changed.X = changed.X / 100 + 20
    columns = ["F", "df_num", "df_den", "pvalue"]
    found, expected = (table(data, random="donor")[columns][:5] for data in (changed, adata))
    np.testing.assert_allclose(found, expected, rtol=1e-7)


def test_designs_that_another_test_can_take_are_pointed_to_it():
    with pytest.raises(InputError, match=r"more pairs, since 4 of the 5 levels of 'donor'.*tl\.reml"):
        table(study(donor=list("aabcde"), condition=list("xyxxyy")), random="donor")
    with pytest.raises(InputError, match=r"told apart from 'dye'.*tl\.limma"):
        table(study(array=list("aabbcc"), dye=["Cy3", "Cy5"] * 3, condition=list("xy") * 3))
