import numpy as np
import pytest
from henderson.oracle import donors, term_table, with_gaps
from scipy import sparse
from support import maanova, round_trip, stock_r

import pyquantbio as pqb
from pyquantbio._record import steps
from pyquantbio.errors import InputError


def assert_agrees_with_lm(adata):
    params = steps.find(adata, "remove_effects").params
    r = stock_r(
        """by_term <- function(table) split(table$column, table$term)
        params <- list(obs_terms = by_term(rows), var_terms = by_term(spots), each_row = flags$each_row == 1)
        give(r = reference_remove_effects(as.matrix(values), obs, var, params))""",
        values=adata.layers["with_effects"],
        obs=adata.obs,
        var=adata.var.assign(name=adata.var_names),
        rows=term_table(params["obs_terms"]),
        spots=term_table(params["var_terms"]),
        flags={"each_row": [int(params["each_row"])]},
    )["r"]
    np.testing.assert_allclose(adata.X, r, rtol=0, atol=1e-10)


@pytest.mark.parametrize(("groupby", "effects"), [("Sample", None), ("Strain:Diet", ["array:dye", "block"])])
def test_the_residuals_are_those_of_lm_over_all_spots(data, groupby, effects):
    adata = with_gaps(maanova(data, "paigen")[:, ::3])
    adata.X[3] = np.nan
    adata.X[:, adata.var["block"] == 2] = np.nan
    adata.X[0, 0] = -np.inf
    pqb.pp.remove_effects(adata, groupby, effects=effects)
    assert_agrees_with_lm(adata)


def test_each_one_colour_row_is_an_array():
    adata = with_gaps(donors())
    pqb.pp.remove_effects(adata, "condition")
    np.testing.assert_allclose(np.nanmean(adata.X, axis=1), 0, atol=1e-12)
    assert_agrees_with_lm(adata)


def test_a_second_call_starts_from_the_input_and_deletes_the_test(tmp_path):
    raw = pqb.datasets.simulate_design(n_genes=50, rng=0)
    adata = pqb.pp.remove_effects(raw, copy=True)
    assert "with_effects" not in raw.layers
    pqb.tl.henderson(adata, "target", replicates="id", independent_spots=True)
    adata = round_trip(adata, tmp_path)
    pqb.pp.remove_effects(adata, effects=[])
    np.testing.assert_array_equal(adata.layers["with_effects"], raw.X)
    np.testing.assert_allclose(adata.X, pqb.pp.remove_effects(raw, effects=[], copy=True).X)
    assert not adata.varm
    assert "henderson" not in adata.uns


def test_float32_gives_float64_and_a_view_leaves_its_parent_alone():
    parent = pqb.datasets.simulate_design(n_genes=50, rng=0)
    parent.X = before = parent.X.astype(np.float32)
    view = parent[:, :90]
    pqb.pp.remove_effects(view)
    assert view.X.dtype == np.float64
    assert parent.X is before
    assert parent.X.min() > 0


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (np.array, {"effects": "blok"}, "Did you mean 'block'"),
        (np.array, {"groupby": "targt"}, "Did you mean 'target'"),
        (np.exp2, {}, "linear values"),
        (sparse.csr_matrix, {}, "dense and in memory"),
    ],
)
def test_refusals_change_nothing(change, options, message):
    adata = pqb.datasets.simulate_design(n_genes=50, rng=0)
    adata.X = before = change(adata.X)
    with pytest.raises(InputError, match=message):
        pqb.pp.remove_effects(adata, **options)
    assert adata.X is before
    assert not adata.uns
