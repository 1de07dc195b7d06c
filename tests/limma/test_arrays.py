import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from limma_support import arrays, slides
from scipy import sparse
from support import gastro, maanova, round_trip, stock_r

import pyquantbio as pqb
from pyquantbio._data import values
from pyquantbio.errors import InputError, PyQuantBioWarning

COLUMNS = ["logFC", "AveExpr", "t", "P.Value", "adj.P.Val", "B"]


def stock_limma(adata, groupby, group, reference):
    """The oracle's table, from an MAList or EList that R builds from the channels."""
    obs = adata.obs.rename(columns=str.lower)
    tables = {
        "x": adata.X.T,
        "w": adata.layers.get("weight", np.ones(adata.shape)).T,
        "obs": obs.reindex(columns=["dye", "array"]).assign(group=obs[groupby.lower()]),
        "pair": {"name": [group, reference]},
    }
    code = """
        library(limma)
        x <- unname(as.matrix(x)); w <- if (any(w != 1)) unname(as.matrix(w))
        pair <- as.character(pair$name); groups <- as.character(obs$group)
        if (all(is.na(obs$dye))) {
          object <- new("EList", list(E = x, weights = w))
          groups <- relevel(factor(groups), pair[2])
          design <- `colnames<-`(model.matrix(~groups), levels(groups))
        } else {
          r <- which(obs$dye == "Cy5"); g <- which(obs$dye == "Cy3")
          g <- g[match(obs$array[r], obs$array[g])]
          object <- new("MAList", list(M = x[, r] - x[, g], A = (x[, r] + x[, g]) / 2, weights = w[, r]))
          design <- modelMatrix(data.frame(Cy3 = groups[g], Cy5 = groups[r]), ref = pair[2])
        }
        # As the last column, the group is NA for a gene whose missing values hide the contrast.
        design <- design[, order(colnames(design) == pair[1]), drop = FALSE]
        give(table = topTable(eBayes(lmFit(object, design)), ncol(design), Inf, NULL, sort.by = "none"))
    """
    return stock_r(code, **tables)["table"]


def assert_as_in_r(adata, groupby, group, reference):
    pqb.tl.limma(adata, groupby, group=group, reference=reference, random=[])
    assert_same(adata.varm["limma"], stock_limma(adata, groupby, group, reference))


def assert_same(ours, theirs):
    for name in COLUMNS:
        atol = 0 if "P." in name else 1e-10
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-9, atol=atol, err_msg=name)


def table(adata, groupby="target", group="a", reference="b", **options):
    return pqb.tl.limma(adata, groupby, group=group, reference=reference, copy=True, **options).varm["limma"]


@pytest.fixture(scope="module")
def swirl(data):
    adata = pqb.io.read_arrays(data / "swirl" / "SwirlSample.txt", gal="fish.gal")
    pqb.pp.normalize(adata, background="subtract", offset=0, within="printtiploess", between="scale")
    return adata


def test_swirl_equals_stock_limma(swirl):
    assert_as_in_r(swirl.copy(), "target", "swirl", "wild type")


def test_swirl_gives_the_15_values_of_the_users_guide(swirl):
    result = pqb.tl.limma(swirl, "target", group="swirl", reference="wild type", copy=True)
    first, facts = result.varm["limma"].head(), result.uns["limma"]
    # Four slides: t is logFC over half the posterior deviation, and sigma has three degrees of freedom.
    posterior = (2 * first["logFC"] / first["t"]) ** 2
    sigma = np.sqrt((posterior * (facts["df_prior"] + 3) - facts["df_prior"] * facts["s2_prior"]) / 3)
    assert first["logFC"].round(7).tolist() == [-0.3556298, -0.3283455, -0.3455845, -0.2254783, -0.3175470]
    assert sigma.round(7).tolist() == [0.2873571, 0.3115307, 0.3699258, 0.3331054, 0.2689609]
    assert first["AveExpr"].round(5).tolist() == [13.44500, 13.65700, 13.40297, 10.71737, 10.83383]


def test_gastro_equals_stock_limma_and_a_contrast_through_the_common_reference(data):
    adata = pqb.pp.normalize(gastro(data), copy=True)
    group, reference = adata.obs["Tissue"].unique()[:2]
    assert_as_in_r(adata, "Tissue", group, reference)
    assert adata.uns["limma"]["design"] == "two-colour, 5 groups on 40 arrays, common reference ref"
    code = f"""
        library(limma)
        g <- match(paste0(obs$array, "Cy3"), paste0(obs$array, obs$dye))[obs$dye == "Cy5"]
        r <- which(obs$dye == "Cy5"); x <- as.matrix(x)
        design <- modelMatrix(data.frame(Cy3 = obs$Tissue[g], Cy5 = obs$Tissue[r]), ref = "ref")
        fit <- lmFit(new("MAList", list(M = x[, r] - x[, g], A = (x[, r] + x[, g]) / 2)), design)
        fit <- eBayes(contrasts.fit(fit, makeContrasts({group} - {reference}, levels = design)))
        give(table = topTable(fit, number = Inf, sort.by = "none"))
    """
    assert_same(adata.varm["limma"], stock_r(code, x=adata.X.T, obs=adata.obs)["table"])


def test_kidney_equals_stock_limma(data):
    assert_as_in_r(maanova(data, "kidney"), "Sample", "2", "5")


def test_golub_equals_stock_limma(data):
    with pytest.warns(PyQuantBioWarning, match="negative"):
        adata = pqb.io.read_matrix(
            data / "golub" / "expression.tsv.gz", scale="linear", samples="samples.tsv"
        )
    assert_as_in_r(adata, "class3", "ALL-T", "AML")


@pytest.mark.parametrize("two_colour", [True, False])
def test_gaps_and_weights_with_awkward_names_equal_stock_limma(two_colour, monkeypatch, tmp_path):
    monkeypatch.setattr(values, "BLOCK_VALUES", 1000)
    a, b, c, d = "ApoAI-/-", "wild type", "x); stop('", "Größe"
    loop = [(a, b), (b, c), (c, d), (d, a), (b, a), (c, c), (a, c), (d, b)]
    adata = slides(loop) if two_colour else arrays({"target": [a, b, c, d] * 4})
    rng = np.random.default_rng(1)
    adata.X[:, 50:][rng.random((16, 150)) < 0.15] = np.nan
    adata.X[:, -1] = np.nan
    adata.layers["weight"] = rng.choice([0, 0.1, 1], (8, 200), p=[0.05, 0.1, 0.85]).repeat(2, axis=0)
    with pytest.warns(PyQuantBioWarning, match="of 200 genes could not be tested"):
        assert_as_in_r(adata, "target", a, b)
    pd.testing.assert_frame_equal(
        round_trip(adata, tmp_path).varm["limma"], adata.varm["limma"], check_index_type=False
    )


@pytest.mark.parametrize("two_colour", [True, False])
def test_a_gene_without_its_baseline_is_not_tested_against_another_group(two_colour):
    adata = slides([("z", name) for name in "aabbcc"]) if two_colour else arrays({"target": list("aabbcc")})
    adata.X[adata.obs["target"] == "b", 0] = np.nan
    with pytest.warns(PyQuantBioWarning, match="1 of 200"):
        assert table(adata)[COLUMNS].iloc[0].drop("AveExpr").isna().all()


def test_slides_of_unlinked_groups_add_to_the_variance_only():
    adata = slides(["ab", "ba", "ab", "cd", "dc", "cd"])
    np.testing.assert_allclose(table(adata)["logFC"], table(adata[:6])["logFC"])
    assert not np.allclose(table(adata)["t"], table(adata[:6])["t"])


def test_a_slide_without_a_group_is_left_out():
    adata = slides(["ab", "ba", "ab", ("a", None)])
    assert_same(table(adata), table(adata[:6]))


@given(st.permutations(range(10)))
def test_row_order_does_not_matter_and_swapping_groups_flips_the_sign(order):
    adata = slides(["ab", "bc", "ca", "ba", "cb"], n_genes=30)
    swapped = table(adata[list(order)], group="b", reference="a")
    assert_same(table(adata), swapped.assign(logFC=-swapped["logFC"], t=-swapped["t"]))


def test_layers_bases_and_sparse_storage_give_the_same_log2_table():
    adata = arrays({"target": list("aaabbb")})
    expected = table(adata)
    adata.layers["ten"] = adata.X * np.log10(2)
    assert_same(table(adata, layer="ten", log_base=10), expected)
    del adata.layers["ten"]
    adata.X, adata.uns["log1p"] = sparse.csr_matrix(adata.X * np.log(2)), {"base": None}
    assert_same(table(adata), expected)


def test_a_file_on_disk_gives_the_same_table(tmp_path):
    adata = arrays({"target": list("aaabbb")})
    adata.copy().write_h5ad(tmp_path / "arrays.h5ad")
    backed = ad.read_h5ad(tmp_path / "arrays.h5ad", backed="r")
    pqb.tl.limma(backed, "target", group="a", reference="b")
    assert_same(backed.varm["limma"], table(adata))


def test_removed_effects_do_not_pass_for_degrees_of_freedom():
    adata = slides(["ab", "ba", "ab", "ba"])
    expected = table(adata)
    pqb.pp.remove_effects(adata)
    assert_same(table(adata), expected)


def test_results_are_recorded_under_their_key_and_deleted_by_normalising():
    adata = slides(["ab", "ba", "ab"])
    table(adata)
    assert not adata.varm
    assert pqb.tl.limma(adata, "target", group="a", reference="b", key_added="ab") is None
    expected = {"groupby": "target", "group": "a", "reference": "b", "n_arrays": 3}
    assert {name: adata.uns["ab"][name] for name in expected} == expected
    assert pqb.get.results(adata, "ab")["B"].is_monotonic_decreasing
    pqb.pp.normalize(adata)
    assert "ab" not in adata.varm
    assert "ab" not in adata.uns


def changed(adata, x=None, **layers):
    return ad.AnnData(
        adata.X if x is None else x(adata.X),
        obs=adata.obs,
        layers={name: make(adata.X) for name, make in layers.items()},
    )


@pytest.mark.parametrize(
    ("adata", "group", "message"),
    [
        (slides(["ac", "ca", "bd", "db"]), "a", "No chain of slides links 'a' to 'b'"),
        (slides(["aa", "aa", "bb", "bb"]), "a", "same in all channels"),
        (slides(["ac", "bc"]), "a", "no replicates"),
        (arrays({"target": list("ab")}), "a", "no replicates"),
        (slides(["ab", "ba"]), "b", "both 'b'"),
        (slides(["ab", "ba"]), "A", "Did you mean 'a'"),
        (changed(slides(["ab", "ba"]), np.exp2), "a", "linear values"),
        (changed(slides(["ab", "ba"]), foreground=np.exp2), "a", "Run pp.normalize"),
        (changed(slides(["ab", "ba"]), weight=np.zeros_like), "a", "No gene has enough values"),
    ],
)
def test_what_cannot_be_tested_is_refused_and_nothing_is_stored(adata, group, message):
    with pytest.raises(InputError, match=message):
        pqb.tl.limma(adata, "target", group=group, reference="b")
    assert not adata.varm
    assert not adata.uns
