import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import round_trip

from pyquantbio.datasets import simulate_counts
from pyquantbio.errors import InputError


def log2_ratio(adata, rows, others):
    """Of the summed counts, centred on the typical gene."""
    a, b = (np.asarray(adata.layers["counts"][np.asarray(r)].sum(axis=0)).ravel() for r in (rows, others))
    ratio = pd.Series(np.log2((a + 0.5) / (b + 0.5)), adata.var_names)
    return ratio - ratio.median()


def test_bulk_samples_differ_in_depth_and_by_the_planted_changes():
    adata = simulate_counts(n_donors=(20, 30), rng=0)
    assert adata.obs["condition"].value_counts().to_dict() == {"treated": 30, "control": 20}
    assert adata.obs["donor"].is_unique
    depths = adata.layers["counts"].sum(axis=1)
    assert depths.max() > 3 * depths.min()
    assert np.ptp(np.exp2(adata.X).sum(axis=1)) < 1e-3 * depths.mean()
    treated = adata.obs["condition"] == "treated"
    seen = log2_ratio(adata, treated, ~treated).groupby(adata.var["true_log2fc"])
    assert seen.size().tolist() == [100, 1800, 100]
    np.testing.assert_allclose(seen.median(), [-1.5, 0, 1.5], atol=0.06)


def test_samples_of_one_donor_are_more_alike_than_others():
    adata = simulate_counts(n_donors=3, paired=True, n_replicates=2, differential=0, rng=0)
    assert (pd.crosstab(adata.obs["donor"], adata.obs["condition"]) == 2).all(axis=None)
    x = adata.X[:, adata.X.mean(axis=0) > 8]
    same = np.equal.outer(*[adata.obs["donor"].cat.codes.to_numpy()] * 2)
    distance = (x[:, None] - x).std(axis=2)
    assert distance[same].max() < distance[~same].min()


def test_cells_have_their_markers_and_respond_where_asked(tmp_path):
    adata = simulate_counts(n_genes=400, n_cells=(60, 240), responding=["type2"], rng=0)
    assert sparse.issparse(adata.X)
    numbers = adata.obs.groupby("condition", observed=True).size()
    assert numbers["treated"] > 2 * numbers["control"]
    treated, up = adata.obs["condition"] == "treated", adata.var["true_log2fc"] > 0
    for name, change in [("type1", 0), ("type2", 1.5)]:
        inside = adata.obs["cell_type"] == name
        marks = log2_ratio(adata, inside, ~inside)[adata.var["marker_of"] == name]
        assert marks.between(2, 7).all()
        seen = log2_ratio(adata, inside & treated, inside & ~treated)[up].median()
        assert seen == pytest.approx(change, abs=0.3)
    assert round_trip(adata, tmp_path).var["marker_of"].count() == 30


def test_a_seed_fixes_the_counts():
    first, again, other = (simulate_counts(n_genes=50, rng=seed).layers["counts"] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_donors": (3, 4), "paired": True}, "same donors"),
        ({"n_donors": (1, 2, 3)}, "one for each"),
        ({"n_cells": 0}, "n_cells must be a whole number"),
        ({"n_cells": 5, "n_genes": 20}, "do not fit"),
        ({"n_cells": 5, "responding": ["typ1"]}, "Did you mean 'type1'"),
        ({"n_cells": 10**7}, "past the limit"),
        ({"differential": 2}, "share"),
        ({"donor_sd": -1}, "0 or more"),
    ],
)
def test_impossible_studies_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        simulate_counts(**options)
