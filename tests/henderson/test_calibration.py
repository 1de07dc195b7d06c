"""False positives, weights and the simulated designs, on seeded simulations."""

import numpy as np
import pytest
from henderson.oracle import with_gaps
from support import stock_r

import pyquantbio as pqb
from benchmarks import henderson_null, power_study
from pyquantbio.datasets._simulate_design import DESIGNS
from pyquantbio.errors import InputError
from pyquantbio.stats import array_weights

SPOTS = {"random": [], "replicates": "id", "independent_spots": True}


@pytest.mark.parametrize("name", henderson_null.EQUAL_NOISE)
def test_the_level_holds_where_the_residual_fails(name):
    rates = henderson_null.simulated(henderson_null.EQUAL_NOISE[name], n_studies=4, n_genes=1500)
    assert 0.04 < rates[0] < 0.06
    assert 0.04 < rates[2] < 0.06
    assert rates[3] > 0.15


@pytest.mark.parametrize("name", henderson_null.UNEQUAL_NOISE)
def test_the_level_holds_where_the_papers_test_fails(name):
    rates = henderson_null.simulated(henderson_null.UNEQUAL_NOISE[name], n_studies=3)
    assert 0.04 < rates[0] < 0.06
    assert rates[2] > 0.1


def test_the_level_holds_on_permuted_gastro_labels(data):
    rates = henderson_null.permuted_gastro(data, n_permutations=60)
    assert 0.03 < rates[0] < 0.07
    assert rates[3] > 0.15


@pytest.mark.parametrize("weights", ["arrays", "auto"])
@pytest.mark.parametrize("design", DESIGNS)
def test_weights_find_each_arrays_variance_and_restore_the_level(design, weights):
    adata = pqb.datasets.simulate_design(design, "ArrayHetero", differential=0, n_genes=10_000, rng=1)
    pqb.pp.remove_effects(adata)
    pqb.tl.henderson(adata, "target", weights=weights, **SPOTS)
    assert np.log(adata.obs["henderson_weight"] * adata.obs["residual_variance"]).std() < 0.1
    assert 0.04 < (adata.varm["henderson"]["pvalue"] < 0.05).mean() < 0.06


def test_without_either_prior_the_weights_are_limmas(monkeypatch):
    monkeypatch.setattr(array_weights, "_PRIOR_DF", 1e-9)
    adata = pqb.datasets.simulate_design("LOOPREPOUT", "ArrayHetero", n_replicates=5, rng=2)
    pqb.pp.remove_effects(adata)
    ratios = adata[1::2].copy()
    ratios.X, ratios.obs = adata.X[1::2] - adata.X[::2], ratios.obs[["target"]]
    expected = stock_r(
        """design <- model.matrix(~ target, obs)
        y <- as.matrix(values)
        give(r = limma::arrayWeights(y, design, method = "reml", prior.n = 0, tol = 1e-12))""",
        values=ratios.X.T,
        obs=ratios.obs,
    )["r"].iloc[:, 0]
    for data, rows in [(adata, slice(1, None, 2)), (ratios, slice(None))]:
        pqb.tl.henderson(data, "target", random=[], weights="arrays")
        np.testing.assert_allclose(data.obs["henderson_weight"].to_numpy()[rows], expected, rtol=0.002)


@pytest.mark.filterwarnings("ignore:.*genes could not be tested")
def test_weights_with_gaps_and_an_empty_array():
    adata = pqb.datasets.simulate_design("REFREPOUT", "ArrayHetero", n_replicates=5, rng=3)
    adata = with_gaps(adata)
    adata.X[:2] = np.nan
    pqb.tl.henderson(adata, "target", random=[], weights="arrays")
    assert np.log(adata.obs["henderson_weight"] * adata.obs["residual_variance"])[2:].std() < 0.1


@pytest.mark.parametrize("design", ["LOOPREPIN", "REFREPOUT"])
def test_the_power_study_interpolates_what_an_analysis_would_give(design):
    interpolated = {row[2]: row[5:] for row in power_study.replicate(design, "ArrayHetero", 0) if row[3] == 7}
    for method, table in power_study.analyse(design, "ArrayHetero", 7, 0).items():
        found = table["qvalue"] < 0.05
        assert interpolated[method] == pytest.approx(
            (found[table["truth"]].mean(), 1 - table["truth"][found].mean())
        )


def test_moderation_raises_power():
    adata = pqb.datasets.simulate_design("LOOPREPOUT", ratio=2, rng=4)
    pqb.pp.remove_effects(adata)
    found = []
    for moderate in (False, True):
        pqb.tl.henderson(adata, "target", weights="arrays", moderate=moderate)
        found.append((adata.varm["henderson"]["qvalue"] < 0.05)[adata.var["differential"]].sum())
    assert found[1] > 1.3 * found[0] > 0


@pytest.mark.parametrize(
    ("design", "shape", "groups"),
    [
        ("LOOPREPIN", (8, 6000), 4),
        ("LOOPREPOUT", (24, 2000), 4),
        ("REFREPIN", (8, 6000), 5),
        ("REFREPOUT", (24, 2000), 5),
    ],
)
def test_the_simulated_designs_have_their_layout_and_variances(design, shape, groups):
    adata = pqb.datasets.simulate_design(design, ratio=4, rng=5)
    np.testing.assert_array_equal(adata.X, pqb.datasets.simulate_design(design, ratio=4, rng=5).X)
    assert (adata.shape, adata.obs["target"].nunique()) == (shape, groups)
    pqb.pp.remove_effects(adata)
    pqb.tl.henderson(adata, "target", **SPOTS)
    found = pqb.get.results(adata, "henderson")
    assert (len(found), found["differential"].sum()) == (2000, 200)
    np.testing.assert_allclose(found[["var_array", "var_residual"]].mean(), 1, atol=0.08)
    spread = found.filter(like="effect_").var(axis=1).groupby(found["differential"]).mean()
    assert spread[True] - spread[False] == pytest.approx(4, abs=0.8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "LOOPREPINN"}, "Did you mean 'LOOPREPIN'"),
        ({"assumption": "hetero"}, "ArrayHetero"),
        ({"n_treatments": 1}, "at least 2"),
        ({"ratio": -1}, "0 or more"),
        ({"differential": 10}, "between 0 and 1"),
        ({"n_genes": 10**9}, "smaller"),
    ],
)
def test_impossible_simulations_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        pqb.datasets.simulate_design(**options)
