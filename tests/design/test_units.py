"""The guard against a forgotten unit stops where a test would be inflated, and nowhere else."""

import anndata as ad
import dask.array
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from support import gastro

import pyquantbio as pqb
from pyquantbio._design import Request, build, guard_sample
from pyquantbio._design.units import check_no_forgotten_unit
from pyquantbio.errors import InputError

# For each sample, its donor and its condition.
LAYOUTS = {
    "nested": ("123456", "aaabbb"),
    "paired": ("123123", "aaabbb"),
    "one shared": ("123345", "aaabbb"),
    "1 against 4": ("12345", "abbbb"),
    "2 against 2": ("1234", "aabb"),
}


def study(layout, size, *, donor_sd=0.0, sample_sd=0.0, name="x", n_genes=100):
    """`size` rows of each sample. The donors' column has a name that gives nothing away."""
    rng, (donor, condition) = np.random.default_rng(0), (np.array(list(text)) for text in LAYOUTS[layout])
    effects = rng.normal(0, donor_sd, (7, n_genes))[donor.astype(int)]
    effects += rng.normal(0, sample_sd, effects.shape)
    obs = pd.DataFrame({name: donor.repeat(size), "condition": condition.repeat(size)}).rename(index=str)
    return obs, effects.repeat(size, axis=0) + rng.normal(8, 1, (len(obs), n_genes))


def refusal(obs, values, *, counts=False, cells=False, **options):
    design = build(obs, Request(**(options if "design" in options else {"groupby": "condition"} | options)))
    try:
        check_no_forgotten_unit(obs, design, values, counts=counts, cells=cells)
    except InputError as error:
        return str(error)
    return ""


@pytest.mark.parametrize(("size", "sd"), [(2, 2.0), (10, 1.0), (200, 0.3)])
@pytest.mark.parametrize("layout", ["nested", "one shared", "1 against 4", "2 against 2"])
def test_donors_are_found_by_their_values_alone(layout, size, sd):
    obs, values = study(layout, size, donor_sd=sd)
    assert refusal(obs, values).startswith("'x' looks like the unit that received 'condition'")
    assert not refusal(obs, values, random="x")
    assert not refusal(obs, values, random=[])
    assert not refusal(*study(layout, size))
    assert not refusal(*study(layout, size, name="donor"))


@pytest.mark.parametrize(
    ("donor_sd", "options", "advice", "mended"),
    [
        (1, {}, 'Pass random="x",', {"random": "x"}),
        (1, {"fixed": "x"}, 'Pass random="x" instead of naming it in fixed=', {"random": "x"}),
        (0, {}, 'Pass random="x:condition"', {"random": "x:condition"}),
        (
            1,
            {"design": "~ condition"},
            "Add (1 | x) + (1 | x:condition)",
            {"design": "~ condition", "random": []},
        ),
        (
            1,
            {"design": "~ x + condition"},
            "Add (1 | x:condition)",
            {"design": "~ x + condition + (1|x:condition)"},
        ),
        (
            1,
            {"design": "~ condition + (1 | x)"},
            "Add (1 | x:condition)",
            {"design": "~ condition + (1|x/condition)"},
        ),
    ],
)
def test_paired_donors_and_donors_numbered_within_groups(donor_sd, options, advice, mended):
    obs, values = study("paired", 50, donor_sd=donor_sd, sample_sd=0.5)
    assert advice in refusal(obs, values, **options)
    assert not refusal(obs, values, **mended)


@pytest.mark.parametrize("size", [1, 4, 100])
def test_a_block_whose_absence_is_only_conservative_does_not_stop(size):
    assert not refusal(*study("paired", size, donor_sd=2, name="donor"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_inflation_is_that_of_the_t_statistics(layout):
    obs, values = study(layout, 20, donor_sd=0.4, sample_sd=0.4 * (layout == "paired"), n_genes=3000)
    design, is_b = build(obs, Request("condition")), obs["condition"].to_numpy() == "b"
    sample = guard_sample.read(design, guard_sample.choose_rows(design), values, counts=False)
    t = stats.ttest_ind(values[is_b], values[~is_b]).statistic
    assert sample.agreement(pd.factorize(obs["x"])[0]).inflation == pytest.approx(np.mean(t**2), rel=0.2)


def test_a_slope_and_a_wider_unit_than_the_named_one():
    obs, values = study("nested", 12, donor_sd=1, name="litter")
    obs = obs.assign(mouse=np.arange(72) // 3, dose=obs["litter"].astype(int) ** 2 / 7)
    assert "'litter' looks like the unit that received 'dose'" in refusal(obs, values, groupby="dose")
    assert 'Add "litter" to random=' in refusal(obs, values, random="mouse")
    assert not refusal(obs, values, random=["mouse", "litter"])


def test_gaps_and_missing_labels_hide_nothing():
    obs, values = study("nested", 6, donor_sd=1.5)
    values[np.random.default_rng(0).random(values.shape) < 0.2] = np.nan
    values[:, 0], obs.iloc[[0, 9], 0] = 3, None
    assert refusal(obs, values)


def test_a_million_rows_are_judged_from_two_thousand():
    class Matrix:
        shape, n_read = (1_000_000, 200), 0

        def __getitem__(self, rows):
            self.n_read += len(rows)
            return effects[donor[rows]] + rng.normal(size=(len(rows), 200))

    rng, donor, matrix = np.random.default_rng(0), np.arange(1_000_000) // 10_000, Matrix()
    obs = pd.DataFrame({"donor": donor, "condition": pd.Categorical(donor % 2)})
    effects = rng.normal(0, 0.1, (100, 200))
    assert refusal(obs, matrix, cells=True)
    assert matrix.n_read == 2000
    effects *= 0
    assert not refusal(obs, matrix, cells=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("airway", {"groupby": "dex"}),
        ("airway", {"design": "~ cell + dex"}),
        ("law_mammary", {"groupby": "group"}),
        ("law_mammary", {"design": "~ 0 + group + lane"}),
        ("schurch_yeast", {}),
        ("shock_longitudinal", {"groupby": "time"}),
    ],
)
def test_sensible_designs_of_real_counts_go_through(data, name, options):
    obs = pd.read_csv(data / name / "samples.tsv", sep="\t", index_col=0)
    counts = pd.read_csv(data / name / "counts.tsv.gz", sep="\t", index_col=0)[obs.index].T.to_numpy()
    assert not refusal(
        obs.set_axis(obs.columns.str.replace("bad_replicate", "x"), axis=1), counts, counts=True, **options
    )


def test_subtypes_and_ages_of_real_patients_are_no_units():
    golub, rng = pqb.datasets.golub(), np.random.default_rng(0)
    obs = golub.obs.rename(columns={"subtype": "x"}).assign(age=rng.integers(2, 18, 38))
    obs["karyotype"] = obs["x"].astype(str) + rng.choice([" normal", " simple", " complex"], 38)
    assert not refusal(obs.rename(columns={"karyotype": "z"}), golub.X, groupby="leukemia")


def test_real_patients_with_two_slides_are_found(data):
    slides = gastro(data)
    assert "'Sample' looks like" in refusal(slides.obs, slides.X, groupby="Tissue")
    assert not refusal(slides.obs, slides.X, groupby="Tissue", random="Sample")


def test_among_real_cells_the_donors_are_units_and_the_cell_types_are_not(data, tmp_path):
    cells = ad.read_h5ad(data / "kang_ifnb" / "counts.h5ad")[:, ::4].copy()
    obs = cells.obs[["donor", "condition", "cell_type"]].set_axis(["x", "condition", "z"], axis=1)
    obs["leiden"] = obs["z"].cat.codes
    cells.write_h5ad(tmp_path / "cells.h5ad")
    for values in (sparse.csc_matrix(cells.X), ad.read_h5ad(tmp_path / "cells.h5ad", backed="r").X):
        found = refusal(obs, values, counts=True, cells=True)
        assert found.startswith("'x' looks like the unit that received 'condition': ")
    assert not refusal(obs.drop(columns="x"), cells.X, counts=True, cells=True)


def test_cells_are_refused_as_replicates_until_the_donor_is_named():
    obs, values = study("2 against 2", 10, donor_sd=1, name="donor", n_genes=40)
    adata = ad.AnnData(values, obs=obs)
    for test in (pqb.tl.limma, pqb.tl.henderson):
        with pytest.raises(InputError, match='Pass random="donor"'):
            test(adata, "condition")
    pqb.tl.limma(adata, "condition", random=[])
    assert (pqb.get.results(adata)["adj.P.Val"] < 0.05).sum() > 10
    pqb.tl.henderson(adata, "condition", random="donor")
    assert pqb.get.results(adata, "henderson")["qvalue"].min() > 0.05


@pytest.mark.filterwarnings("error")
def test_no_kind_of_column_or_of_storage_trips_the_guard(tmp_path):
    obs, values = study("nested", 6, donor_sd=1.5)
    half = np.arange(36) % 2
    odd = obs.assign(
        date=pd.to_datetime(half, unit="D"),
        whole=pd.array([None, *half[1:]], dtype="Int64"),
        flag=pd.array([None, *(half[1:] == 0)], dtype="boolean"),
        text=pd.array([None, *half[1:].astype(str)], dtype="string"),
        lists=[[number] for number in half],
        endless=np.where(half, np.inf, 1),
        nothing=None,
    )
    ad.AnnData(values).write_h5ad(tmp_path / "dense.h5ad")
    backed = ad.read_h5ad(tmp_path / "dense.h5ad", backed="r").X
    for matrix in (values, sparse.csr_array(values), dask.array.from_array(values, 10), backed):
        assert refusal(odd, matrix).startswith("'x' looks like the unit that received 'condition': ")
    assert not refusal(odd, np.zeros_like(values))
    assert not refusal(odd, np.full_like(values, np.nan))


@pytest.mark.parametrize("name", ["cell_type", "seurat_clusters", "timepoint"])
def test_a_column_that_is_named_as_a_kind_is_no_unit(name):
    assert not refusal(*study("one shared", 10, donor_sd=1, name=name))
