"""The checks of samples and results pass on sound real studies, and fail on each fault that they are for."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import pyquantbio as pqb


def failures(adata, samples=None):
    return {check.title: check for check in pqb.report.checks(adata, samples) if not check.ok}


def exchanged(adata, column, *rows):
    adata, labels = adata.copy(), adata.obs[column].to_numpy().copy()
    labels[list(rows)] = labels[list(rows[::-1])]
    adata.obs[column] = labels
    return adata


@pytest.fixture(scope="module")
def real(data):
    """A quarter of the expressed genes of each study."""
    studies = {}
    for name in "airway", "law_mammary", "schurch_yeast", "shock_longitudinal":
        adata = pqb.io.read_matrix(
            data / name / "counts.tsv.gz", scale="counts", samples=data / name / "samples.tsv"
        )
        studies[name] = adata[:, np.flatnonzero(adata.layers["counts"].mean(axis=0) > 5)[::4]].copy()
    yeast = studies["schurch_yeast"]
    studies["bad yeast"] = yeast.obs_names[yeast.obs.pop("bad_replicate").astype(str).str.upper() == "TRUE"]
    studies["clean yeast"] = yeast[~yeast.obs_names.isin(studies["bad yeast"])].copy()
    return studies


@pytest.fixture
def arrays():
    """Twelve normalised arrays, in which 100 genes differ."""
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"group": list("ab") * 6}, index=[f"s{n}" for n in range(12)])
    x = rng.normal(8, 2, 2000) + rng.normal(0, 0.25, (12, 2000))
    x[1::2, :100] += rng.choice([-1.5, 1.5], 100)
    return pqb.pp.normalize(ad.AnnData(x, obs=obs), between="none", copy=True)


def test_sound_real_studies_pass(real, atlas, swirl):
    pqb.pp.normalize(swirl)
    tested = [
        pqb.tl.limma(real["airway"], "dex", fixed="cell", copy=True),
        pqb.tl.limma(real["law_mammary"], "group", fixed="lane", copy=True),
        pqb.tl.limma(real["clean yeast"], "condition", copy=True),
        pqb.tl.reml(real["shock_longitudinal"], "time", random="patient", copy=True),
        pqb.tl.henderson(pqb.datasets.golub(), "leukemia", copy=True),
        pqb.tl.limma(swirl, "target", copy=True),
    ]
    for adata in tested:
        assert len(pqb.report.checks(adata)) >= 4
        assert not failures(adata)
    assert not failures(pqb.tl.markers(atlas, group="Liver", se="none", n_jobs=1), atlas)


def test_real_cells_pass_until_a_donors_conditions_are_exchanged(data):
    cells = ad.read_h5ad(data / "kang_ifnb" / "counts.h5ad")
    cells = cells[cells.obs["cell_type"].isin(["CD14 Mono", "CD4 Naive T", "B", "NK"])].copy()
    assert not failures(pqb.tl.reml(cells, "condition", random="donor", by="cell_type", copy=True))
    wrong = (cells.obs["donor"] == "P1015") & (cells.obs["cell_type"] == "CD14 Mono")
    cells.obs.loc[wrong, "condition"] = (
        cells.obs.loc[wrong, "condition"].map({"ctrl": "stim", "stim": "ctrl"}).astype(str)
    )
    check = failures(pqb.tl.reml(cells, "condition", random="donor", by="cell_type", copy=True))[
        "Swapped samples"
    ]
    assert (check.subset, sorted(check.suspects)) == ("CD14 Mono", ["ctrl_P1015", "stim_P1015"])


def test_the_outliers_of_the_yeast_study_are_among_those_that_its_authors_dropped(real):
    found = failures(pqb.tl.limma(real["schurch_yeast"], "condition", copy=True))
    assert list(found) == ["Outlying samples"]
    assert {"Snf2_rep06", "WT_rep21"} <= set(found["Outlying samples"].suspects) <= set(real["bad yeast"])


@pytest.mark.parametrize(("second", "alarms"), [("Snf2", 1), ("WT", 5)])
def test_how_often_small_sound_studies_raise_an_alarm(real, second, alarms):
    yeast, rng, raised = real["clean yeast"], np.random.default_rng(0), 0
    for _ in range(30):
        first = rng.choice(yeast.obs_names[yeast.obs["condition"] == "WT"], 3, replace=False)
        others = yeast.obs_names[yeast.obs["condition"] == second].difference(first)
        small = yeast[[*first, *rng.choice(others, 3, replace=False)]].copy()
        small.obs["condition"] = list("aaabbb")
        raised += bool(failures(pqb.tl.limma(small, "condition", copy=True)))
    assert raised <= alarms


def test_swaps_in_real_studies_are_named(real):
    airway = pqb.tl.limma(exchanged(real["airway"], "dex", 2, 3), "dex", fixed="cell", copy=True)
    assert set(failures(airway)["Swapped samples"].suspects) == set(airway.obs_names[2:4])
    yeast = exchanged(real["clean yeast"][np.r_[5:8, -3:0]], "condition", 0, 4)
    check = failures(pqb.tl.limma(yeast, "condition", copy=True))["Swapped samples"]
    assert check.suspects == tuple(yeast.obs_names[[0, 4]])
    assert "(labelled WT, like Snf2)" in check.message


def test_most_mislabelled_leukemias_are_named_and_never_another():
    golub, named = pqb.datasets.golub(), 0
    for name, label in golub.obs["leukemia"].items():
        wrong = ad.AnnData(golub.X, obs=golub.obs[["leukemia"]].copy())
        wrong.obs.loc[name, "leukemia"] = "ALL" if label == "AML" else "AML"
        pqb.tl.henderson(wrong, "leukemia", moderate=False, weights=None)
        if check := failures(wrong).get("Swapped samples"):
            assert check.suspects == (name,)
            named += 1
    assert named == 26


def test_unscaled_depth_fails_as_a_shift_and_as_a_one_sided_result(real):
    yeast = real["clean yeast"][real["clean yeast"].obs["condition"] == "WT"]
    counts = yeast.layers["counts"][np.argsort(yeast.layers["counts"].sum(axis=1))[np.r_[:3, -3:0]]]
    obs = pd.DataFrame({"depth": ["shallow"] * 3 + ["deep"] * 3}, index=list("abcdef"))
    logs = pqb.pp.normalize(ad.AnnData(np.log2(counts + 0.5), obs=obs), between="none", copy=True)
    found = failures(pqb.tl.limma(logs, "depth", group="deep", reference="shallow", copy=True))
    assert {"Shifts between samples", "One-sided results"} <= set(found)
    assert "are higher in deep" in found["One-sided results"].message


def test_size_factors_that_do_not_suit_the_counts_are_blamed():
    adata = pqb.datasets.simulate_counts(n_genes=1000, rng=0)
    adata.obs["sizeFactor"] = adata.layers["counts"].sum(axis=1) * np.r_[2, np.ones(7)]
    check = failures(pqb.tl.limma(adata, "condition", copy=True))["Shifts between samples"]
    assert check.suspects == (adata.obs_names[0],)
    assert "scaling factors do not suit" in check.message


def test_each_fault_of_simulated_arrays_fails_its_own_check(arrays):
    rng, batch = np.random.default_rng(1), np.arange(12) < 4

    def failed(change, **columns):
        adata = ad.AnnData(arrays.X + change, obs=arrays.obs.assign(**columns))
        pqb.pp.normalize(adata, between="none")
        return failures(pqb.tl.limma(adata, "group", random=[], copy=True))

    in_b, first = (arrays.obs[["group"]] == "b").to_numpy(), np.arange(12)[:, None] == 0
    assert not failed(0)
    assert not failed(in_b * 3.0 * (np.arange(2000) < 200))  # a real response, all one way
    assert failed(0.8 * first)["Shifts between samples"].suspects == ("s0",)
    assert list(failed(0.35 * in_b)) == ["One-sided results"]
    assert failed(first * rng.normal(0, 0.8, 2000))["Outlying samples"].suspects == ("s0",)
    effect = batch[:, None] * rng.normal(0, 0.7, 2000)
    assert failed(effect, day=np.where(batch, 1, 4))["Missing batches"].column == "day"
    assert failed(effect)["Missing batches"].suspects == ("s0", "s1", "s2", "s3")
    assert not failed(0, day=np.where(batch, 1, 4))


def test_a_slide_with_one_brighter_channel_is_named(study):
    study.X[study.obs_names == "liver_a_Cy5"] += 0.8
    tested = pqb.tl.limma(study[:, np.isfinite(study.X).all(axis=0)], "target", copy=True)
    assert failures(tested)["Shifts between samples"].suspects == ("liver_a",)


def test_airway_without_its_cell_lines_names_that_column(real):
    check = failures(pqb.tl.limma(real["airway"], "dex", random=[], copy=True))["Missing batches"]
    assert "fixed='cell'" in check.message


def test_a_threshold_test_may_have_large_pvalues(arrays):
    pqb.tl.limma(arrays, "group", lfc=0.5)
    assert not failures(arrays)
    assert "by more than 1.41-fold" in pqb.report.summary(arrays)
