import subprocess

import numpy as np
import pytest
from support import gastro, maanova

import pyquantbio as pqb
from pyquantbio import bridge
from pyquantbio.crosscheck import _replay_script


def statuses(table):
    return table.groupby("step", sort=False)["status"].agg(set).to_dict()


def assert_agrees(table, *steps):
    assert statuses(table) == {step: {"agrees"} for step in steps}, table.to_string()


@pytest.fixture
def small(raw_study):
    return raw_study[:6, :600].copy()


@pytest.mark.parametrize(
    ("normalizing", "selecting"),
    [
        ({}, {}),
        ({"within": "printtiploess", "background": "normexp", "between": "Tquantile"}, {"spline_df": 3}),
        ({"background": "movingmin", "iterated_log": True}, {"min_z_mean": 1.4, "se": "none"}),
    ],
)
def test_the_marker_method(small, normalizing, selecting):
    small = small[:, np.random.default_rng(0).permutation(500)]
    pqb.pp.normalize(small, **normalizing)
    cmp = pqb.tl.markers(small, group="cartilage", **selecting)
    assert_agrees(pqb.crosscheck.replay(cmp, samples=small), "normalize", "compare", "markers")


def test_one_colour_data_and_every_group(atlas):
    tissues = atlas[["Liver", "Kidney", "Testis"], :3000].copy()
    pqb.pp.normalize(tissues, between="quantile")
    pqb.tl.rank_markers(tissues, "target")
    assert_agrees(pqb.crosscheck.replay(tissues), "normalize", "rank_markers", "group_means")


def test_the_mixed_model_test_and_limma_with_a_common_reference(data):
    study = gastro(data)[:, :80].copy()
    pqb.pp.normalize(study)
    pqb.pp.remove_effects(study, "Tissue")
    pqb.tl.henderson(study, "Tissue", random="Sample", weights="arrays", moderate=True, key_added="mine")
    pqb.tl.limma(study, "Tissue", group="Neso", reference="ref", random="Sample")
    assert_agrees(pqb.crosscheck.replay(study), "normalize", "remove_effects", "mine", "limma")


def test_model_1_on_a_full_study_is_not_lost_in_the_oracles_rounding():
    study = pqb.pp.normalize(pqb.datasets.simulate_tissues(), copy=True)
    pqb.pp.remove_effects(study)
    assert_agrees(pqb.crosscheck.replay(study), "normalize", "remove_effects")


def test_replicate_spots_an_interaction_and_a_covariate(data):
    study = maanova(data, "paigen")[:, :60].copy()
    study.obs["weight"] = np.random.default_rng(0).normal(25, 3, study.n_obs)
    study.X[np.random.default_rng(1).random(study.shape) < 0.05] = np.nan
    pqb.tl.henderson(
        study, "Strain:Diet", fixed=["Strain", "Diet", "weight"], random="Sample", replicates="id"
    )
    assert_agrees(pqb.crosscheck.replay(study), "henderson")


def test_names_reach_r_as_data_and_the_supplement_runs_alone(raw_study, tmp_path):
    small = raw_study[:12, :400].copy()
    hostile = '"); file.create("ran"); ("'
    names = {"cartilage": hostile, "bladder": "NA", "cerebellum": "caf\u00e9\t#1 '`\\", "kidney": "001"}
    small.obs["target"] = small.obs["target"].map(names)
    small.obs[hostile] = small.obs["target"]
    pqb.pp.normalize(small)
    cmp = pqb.tl.markers(small, hostile, group=hostile, others=["NA", names["cerebellum"], "001"])
    assert_agrees(
        pqb.crosscheck.replay(cmp, samples=small, folder=tmp_path / "s"), "normalize", "compare", "markers"
    )
    assert "file.create" not in (tmp_path / "s" / "replay.R").read_text()
    answer = tmp_path / "s" / "3-markers" / "from_r" / "z.tsv"
    first = answer.read_text()
    answer.unlink()
    subprocess.run([bridge.rscript(), "replay.R"], cwd=tmp_path / "s", check=True)
    assert answer.read_text() == first
    assert not list(tmp_path.rglob("ran"))
    with pytest.raises(pqb.InputError, match="not empty"):
        pqb.crosscheck.replay(cmp, folder=tmp_path / "s")
    pqb.tl.henderson(tested := small[:, :20].copy(), hostile, random=[], groups=[hostile, "NA"])
    assert statuses(pqb.crosscheck.replay(tested))["henderson"] == {"agrees"}


def test_each_changed_number_is_found(small):
    pqb.pp.normalize(small)
    cmp = pqb.tl.markers(small, group="cartilage")
    spot = np.flatnonzero(~np.isnan(small.X).any(axis=0))[0]
    small.layers["foreground"][0, spot] += 1
    cmp.obsm["coefficients"][0, 0, 0] += 1e-6
    cmp.obsm["standard_errors"][1, 1, 1] *= 1.0001
    cmp.layers["z"][0, spot] = np.nan
    cmp.var.loc[cmp.var_names[spot], "marker"] ^= True
    table = pqb.crosscheck.replay(cmp, samples=small).query("status == 'differs'")
    assert table["quantity"].tolist() == ["X", "coefficients", "standard_errors", "z", "marker"]


def test_a_step_whose_input_was_subset_is_not_checkable(small):
    pqb.pp.normalize(small)
    cmp = pqb.tl.markers(small[:, :400], group="cartilage")
    found = statuses(pqb.crosscheck.replay(cmp, samples=small[:, :400]))
    assert found == {"normalize": {"not checkable"}, "compare": {"agrees"}, "markers": {"agrees"}}
    assert set(pqb.crosscheck.replay(cmp[:, :200])["status"]) == {"not checkable"}


@pytest.mark.parametrize("method", ["henderson", "limma"])
def test_a_covariate_in_single_precision_reaches_r_whole(method):
    study = pqb.datasets.simulate_counts(n_genes=200, rng=0)
    study.obs["quality"] = np.random.default_rng(0).random(study.n_obs, dtype=np.float32)
    getattr(pqb.tl, method)(study, "condition", fixed="quality")
    assert set(pqb.crosscheck.replay(study)["status"]) == {"agrees"}


def test_a_package_that_the_replay_lacks_gets_its_install_line(tmp_path):
    (tmp_path / _replay_script.SCRIPT).write_text("library(absent)")
    with pytest.raises(pqb.RSetupError, match="apt-get install --no-install-recommends r-cran-absent"):
        _replay_script.run(tmp_path, [])
