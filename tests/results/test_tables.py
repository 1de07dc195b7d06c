"""The order and the columns of ``get.results``."""

import numpy as np
import pandas as pd
import pytest

import pyquantbio as pqb
from pyquantbio._results.schema import Result
from pyquantbio._results.schema import Test as Hypothesis
from pyquantbio._results.tables import best_first


@pytest.mark.parametrize("seed", range(5))
def test_equal_pvalues_go_by_f_and_then_by_place_with_untested_genes_last(seed):
    rng = np.random.default_rng(seed)
    pvalue = np.where(rng.random(500) < 0.5, rng.random(500), rng.choice([0, 0.5, 1, np.nan], 500))
    table = pd.DataFrame({"pvalue": pvalue, "F": rng.choice([1, 2, np.nan], 500)})
    wanted = table.rename_axis("place").sort_values(["pvalue", "F", "place"], ascending=[True, False, True])
    assert best_first(Result("", "", {}, []), Hypothesis("", table)).tolist() == wanted.index.tolist()


def test_annotations_keep_their_types_and_repeated_names():
    adata = pqb.datasets.simulate_design("LOOPREPOUT", n_genes=30, rng=0)
    pqb.tl.henderson(adata, "target")
    notes = {"a": pd.array(range(30), "Int64"), "b": pd.Categorical(["x", "y"] * 15), "F": ["text"] * 30}
    adata.var = pd.DataFrame(notes, adata.var_names).set_axis(["note", "note", "F"], axis=1)
    found = pqb.get.results(adata).loc[adata.var_names]
    pd.testing.assert_frame_equal(found.iloc[:, :3], adata.var.rename(columns={"F": "F_annotation"}))
