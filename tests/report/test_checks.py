"""The checks are quiet on good data, and name the right slide on bad data."""

import subprocess
import sys

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import gastro, maanova

import pyquantbio as pqb
from pyquantbio._data import layout
from pyquantbio._methods.observed import ObservedSamples
from pyquantbio.errors import InputError, PyQuantBioWarning
from pyquantbio.report._sample_checks import sample_checks


def failed(samples, groupby="target"):
    found = sample_checks(samples, [ObservedSamples.of_samples(samples, groupby)], None)
    return [check for check in found if not check.ok]


def mislabel(samples, *slides):
    """A copy whose sheet has the dyes of `slides` the wrong way round."""
    wrong, target = samples.copy(), samples.obs["target"].to_numpy().copy()
    for slide in slides:
        rows = np.flatnonzero(layout.column(samples.obs, "array") == slide)
        target[rows] = target[rows[::-1]]
    wrong.obs["target"] = target
    return wrong


def blamed(samples):
    """For each slide, the suspects when it alone is mislabelled."""
    assert not failed(samples)
    found = {}
    for slide in layout.slides(samples.obs).names:
        (check,) = failed(mislabel(samples, slide))
        assert slide in check.suspects
        assert all(name in check.message for name in check.suspects)
        found[slide] = check.suspects
    return found


def slides_of(truth, pairs, dye_bias=0.0, noise=0.2):
    """Normalised slides from each group's true levels, and each slide's Cy3 and Cy5 group."""
    rng = np.random.default_rng(0)
    n = len(next(iter(truth.values())))
    level, bias = rng.normal(10, 1.5, n), rng.normal(0, dye_bias, n)
    rows = [
        (f"s{i}", dye, group)
        for i, pair in enumerate(pairs)
        for dye, group in zip(["Cy3", "Cy5"], pair, strict=True)
    ]
    x = [level + truth[group] + bias * (dye == "Cy5") + rng.normal(0, noise, n) for _, dye, group in rows]
    obs = pd.DataFrame(rows, columns=["array", "dye", "target"], index=[f"{a}_{dye}" for a, dye, _ in rows])
    return ad.AnnData(np.array(x), obs=obs)


def swapped(reference, groups):
    return [pair for group in groups for pair in ((reference, group), (group, reference))]


def test_each_mislabelled_slide_of_the_demo_and_of_swirl_is_named_alone(swirl):
    for samples in pqb.datasets.simulate_tissues(), swirl:
        pqb.pp.normalize(samples)
        assert all(suspects == (slide,) for slide, suspects in blamed(samples).items())


def test_real_reference_and_loop_designs_never_blame_only_the_wrong_slide(data):
    alone = [len(suspects) == 1 for suspects in blamed(pqb.pp.normalize(gastro(data), copy=True)).values()]
    assert sum(alone) == 36
    for name, size in ("kidney", 1), ("paigen", 2):
        samples = maanova(data, name)[:, ::3].copy()
        samples.obs["target"] = samples.obs["Sample"]
        assert {len(suspects) for suspects in blamed(samples).values()} == {size}


def test_two_slides_alone_are_both_named(study):
    (check,) = failed(mislabel(study[: 2 * 2], "bladder_b"))
    assert check.suspects == ("bladder_a", "bladder_b")
    assert "cannot tell" in check.message


def test_several_mistakes_at_once(study):
    assert [c.suspects for c in failed(mislabel(study, "kidney_a", "lung_b"))] == [("kidney_a",), ("lung_b",)]
    assert [c.suspects for c in failed(mislabel(study, "lung_a", "lung_b"))] == [("lung_a", "lung_b")]


def test_a_slide_without_a_dye_swap_is_judged_by_the_others(study):
    single = study[study.obs["array"].str.endswith("_a")]
    assert all(suspects == (slide,) for slide, suspects in blamed(single).items())


def test_a_reference_in_the_middle_of_a_time_course_does_not_mislead():
    trend = np.random.default_rng(1).normal(0, 0.5, 2000)
    truth = {str(time): time * trend for time in range(-2, 3)}
    both_ways = slides_of(truth, swapped("0", ["-2", "-1", "1", "2"]))
    assert {len(suspects) for suspects in blamed(both_ways).values()} == {2}


def test_dye_bias_is_not_taken_for_a_wrong_label():
    rng = np.random.default_rng(1)
    truth = {name: rng.normal(0, 0.6, 2000) for name in "rabc"}
    truth["like r"] = truth["r"]
    assert not failed(slides_of(truth, swapped("r", ["a", "b", "c", "like r"]), dye_bias=0.3))
    (check,) = failed(slides_of(truth, swapped("r", ["like r"]) * 2, dye_bias=0.3))
    assert "dye bias" in check.message


def test_a_failed_hybridisation_and_exchanged_samples(study):
    noise = study.copy()
    noise.X[4:6] = noise.X[4:6, np.random.default_rng(0).permutation(study.n_vars)]
    assert [check.suspects for check in failed(noise)] == [("cerebellum_a",)]
    study.obs.loc[["liver_a_Cy3", "lung_a_Cy3"], "target"] = ["lung", "liver"]
    assert [check.suspects for check in failed(study)] == [("liver_a", "liver_b", "lung_a", "lung_b")]


@pytest.mark.filterwarnings("ignore:.*no usable spot")
def test_flagged_saturated_and_empty_slides(raw_study):
    assert [check.title for check in failed(raw_study)] == ["Normalisation"]
    raw_study.layers["flag"][2:4, :600] = raw_study.layers["flag"][8:10] = -100
    raw_study.layers["foreground"][7] = (30 * raw_study.layers["foreground"][7]).clip(max=65_535)
    pqb.pp.normalize(raw_study)
    found = {check.title: check.suspects for check in failed(raw_study)}
    assert found == {"Flagged spots": ("kidney_a", "bladder_b"), "Saturation": ("cerebellum_b",)}


def test_lines_that_fit_badly_name_their_comparison_and_curves_cure_them(study):
    assert all(check.ok for check in pqb.report.checks(pqb.tl.markers(study, group="cartilage"), study))
    rows = study.obs["array"].str.startswith("liver").to_numpy()
    bump = np.exp(-((study.X[rows].mean(axis=0) - 9) ** 2))
    study.X[rows] += np.where(study.obs["target"][rows] == "liver", -1, 1)[:, None] * bump
    check, *_ = pqb.report.checks(pqb.tl.markers(study, group="cartilage"))
    assert (check.ok, check.suspects) == (False, ("liver",))
    assert pqb.report.checks(pqb.tl.markers(study, group="cartilage", spline_df=8))[0].ok


def test_a_batch_left_out_of_the_model_shows_in_the_pvalues():
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"group": list("ab") * 6, "batch": list("xxyyzz") * 2}, index=map(str, range(12)))
    x = 8 + rng.normal(size=(12, 1000)) + 2 * rng.normal(size=(3, 1000))[pd.factorize(obs["batch"])[0]]
    adata = ad.AnnData(None, obs=obs, layers={"log": sparse.csr_matrix(x)}, shape=x.shape)
    for fixed, passes in ([], False), (["batch"], True):
        pqb.tl.henderson(adata, "group", fixed=fixed, layer="log")
        assert {check.title: check.ok for check in pqb.report.checks(adata)}["P-values"] is passes


def test_untested_genes_and_short_chains_fail(study):
    study.X[2:, 900:] = np.nan
    with pytest.warns(PyQuantBioWarning, match="could not be tested"):
        pqb.tl.henderson(study, "target")
    with pytest.warns(PyQuantBioWarning, match="not converged"):
        pqb.tl.mixed_model(study, "target", genes=10, draws=10, rng=0)
    assert {"Genes tested", "Convergence"} <= {
        check.title for check in pqb.report.checks(study) if not check.ok
    }


def test_the_summary_counts_and_warns_of_few_comparisons(study):
    cmp = pqb.tl.markers(study, group="cartilage")
    text = pqb.report.summary(cmp)
    assert text.startswith(f"These data are simulated. {cmp.var['marker'].sum()} of 2,000 probes are markers")
    assert pqb.get.markers(cmp)["name"].iloc[0] in text
    assert "by construction" not in text
    del study.uns["pyquantbio"]
    study = study[:-4].copy()
    del study.layers["foreground"]
    pqb.tl.rank_markers(study, "target")
    text = pqb.report.summary(pqb.tl.markers(study, group="cartilage"))
    assert "With only 4 comparisons, the list is mostly the top 5% by construction" in text
    assert "simulated" not in text
    assert "With only 3 comparisons" in pqb.report.summary(study)


def test_a_group_of_a_few_cells_is_named():
    cells = pqb.datasets.simulate_counts(n_genes=300, n_donors=2, n_cells=60, rng=0)
    assert [
        c.ok for c in pqb.report.checks(pqb.tl.rank_markers(cells, "cell_type", n_jobs=1, copy=True))
    ] == [True]
    cells.obs["cell_type"] = np.where(np.arange(cells.n_obs) < 4, "rare", cells.obs["cell_type"])
    (check,) = pqb.report.checks(pqb.tl.rank_markers(cells, "cell_type", n_jobs=1, copy=True))
    assert (check.ok, check.suspects) == (False, ("rare",))


def test_genes_may_be_renamed_after_a_test_and_dropping_some_is_said():
    adata = pqb.datasets.simulate_counts(n_genes=500, rng=0)
    pqb.tl.limma(adata, "condition")
    before = pqb.report.checks(adata)
    adata.var_names = "new_" + adata.var_names
    assert pqb.report.checks(adata) == before
    risen = adata[:, adata.var["true_log2fc"] > 0].copy()
    assert "Only 25 of the 500 genes that the test had" in pqb.report.summary(risen)
    assert pqb.report.checks(risen) == []


def test_a_backed_object_gets_the_same_checks(study, tmp_path):
    pqb.tl.henderson(study, "target")
    study.write_h5ad(tmp_path / "study.h5ad")
    assert pqb.report.checks(ad.read_h5ad(tmp_path / "study.h5ad", backed="r")) == pqb.report.checks(study)


def test_stale_or_mismatched_input_is_refused(study):
    cmp = pqb.tl.markers(study, group="cartilage")
    cases = {
        "no result": [study],
        "stale": [cmp[:, :50]],
        "other rows": [cmp, study[:4]],
        "not a table": [cmp.var],
    }
    for message, arguments in cases.items():
        with pytest.raises(InputError, match=message):
            pqb.report.checks(*arguments)


def test_checks_and_summary_load_no_plotting_or_templates(study, tmp_path):
    pqb.tl.henderson(study, "target")
    study.write_h5ad(tmp_path / "study.h5ad")
    code = (
        "import sys, anndata, pyquantbio as pqb; a = anndata.read_h5ad('study.h5ad');"
        "sys.modules.update(matplotlib=None, jinja2=None, rpy2=None);"  # importing one now fails
        "print(len(pqb.report.checks(a)), pqb.report.summary(a))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("5 These data are simulated."), done.stderr
