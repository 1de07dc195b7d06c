import resource
import subprocess
import sys

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import gastro, round_trip, stock_r

import pyquantbio as pqb
from pyquantbio._record import steps
from pyquantbio.errors import InputError, PyQuantBioError, PyQuantBioWarning

KINDS = ["RGList", "MAList", "EList", "ExpressionSet", "SummarizedExperiment", "SingleCellExperiment"]


def small(x=None, **parts):
    return ad.AnnData(np.random.default_rng(0).gamma(4, size=(4, 4)) if x is None else x, **parts)


def two_colour(**parts):
    obs = pd.DataFrame(
        {"array": list("ppqq"), "dye": ["Cy3", "Cy5"] * 2, "target": ["ApoAI-/-", "ü", "ü", "ApoAI-/-"]}
    )
    return small(obs=obs.astype("category").set_axis(["p_Cy3", "p_Cy5", "q_Cy3", "q_Cy5"]), **parts)


def there_and_back(adata, kind):
    return pqb.io.from_r(pqb.io.to_r(adata, kind=kind))


def assert_frames_match(ours, expected):
    options = {"check_index_type": False, "check_column_type": False, "check_categorical": False}
    pd.testing.assert_frame_equal(ours[expected.columns], expected, **options)


@pytest.fixture(scope="module")
def swirl(data):
    """The raw slides, with some spots flagged."""
    adata = pqb.io.read_arrays(data / "swirl" / "SwirlSample.txt", gal="fish.gal")
    flags = np.random.default_rng(0).choice(
        [0, -50, -75, -100], (4, adata.n_vars), p=[0.97, 0.01, 0.01, 0.01]
    )
    adata.layers["flag"] = flags.repeat(2, axis=0).astype(np.int8)
    return adata


@pytest.fixture(scope="module")
def normalized(swirl):
    return pqb.pp.normalize(swirl, copy=True)


@pytest.mark.parametrize("kind", KINDS)
def test_swirl_survives_a_file_of_every_kind(kind, swirl, normalized, tmp_path):
    adata = swirl if kind == "RGList" else normalized
    pqb.io.write_r(adata, tmp_path / "swirl.rds", kind=kind)
    back = round_trip(pqb.io.read_r(tmp_path / "swirl.rds"), tmp_path)
    np.testing.assert_allclose(back.X, adata.X, rtol=1e-14)
    assert_frames_match(back.obs, adata.obs)
    assert_frames_match(
        back.var.astype({"id": object, "name": object}), adata.var.astype({"id": object, "name": object})
    )
    assert set(back.layers) == set(adata.layers)
    for name in ("foreground", "background", "flag"):
        np.testing.assert_array_equal(back.layers[name], adata.layers[name], strict=True)
    assert back.uns["layout"] == adata.uns["layout"]
    assert steps.find(back, "read_r").params["normalized"] == (kind != "RGList")


def test_plain_r_and_limma_accept_our_files(swirl, normalized, tmp_path):
    for kind in KINDS:
        pqb.io.write_r(swirl if kind == "RGList" else normalized, tmp_path / f"{kind}.RData", kind=kind)
    code = """
        library(limma)
        for (file in list.files(folder$path, full.names = TRUE)) load(file)
        objects <- mget(kinds$name)
        stopifnot(mapply(is, objects, kinds$name), sapply(objects, validObject))
        MA <- normalizeWithinArrays(RGList, bc.method = "half", offset = 50)
        fit <- lmFit(MAList, modelMatrix(MAList$targets, ref = "wild type"))
        give(
          df = lmFit(MA)$df.residual, top = topTable(eBayes(fit), number = Inf, sort.by = "none"),
          means = cbind(
            lmFit(EList)$coefficients, lmFit(ExpressionSet)$coefficients,
            rowMeans(SummarizedExperiment::assay(SummarizedExperiment), na.rm = TRUE),
            rowMeans(SingleCellExperiment::logcounts(SingleCellExperiment), na.rm = TRUE)
          ) |> unname()
        )
    """
    given_back = stock_r(code, folder={"path": [str(tmp_path)]}, kinds={"name": KINDS})
    unflagged = (swirl.layers["flag"][::2] >= -50).sum(axis=0)
    np.testing.assert_array_equal(given_back["df"].iloc[:, 0], unflagged - 1)
    ours = pqb.tl.limma(normalized, "target", group="swirl", reference="wild type", copy=True)
    np.testing.assert_allclose(given_back["top"]["t"], ours.varm["limma"]["t"], rtol=1e-9)
    assert given_back["top"]["ID"].tolist() == swirl.var["id"].tolist()
    for _, means in given_back["means"].items():
        np.testing.assert_allclose(means, np.nanmean(normalized.X, axis=0))


def test_an_rglist_keeps_flags_for_a_later_normalisation(swirl, normalized):
    back = there_and_back(normalized, "RGList")
    np.testing.assert_array_equal(back.X, swirl.X)
    np.testing.assert_array_equal(pqb.pp.normalize(back, copy=True).X, normalized.X)


def test_an_unnormalised_malist_does_not_come_back_as_normalised(swirl):
    with pytest.warns(PyQuantBioWarning, match="unnormalised"):
        back = there_and_back(swirl, "MAList")
    assert steps.find(back, "from_r").params["normalized"] is False


def test_facts_about_the_other_channel_survive_a_common_reference(data):
    adata = gastro(data)
    adata.obs["age"] = np.where(adata.obs["target"] == "ref", np.nan, np.arange(80.0))
    adata.obs["extraction"] = np.arange(80)
    back = there_and_back(adata, "RGList")[adata.obs_names]
    np.testing.assert_array_equal(back.X, adata.X)
    assert_frames_match(back.obs.astype(object), adata.obs.astype(object))


@pytest.mark.parametrize("kind", KINDS)
def test_annotation_gaps_and_weights_survive(kind, tmp_path):
    var = pd.DataFrame(
        {
            "grade": pd.Categorical(["low", None, "high", "low"], ["low", "unused", "high"], ordered=True),
            "whole number": pd.array([1, None, -3, 2**31 - 1], dtype="Int64"),
            "plain": [1, 2, 3, 4],
            "seen?": pd.array([True, None, False, True], dtype="boolean"),
            "größe": [0.1, np.nan, np.inf, 1e-300],
            "text": ["NA", "", "漢字 😀", "'); stop(\"\\"],
            "gaps": pd.Categorical(["NA", None, "x", "x"]),
        },
        index=["001", "ß", "a b", "NA"],
    )
    adata = two_colour(var=var, layers={"weight": np.linspace(0, 1, 8).reshape(2, 4).repeat(2, axis=0)})
    adata.X[:2, 1] = np.nan
    back = round_trip(there_and_back(adata, kind), tmp_path)
    np.testing.assert_allclose(back.X, adata.X)
    np.testing.assert_array_equal(back.layers["weight"], adata.layers["weight"])
    assert_frames_match(back.var, var)
    assert_frames_match(back.obs, adata.obs)
    assert back.var["grade"].cat.ordered
    assert back.var["grade"].cat.categories.tolist() == ["low", "unused", "high"]


@given(
    st.lists(st.none() | st.text(st.characters(codec="utf-8", min_codepoint=1)), min_size=1, max_size=5),
    st.sampled_from([1, 300]),
)
def test_any_text_survives_at_any_length(texts, repeats):
    texts = texts * repeats
    adata = small(np.full((1, len(texts)), 0.5))
    adata.var["text"] = np.array(texts, dtype=object)
    back = there_and_back(adata, "EList").var["text"]
    assert [None if pd.isna(text) else text for text in back] == texts


@pytest.mark.parametrize("storage", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_natural_logs_come_back_sparse_in_log2(storage):
    counts = np.random.default_rng(0).poisson(0.5, (5, 7))
    adata = small(
        storage(np.log1p(counts)), layers={"counts": storage(counts)}, uns={"log1p": {"base": None}}
    )
    adata.obsm["X_pca"] = np.arange(10.0).reshape(5, 2)
    back = there_and_back(adata, "SingleCellExperiment")
    assert "log1p" not in back.uns
    np.testing.assert_allclose(back.X.toarray(), np.log2(counts + 1))
    np.testing.assert_array_equal(back.layers["counts"].toarray(), counts)
    np.testing.assert_array_equal(back.obsm["X_pca"], adata.obsm["X_pca"])
    np.testing.assert_array_equal(adata.X.toarray(), np.log1p(counts))
    np.testing.assert_allclose(there_and_back(adata, "EList").X, np.log2(counts + 1))


def test_a_backed_object_is_written_like_one_in_memory(tmp_path):
    adata = small(sparse.csc_matrix(np.tri(4) / 3))
    adata.write_h5ad(tmp_path / "backed.h5ad")
    back = there_and_back(ad.read_h5ad(tmp_path / "backed.h5ad", backed="r"), "SummarizedExperiment")
    np.testing.assert_array_equal(back.X.toarray(), adata.X.toarray())


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_counts_are_not_written_or_read_as_logs(storage):
    counts = np.array([[0, 100, 300], [0, 50, 150], [0, 0, 0]], dtype=float)
    back = there_and_back(small(storage(counts)), "SingleCellExperiment")
    np.testing.assert_array_equal(sparse.csr_array(back.layers["counts"]).toarray(), counts)
    np.testing.assert_allclose(back.to_df(), np.log2([[1, 76, 226], [1, 76, 226], [1, 1, 1]]))
    with pytest.raises(InputError, match="counts or linear values"):
        pqb.io.to_r(small(storage(counts)), kind="EList")


def test_a_layout_that_limma_would_misapply_is_left_out(swirl):
    for spots in (slice(100), slice(None, None, -1)):
        back = there_and_back(swirl[:, spots], "RGList")
        assert "layout" not in back.uns
        assert back.var["block"].tolist() == swirl.var["block"][spots].tolist()


def test_paths_and_names_are_data(tmp_path):
    name = "x'\"); stop(`é`"
    path = tmp_path / "new folder" / f"{name}.rda"
    pqb.io.write_r(small(), path, kind="EList", name=name)
    np.testing.assert_array_equal(pqb.io.read_r(path, name=name).X, small().X)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("file", "kind", "message"),
    [
        ("a.rds", "RGList", "needs two-colour"),
        ("a.rds", "elist", "Did you mean 'EList'"),
        ("a.txt", "EList", "End it in"),
    ],
)
def test_a_refused_write_leaves_the_old_file(file, kind, message, tmp_path):
    (tmp_path / file).write_text("old")
    with pytest.raises(InputError, match=message):
        pqb.io.write_r(small(), tmp_path / file, kind=kind)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("room", [0, 100, 100_000])
def test_a_write_that_runs_out_of_space_leaves_the_old_file(room, tmp_path):
    path, adata = tmp_path / "a.rds", small(np.random.default_rng(0).random((4, max(4, room // 10))))
    pqb.io.write_r(small(), path, kind="EList")
    old, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(PyQuantBioError, match="writ"):
            pqb.io.write_r(adata, path, kind="EList")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [old]


def test_the_commands_lean_r_has_what_s4_classes_need(tmp_path):
    pqb.io.write_r(two_colour(), tmp_path / "MA.rds", kind="MAList")
    code = """if True:
        import pyquantbio as pqb
        from pyquantbio import bridge

        bridge.preload("limma")
        adata = pqb.io.read_r("MA.rds")
        pqb.tl.limma(adata, "target", group="ApoAI-/-", reference=adata.obs["target"].iloc[1])
        assert pqb.io.from_r(pqb.io.to_r(adata, kind="ExpressionSet")).shape == (4, 4)
    """
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
