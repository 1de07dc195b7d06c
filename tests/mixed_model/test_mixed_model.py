import signal
import tracemalloc

import anndata as ad
import dask.array
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import round_trip

import pyquantbio as pqb
from benchmarks.gibbs_study import VARIANCES, simulate
from pyquantbio._record import steps
from pyquantbio.errors import InputError, PyQuantBioWarning

pytestmark = pytest.mark.filterwarnings("error", "ignore:The chains have not converged")
QUICK = {"chains": 2, "draws": 20, "rng": 0}


@pytest.fixture
def loop():
    return simulate(40, np.random.default_rng(0))


def fit(adata, groupby="target", **options):
    pqb.tl.mixed_model(adata, groupby, **{"genes": adata.var_names} | QUICK | options)
    return adata.uns["mixed_model"]


def one_colour(n_genes=60):
    rng = np.random.default_rng(1)
    obs = pd.DataFrame({"group": ["ApoAI-/-"] * 6 + ["wild type"] * 6}).rename(index=str)
    values = rng.normal(8, 0.3, (12, n_genes))
    values[:6, :10] += rng.choice([-3, 3], 10)
    return ad.AnnData(values, obs=obs)


def test_defaults_converge_with_components_at_zero_and_missing_values():
    variances = VARIANCES | {"array": 0, "dye": 0, "gene:dye": 0, "gene:target": 0}
    adata = simulate(300, np.random.default_rng(0), variances, missing=0.05)
    facts = fit(adata, replicates="id", chains=4, draws=None)
    assert facts["converged"]
    assert facts["draws"].shape == (4, 500, 6)
    np.testing.assert_allclose(facts["shares"]["variance"], list(variances.values()), rtol=0.06, atol=0.002)


def test_short_chains_warn(loop):
    with pytest.warns(PyQuantBioWarning, match="not converged for array, .*more draws"):
        assert not fit(loop)["converged"]


def test_the_tests_genes_are_fitted_and_shares_come_from_all(tmp_path):
    adata = one_colour()
    pqb.tl.henderson(adata, "group")
    fit(adata, "group", genes=None)
    adata = round_trip(adata, tmp_path)
    facts, effects = adata.uns["mixed_model"], pqb.get.gene_effects(adata)
    assert list(effects.index) == list(adata.var_names[adata.varm["henderson"]["qvalue"] < 0.05])
    assert list(effects) == ["ApoAI-/-", "wild type"]
    assert np.isnan(adata.varm["mixed_model_effects"]).any(axis=1).sum() == 60 - facts["n_genes"]
    assert facts["n_share_genes"] == 60
    assert facts["shares"].loc["gene:group", "variance"] < facts["variance"].loc["gene:group", "mean"] / 3
    assert facts["dropped"].loc["gene:array", "reason"] == "confounded with residual"
    assert set(facts["dropped"].index) == {"dye", "gene:dye", "pin", "gene:array"}
    assert pqb.get.gene_effects(adata[:, 3:], sd=True).shape == (len(effects) - 3, 2)
    with pytest.raises(InputError, match="stale"):
        pqb.get.gene_effects(adata[1:])
    pqb.tl.henderson(adata, "group")
    assert "mixed_model" not in adata.uns


def test_the_values_are_those_before_model_1_and_the_tests_model_carries_over(loop):
    loop.obs["day"] = np.repeat(["Mon", "Tue", "Wed"], 8)
    expected = fit(loop.copy(), replicates="id", random=["day"])
    pqb.pp.remove_effects(loop)
    pqb.tl.henderson(loop, "target", replicates="id", fixed=["day"])
    pd.testing.assert_frame_equal(fit(loop)["variance"], expected["variance"])
    assert len(pqb.get.gene_effects(loop)) == 40


def test_main_effects_of_a_tested_interaction_do_not_become_random(loop):
    loop.obs["strain"], loop.obs["diet"] = (x.astype(str) for x in divmod(loop.obs["target"].astype(int), 2))
    pqb.tl.henderson(loop, "strain:diet", fixed=["strain", "diet"])
    assert list(fit(loop, "strain:diet")["dropped"].index) == ["pin"]


def test_shares_show_the_dyes_that_were_used_and_not_the_prior():
    adata = simulate(200, np.random.default_rng(0), VARIANCES | {"dye": 0, "gene:dye": 0})
    adata.X[1::2] += 1
    assert fit(adata, replicates="id")["shares"].loc["dye", "variance"] == pytest.approx(0.5, rel=0.05)


def test_replicate_spots_can_have_their_channels_noise_as_a_term():
    rng = np.random.default_rng(0)
    adata = simulate(200, rng)
    adata.X += np.repeat(rng.normal(0, 0.5, (24, 200)), 2, axis=1)
    means = fit(adata, replicates="id", random=["array:dye"])["variance"]["mean"]
    np.testing.assert_allclose(means[["gene:array:dye", "residual"]], [0.25, 0.1], rtol=0.1)


def test_terms_that_the_design_cannot_identify_are_dropped_by_name(loop):
    assert fit(loop, replicates="id")["dropped"]["reason"].to_dict() == {"pin": "each gene has one pin"}
    loop.var.loc["0", "block"] = 9
    assert "only 1 of the genes" in fit(loop, replicates="id")["dropped"].loc["pin", "reason"]
    assert "target" in fit(loop, treatment="random", interaction="fixed")["dropped"].index
    loop.obs["target"] = loop.obs["dye"]
    with pytest.warns(PyQuantBioWarning, match="cannot tell gene:target from gene:dye"):
        assert {"dye", "gene:dye"} < set(fit(loop, random=[])["dropped"].index)


@pytest.mark.parametrize("rng", [None, np.random.default_rng(3)])
def test_the_recorded_seed_repeats_the_run(loop, rng):
    first = fit(loop, rng=rng)
    assert steps.find(loop, "mixed_model").params["seed"] == first["seed"]
    np.testing.assert_array_equal(fit(loop, rng=first["seed"])["draws"], first["draws"])
    assert not np.allclose(first["draws"][0], first["draws"][1])


def test_the_priors_follow_the_scale_of_the_data(loop):
    expected = fit(loop)["draws"]
    loop.X = loop.X / 100 + 3
    np.testing.assert_allclose(fit(loop)["draws"], expected / 100**2, rtol=1e-4)
    np.testing.assert_allclose(fit(loop, log_base=4)["draws"], expected / 50**2, rtol=1e-4)


@pytest.mark.parametrize("store", [sparse.csr_matrix, sparse.csc_array, dask.array.from_array])
def test_storage_does_not_matter(store):
    adata = one_colour()
    expected = fit(adata, "group")["draws"]
    adata.X = store(adata.X)
    np.testing.assert_allclose(fit(adata, "group")["draws"], expected, rtol=1e-6)


def test_failed_slides_and_empty_genes_count_for_nothing(loop):
    expected = fit(loop[2:, 2:].copy(), replicates="id")["variance"]
    loop.X[:2], loop.X[:, :2] = np.nan, np.nan
    with pytest.warns(PyQuantBioWarning, match="1 of 40 chosen genes were left out"):
        facts = fit(loop, replicates="id", draws=200)
    assert (np.abs(facts["variance"]["mean"] - expected["mean"]) < facts["variance"]["sd"]).all()
    assert facts["variance"].loc["array", "ess"] > 150


def test_a_gene_without_a_group_is_predicted_less_surely(loop):
    loop.X[(loop.obs["target"] == "2").to_numpy(), :2] = np.nan
    facts = fit(loop, replicates="id", draws=400)
    sd = pqb.get.gene_effects(loop, sd=True)["2"]
    assert sd.iloc[0] ** 2 == pytest.approx(facts["variance"].loc["gene:target", "mean"], rel=0.2)
    assert sd.iloc[0] > 1.5 * sd.iloc[1]


def test_memory_does_not_grow_with_draws_times_genes():
    adata, peaks = one_colour(5_000), []
    for draws in (10, 10, 80):
        tracemalloc.start()
        fit(adata, "group", draws=draws)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_ctrl_c_changes_nothing(loop):
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
    with pytest.raises(KeyboardInterrupt):
        fit(loop, draws=100_000)
    signal.signal(signal.SIGVTALRM, previous)
    assert not loop.uns
    assert not loop.varm


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"genes": None}, "Run tl.henderson"),
        ({"genes": ["0", "nope"]}, "No gene is named 'nope'"),
        ({"genes": ["0"]}, "two genes or more"),
        ({"genes": []}, "two genes or more"),
        ({"genes": [True, False]}, "2 truth values, but there are 80"),
        ({"treatment": "Random"}, "Did you mean 'random'"),
        ({"chains": 1}, "chains must be"),
        ({"draws": 0}, "draws must be"),
        ({"groupby": "targt"}, "Did you mean 'target'"),
    ],
)
def test_bad_options(loop, options, message):
    with pytest.raises(InputError, match=message):
        fit(loop, **options)
    assert not loop.uns


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: 2**x, "too large for logarithms"),
        (lambda x: np.full_like(x, 7.5), "no residual variance"),
        (lambda x: np.repeat(x[::2, :1], 2, axis=0) + np.repeat(x[0, ::2], 2), "no residual variance"),
        (lambda x: np.where(np.isin(np.arange(24) % 8, [0, 7])[:, None], np.nan, x), "'0' has no values"),
    ],
)
def test_bad_values(loop, spoil, message):
    loop.X = spoil(loop.X)
    with pytest.raises(InputError, match=message):
        fit(loop, replicates="id")


def test_designs_that_cannot_be_fitted():
    with pytest.raises(InputError, match="No group of 'group' has replicates"):
        fit(one_colour()[5:7].copy(), "group")
    many = ad.AnnData(
        np.full((1200, 3), 0.5), obs=pd.DataFrame({"g": np.arange(1200) // 2}).rename(index=str)
    )
    with pytest.raises(InputError, match="up to 500 levels"):
        fit(many, "g")


def test_counts_follow_any_test_and_a_users_block_is_no_pin():
    adata = pqb.datasets.simulate_counts(n_genes=200, paired=True, rng=0)
    adata = ad.AnnData(adata.layers["counts"], obs=adata.obs, var=adata.var.assign(block="p arm"))
    pqb.tl.reml(adata, "condition", random="donor")
    facts = fit(adata, "condition", genes=None)
    assert "gene:donor" in facts["variance"].index
    effects = pqb.get.gene_effects(adata)
    slope = np.polyfit(adata.var["true_log2fc"][effects.index], effects["treated"] - effects["control"], 1)[0]
    assert slope == pytest.approx(1, abs=0.2)
    adata.obs["donor"] = adata.obs["donor"].to_numpy()[::-1]
    with pytest.raises(InputError, match="stale"):
        pqb.get.gene_effects(adata)
