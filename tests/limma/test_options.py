"""The options together, on awkward data: against stock R, through the replay, and where they are refused."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from limma_support import R_TABLES, arrays, assert_equals_stock, slides, with_effect_of
from support import round_trip, stock_r

import pyquantbio as pqb
from pyquantbio import bridge
from pyquantbio._design import hypotheses
from pyquantbio._design.matrix import Coding
from pyquantbio._methods.limma import stored
from pyquantbio._methods.limma.arrays import arrays_of
from pyquantbio._methods.limma.observed import observed
from pyquantbio._methods.limma.options import Options
from pyquantbio._methods.study import studies
from pyquantbio._record import steps
from pyquantbio._results import store
from pyquantbio.errors import InputError, PyQuantBioWarning

pytestmark = pytest.mark.filterwarnings("ignore:.*could not be tested")
THREE = ["b - a", "c - b", "c - a"]


def counts(**options):
    return pqb.datasets.simulate_counts(**{"n_genes": 150, "rng": 0} | options)


def with_gaps(adata):
    """Twenty-five genes share one gap, so that they are fitted together, and others have their own."""
    adata.X[1, :25] = np.nan
    adata.X[:, 60:][np.random.default_rng(3).random((adata.n_obs, adata.n_vars - 60)) < 0.08] = np.nan
    return adata


def three_groups():
    obs = {"group": list("abc") * 6, "donor": np.repeat(list("uvwxyz"), 3), "age": np.sqrt(np.arange(18))}
    return with_effect_of(arrays(obs, 100), "donor")


def statuses(adata):
    return pqb.crosscheck.replay(adata).set_index(["step", "quantity"])["status"]


def test_the_other_steps_for_counts_equal_stock_r():
    adata = counts(n_replicates=2, depth=3000)
    adata.layers["counts"][:8, adata.var["differential"]] = 0
    own = np.linspace(0.8, 1.2, 16)
    code = """
        design <- model.matrix(~condition, obs); y <- filtered(x, design)
        fit <- voomLmFit(y, design, block = obs$donor, sample.weights = TRUE)
        stopifnot(var(fit$df.residual) > 0)
        give(voomLmFit = tables(eBayes(fit), 2))
        give(RLE = tables(eBayes(lmFit(voom(filtered(x, design, method = "RLE"), design))), 2))
        y <- DGEList(as.matrix(x)[1:100, ], norm.factors = own$own)
        give(own = tables(eBayes(lmFit(voom(y, design))), 2))
    """
    stock = stock_r(R_TABLES + code, x=adata.layers["counts"].T, obs=adata.obs, own={"own": own})
    calls = {
        "voomLmFit": {"pipeline": "voomLmFit", "random": "donor", "weights": "arrays"},
        "RLE": {"factors": "RLE"},
        "own": {"factors": pd.Series(own, adata.obs_names)[::-1], "genes": adata.var_names[:100]},
    }
    for name, options in calls.items():
        options = {"random": [], "layer": "counts"} | options
        assert_equals_stock(pqb.tl.limma(adata, "condition", copy=True, **options), stock[name])
        pqb.tl.limma(adata, "condition", key_added=name, **options)
    assert adata.obs["voomLmFit_weight"].between(0.3, 3).all()
    assert (statuses(adata) == "agrees").all()


def test_gaps_with_a_block_and_array_weights_equal_stock_r():
    adata = with_gaps(three_groups())
    code = """
        x <- as.matrix(x); design <- model.matrix(~ 0 + group + age, obs)
        colnames(design)[1:3] <- letters[1:3]
        w <- arrayWeights(x, design)
        rho <- duplicateCorrelation(x, design, block = obs$donor, weights = w)$consensus
        fit <- lmFit(x, design, block = obs$donor, correlation = rho, weights = w)
        give(table = tables(contrasted(fit, b - a, c - b, c - a)))
    """
    pqb.tl.limma(adata, "group", contrasts=THREE, fixed="age", random="donor", weights="arrays")
    assert_equals_stock(adata, stock_r(R_TABLES + code, x=adata.X.T, obs=adata.obs)["table"])


def test_a_formula_does_not_test_a_gene_without_its_baseline_against_the_last_group():
    adata = with_gaps(three_groups())
    adata.X[adata.obs["group"] == "a", 0] = adata.X[:, 1] = np.nan
    with pytest.warns(PyQuantBioWarning, match="2 of 100 genes"):
        pqb.tl.limma(adata, design="~ group", contrasts="groupb", random=[], trend=True, robust=True)
    assert adata.varm["limma"]["status"][:3].tolist() == ["groups cannot be compared"] * 2 + ["ok"]
    assert np.isfinite(adata.varm["limma_coefficients"][0, 1])  # which is b minus c
    pqb.tl.limma(adata, "group", contrasts=THREE, random=[], lfc=0.2, key_added="treat")
    first = pqb.get.results(adata, "treat").loc["0"]
    assert first["t"].notna().tolist() == [False, True, False]
    assert (statuses(adata) == "agrees").all()


def test_slides_with_gaps_weights_and_uneven_replicate_spots_replay():
    adata = with_effect_of(with_gaps(slides(["ab", "ba", "bc", "cb", "ca", "ac"], 80)), "array")
    adata.layers["weight"] = np.random.default_rng(0).choice([0, 0.5, 1], adata.shape, p=[0.01, 0.1, 0.89])
    adata.var["id"] = (np.arange(80) % 35).astype(str)
    pqb.tl.limma(adata, "target", replicates="id", weights="arrays", key_added="spots")
    pqb.tl.limma(adata, "target", reference="a", random="array", key_added="channels")
    assert len(pqb.get.results(adata, "spots")) == 35
    assert (statuses(adata) == "agrees").all()


def test_swapping_the_dyes_of_some_repeats_changes_nothing():
    adata = slides(["ab"] * 9)
    adata.obs["mouse"] = adata.obs["target"] + (np.arange(18) // 6).astype(str)
    swapped = with_effect_of(adata, "mouse").copy()
    swapped.obs.loc[["0", "1", "8", "9"], "dye"] = ["Cy5", "Cy3"] * 2
    for each in (adata, swapped):
        pqb.tl.limma(each, "target", random="mouse")
    assert swapped.uns["limma"]["correlation"] > 0.2
    pd.testing.assert_frame_equal(swapped.varm["limma"], adata.varm["limma"])


def test_each_group_against_the_rest_reaches_scanpy():
    adata = three_groups()
    pqb.tl.limma(adata, "group", fixed="donor")
    pqb.tl.to_scanpy(adata, "limma")
    pqb.tl.limma(adata, "group", fixed="donor", contrasts="b - (a + c)/2", key_added="b")
    expected, ranked = pqb.get.results(adata, "b"), adata.uns["rank_genes_groups"]
    for ours, theirs in [("scores", "t"), ("logfoldchanges", "logFC"), ("pvals_adj", "adj.P.Val")]:
        np.testing.assert_allclose(ranked[ours]["b"], expected.loc[ranked["names"]["b"], theirs], rtol=1e-6)
    means = pd.DataFrame(adata.X).groupby(adata.obs["group"].to_numpy()).mean()
    np.testing.assert_allclose(adata.varm["limma_effects"], (means - means.mean()).T, atol=1e-12)


def test_cell_types_are_tested_on_sums_and_replayed_after_a_round_trip(tmp_path):
    cells = counts(n_cells=200, paired=True, n_cell_types=2, responding=["type2"], depth=600)
    pqb.tl.limma(cells, "condition", random="donor", by="cell_type")
    cells = round_trip(cells, tmp_path)
    called = pqb.get.results(cells).query("`adj.P.Val` < 0.05")
    assert called["subset"].value_counts().get("type1", 0) <= 1
    assert called["differential"].sum() >= 14
    assert (np.sign(called["logFC"]) == np.sign(called["true_log2fc"]))[called["differential"]].all()
    replayed = statuses(cells)
    assert set(replayed.index.levels[0]) == {"limma (type1)", "limma (type2)"}
    assert (replayed == "agrees").all()


def test_cells_are_refused_until_their_donor_is_named(data):
    folder = data.parent / "cases" / "cells-as-replicates"
    cells = pqb.io.read_matrix(folder / "cells.tsv", scale="log2", samples="samples.csv")
    with pytest.raises(InputError, match='random="donor"'):
        pqb.tl.limma(cells, "condition")
    pqb.tl.limma(cells, "condition", random="donor")
    assert not (cells.varm["limma"]["adj.P.Val"] < 0.05).any()


def test_the_replay_disagrees_with_a_wrong_model_filter_or_direction(monkeypatch):
    adata = counts(n_donors=6)
    adata.obs["batch"] = list("pqr") * 4
    matrix = Coding.matrix

    def one_sample_misplaced(self, rows=slice(None)):
        columns = matrix(self, rows)
        columns[0, 1] = 1  # the first sample joins the second batch
        return columns

    # The faults stay in force during the replay, as a fault of the package would.
    with monkeypatch.context() as patch:
        patch.setattr(Coding, "matrix", one_sample_misplaced)
        pqb.tl.limma(adata, design="~ batch + condition")
        assert statuses(adata)["limma", "logFC"] == "differs"

    direction, call = hypotheses._direction, bridge.call

    def one_gene_fewer(name, **given):
        found = call(name, **given)
        return found * (found.cumsum() > 1) if name == "expressed_genes" else found

    monkeypatch.setattr(hypotheses, "_direction", lambda *given: direction(*given)[::-1])
    pqb.tl.limma(adata, "condition")
    monkeypatch.setattr(bridge, "call", one_gene_fewer)
    pqb.tl.limma(adata, "condition", key_added="filter")
    replayed = statuses(adata)
    assert replayed["limma"][["expressed", "logFC", "P.Value"]].tolist() == ["agrees", "differs", "agrees"]
    assert replayed["filter", "expressed"] == "differs"


def test_names_that_look_like_r_code_stay_text(tmp_path):
    column, level = 'x + stop("ran")', 'b"); stop("ran'
    adata = arrays({column: ["a", level, "NA"] * 4, "y": np.sqrt(np.arange(12)), "if": list("pq") * 6}, 40)
    pqb.tl.limma(adata, column, reference="a", fixed=["y", "if"])
    contrasts = {'stop("ran")': "y"}
    pqb.tl.limma(adata, design=f"~ `{column}` + y", contrasts=contrasts, key_added="formula")
    replayed = pqb.crosscheck.replay(round_trip(adata, tmp_path), folder=tmp_path / "replay")
    assert (replayed["status"] == "agrees").all()
    assert '"ran' not in (tmp_path / "replay" / "replay.R").read_text()


def test_log_values_need_no_edger(monkeypatch):
    called, call = [], bridge.call
    monkeypatch.setattr(bridge, "call", lambda name, **given: called.append(name) or call(name, **given))
    adata = pqb.tl.limma(three_groups(), "group", random="donor", weights="arrays", copy=True)
    assert set(called) == {"limma_array_weights", "limma_correlation", "limma_fit", "limma_test"}
    assert "edgeR" not in steps.find(adata, "limma").versions


def test_a_stored_fit_gives_its_input_and_its_parts_again(tmp_path):
    adata = counts(n_replicates=2, depth=8000)
    pqb.tl.limma(adata, "condition", random="donor")
    adata = round_trip(adata, tmp_path)
    result, (study,) = store.read(adata), studies(adata, steps.find(adata, "limma"))
    found, (contrast,) = observed(study, arrays_of(study), Options.of(result.params)), study.design.contrasts
    parts, names = stored.marraylm(result, result.parts[0])
    assert names["contrasts"] == ["treated - control"]
    assert len(found.values) == len(parts["t"]) < adata.n_vars
    same_block = found.block[:, None] == found.block
    correlation = np.where(np.eye(16), 1, same_block * parts["correlation"])
    whiten = np.linalg.inv(np.linalg.cholesky(correlation)) * np.sqrt(found.weights[0])
    estimate = np.linalg.lstsq(whiten @ found.design, whiten @ found.values[0])[0]
    assert estimate @ contrast.vector == pytest.approx(parts["coefficients"][0, 0], rel=1e-9)
    with pytest.raises(InputError, match="no fit of limma's"):
        stored.marraylm(result, replace(result.parts[0], facts={}))


def test_a_column_that_both_channels_share_is_said_to_cancel():
    adata = slides(["ab", "ba"] * 3)
    adata.obs["day"] = np.repeat(["mon", "tue", "wed"], 4)
    with pytest.warns(PyQuantBioWarning, match="share 'day'"):
        pqb.tl.limma(adata, "target", fixed="day")


def loop_of_mice():
    adata = slides(["ab", "ba"] * 3)
    adata.obs["mouse"] = [f"m{(number + 1) // 2 % 6}" for number in range(12)]
    return adata


def weighted_counts():
    adata = counts()
    adata.layers["weight"] = np.full(adata.shape, 0.5)
    return adata


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (three_groups, {"groupby": "group", "random": [], "lfc": 1}, "one contrast at a time"),
        (three_groups, {"groupby": "group", "lfc": -1}, "0 or more"),
        (three_groups, {"groupby": "group", "weights": "auto"}, 'weights="arrays"'),
        (three_groups, {"groupby": "group", "pipeline": "vom"}, "Did you mean 'voom'"),
        (
            three_groups,
            {"groupby": "group", "random": [], "factors": "RLE"},
            "factors= is for samples of counts",
        ),
        (three_groups, {"design": "~ group + (age || donor)"}, "one random intercept"),
        (three_groups, {"design": "~ donor + group + (1 | donor)"}, "cannot be told apart from the fixed"),
        (three_groups, {"design": "~ grup"}, "Did you mean 'group'"),
        (loop_of_mice, {"groupby": "target", "random": "mouse"}, "as in a loop"),
        (weighted_counts, {"groupby": "condition"}, "makes its own weights"),
        (counts, {"groupby": "condition", "genes": 5}, "a truth value for each gene"),
        (counts, {"groupby": "condition", "genes": ["gene1"]}, "at least two genes"),
        (counts, {"groupby": "condition", "factors": [1, 2]}, "each needs one factor"),
        (
            lambda: counts(n_donors=1, n_replicates=3),
            {"groupby": "condition", "random": "donor"},
            "told apart",
        ),
        (
            lambda: counts(paired=True, n_replicates=2),
            {"groupby": "condition", "random": "donor"},
            "describe both",
        ),
        (
            lambda: counts(paired=True, n_donors=2),
            {"groupby": "condition", "random": "donor"},
            "too few values",
        ),
    ],
)
def test_what_limma_cannot_fit_is_refused_and_nothing_is_stored(make, options, message):
    adata = make()
    with pytest.raises(InputError, match=message):
        pqb.tl.limma(adata, **options)
    assert not adata.varm
    assert "limma" not in adata.uns


def test_the_advice_for_repeats_within_paired_donors_can_be_followed():
    adata = counts(paired=True, n_replicates=2)
    pqb.tl.limma(adata, "condition", fixed="donor", random="donor:condition")
    called = pqb.get.results(adata).query("`adj.P.Val` < 0.05")
    assert called["differential"].sum() >= 14


@pytest.mark.parametrize(
    ("make", "options", "said"),
    [
        (counts, {"groupby": "condition", "lfc": 0.5}, ["by voom (Law", "fold change of 0.5"]),
        (three_groups, {"groupby": "group", "random": "donor"}, ["moderated F test", "the same donor"]),
        (three_groups, {"design": "~ donor + age", "robust": True}, ["age (slope)", "estimated robustly"]),
        (loop_of_mice, {"groupby": "target", "random": "array", "weights": "arrays"}, ["Altman", "2006"]),
    ],
)
def test_the_report_says_what_was_done(make, options, said, tmp_path):
    pqb.report.write(pqb.tl.limma(make(), **options, copy=True), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert [words for words in said if words not in page] == []
