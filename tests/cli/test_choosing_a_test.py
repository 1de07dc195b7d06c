"""`pyquantbio test` on counts and cells: which test it takes, and what a biologist would conclude."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support import command_line

import pyquantbio as pqb
from pyquantbio.cli import _stored


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    """What the command said, and its table."""
    result = command_line("test", *arguments, "-o", "out", "--no-report")
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split()), pd.read_csv("out/genes.tsv", sep="\t", index_col=0)


def called(table):
    return set(table.index[table["qvalue" if "qvalue" in table else "adj.P.Val"] < 0.05])


def names(prefix, count):
    return {f"{prefix}{number:03}" for number in range(count)}


@pytest.mark.parametrize("method", ["henderson", "reml", "limma"])
@pytest.mark.parametrize(
    ("case", "flags", "truth"),
    [
        ("counts-depth/counts.tsv", "--scale counts", names("g", 3)),
        ("counts-depth/counts.tsv", "--scale linear", names("g", 3)),
        ("empty-samples/pseudobulk.h5ad", "", names("g", 3) | {"g087"}),
        ("zero-is-missing/lfq.tsv", "--scale linear", names("P", 10) | {"P066", "P124"}),
        ("batch-codes/log2.tsv", "--scale log2 --fixed seq_batch", names("g", 15)),
        ("cells-as-replicates/cells.tsv", "--scale log2 --random donor", set()),
    ],
)
def test_every_method_finds_the_truth_of_a_known_trap(data, case, flags, truth, method):
    """g087, P066 and P124 differ by chance: stock limma calls them too, given the right values."""
    file = data.parent / "cases" / case
    sheet = ["--samples", file.with_name("samples.csv")] if flags else []
    _, table = run(file, *sheet, *flags.split(), "--groupby", "condition", "--method", method)
    assert called(table) == truth


def test_shallow_against_deep_wild_type_yeast_finds_next_to_nothing(data):
    counts = pd.read_csv(data / "schurch_yeast" / "counts.tsv.gz", sep="\t", index_col=0)
    sheet = pd.read_csv(data / "schurch_yeast" / "samples.tsv", sep="\t", index_col=0)
    clean = [name for name in sheet.index[~sheet["bad_replicate"].astype(bool)] if name.startswith("WT")]
    by_depth = counts[clean].sum().sort_values().index
    six = [*by_depth[:3], *by_depth[-3:]]
    counts[six].to_csv("counts.csv")
    pd.DataFrame({"sample": six, "depth": ["shallow"] * 3 + ["deep"] * 3}).to_csv("samples.csv", index=False)
    said, table = run("counts.csv", "--scale", "linear", "--samples", "samples.csv", "--groupby", "depth")
    assert "Method: reml, because the values are counts" in said
    assert len(called(table)) <= 5


@pytest.mark.parametrize(
    ("donors", "flags", "expected"),
    [
        ("abcdabcd", "--groupby condition --random donor", "henderson, because its F test uses all"),
        ("abcdabef", "--groupby condition --random donor", "reml, because"),
        ("abcdabcd", "--design ~condition+(1|donor)", "reml, because it takes formulas"),
        ("abcdabcd", "--groupby condition --fixed donor --trend", "limma, because the flags ask"),
    ],
)
def test_it_says_which_test_it_takes_and_why(donors, flags, expected):
    obs = pd.DataFrame({"donor": list(donors), "condition": list("xxxxyyyy")}).rename(index=str)
    ad.AnnData(np.random.default_rng(0).normal(8, 1, (8, 80)), obs=obs).write_h5ad("logs.h5ad")
    assert f"Method: {expected}" in run("logs.h5ad", *flags.split())[0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method reml --trend", "--trend belongs to limma, and cannot go with --method reml"),
        ("--method limmma", "Did you mean 'limma'?"),
        ("--independent-spots --lfc 1", "--lfc belongs to limma"),
    ],
)
def test_flags_of_another_method_are_refused(flags, message):
    assert message in command_line("test", "absent.h5ad", *flags.split()).stderr


def test_contrasts_and_gene_sets_equal_the_api_and_verify(tmp_path):
    study = pqb.datasets.simulate_counts(n_genes=400, n_donors=4, paired=True, rng=1)
    study.write_h5ad("study.h5ad")
    up = study.var_names[study.var["true_log2fc"] > 0]
    (tmp_path / "sets.gmt").write_text(
        "\n".join(
            "\t".join([name, "", *genes]) for name, genes in (("up", up), ("any", study.var_names[:30]))
        )
    )
    design = "~ 0 + condition + donor"
    contrasts = {"up": "conditiontreated - conditioncontrol", "down": "conditioncontrol - conditiontreated"}
    flags = [word for name, text in contrasts.items() for word in ("--contrast", f"{name}={text}")]
    _, table = run("study.h5ad", "--method", "limma", "--design", design, *flags, "--gene-sets", "sets.gmt")
    pqb.tl.limma(study, design=design, contrasts=contrasts)
    expected = pqb.get.results(study)
    assert table["contrast"].tolist() == expected["contrast"].tolist()
    assert_allclose(table["t"], expected["t"])
    best = pd.read_csv("out/gene_sets.tsv", sep="\t").iloc[0]
    assert (best["set"], best["Direction"], best["FDR"] < 0.01) == ("up", "Up", True)
    assert command_line("verify", "out").exit_code == 0


def test_columns_of_text_as_pandas_3_stores_them_are_kept():
    samples = pqb.datasets.simulate_counts(n_genes=300, rng=0)
    samples.var["symbol"] = pd.array(samples.var_names.str.upper(), dtype="string")
    with ad.settings.override(allow_write_nullable_strings=True):
        samples.write_h5ad("samples.h5ad")
    run("samples.h5ad", "--groupby", "condition")
    assert list(ad.read_h5ad("out/result.h5ad").var["symbol"]) == list(samples.var["symbol"])


def test_cells_on_disk_give_what_they_give_in_memory_and_verify(monkeypatch):
    cells = pqb.datasets.simulate_counts(n_genes=300, n_cells=120, n_cell_types=2, paired=True, rng=2)
    rare = (cells.obs["donor"] == cells.obs["donor"].iloc[0]) & (np.arange(cells.n_obs) % 5 == 0)
    cells.obs["cell_type"] = cells.obs["cell_type"].astype(str).mask(rare, "rare")
    cells.write_h5ad("cells.h5ad")
    flags = ["cells.h5ad", "--groupby", "condition", "--random", "donor", "--by", "cell_type"]
    said, in_memory = run(*flags)
    assert "1 of 3 levels of 'cell_type' were skipped: rare" in said
    monkeypatch.setattr(_stored, "LARGE", 0)
    said, on_disk = run(*flags)
    assert "stays in INPUT" in said
    assert ad.read_h5ad("out/result.h5ad").X is None
    pd.testing.assert_frame_equal(on_disk, in_memory)
    assert set(on_disk["subset"]) == {"type1", "type2"}
    assert "agree with plain R" in command_line("verify", "out").output


@pytest.mark.parametrize(("layout", "more"), [("csr", ["--random", "donor"]), ("csc", ["--group", "type1"])])
def test_markers_of_cells_on_disk_verify_with_their_input_and_no_other(layout, more, monkeypatch):
    cells = pqb.datasets.simulate_counts(n_genes=400, n_cells=60, n_cell_types=3, rng=2)
    cells = ad.AnnData(
        sparse.csr_matrix(cells.layers["counts"]).asformat(layout), obs=cells.obs, var=cells.var
    )
    cells.write_h5ad("cells.h5ad")
    cells[:, 1:].copy().write_h5ad("fewer.h5ad")
    cells.X = cells.X[::-1].asformat(layout)
    cells.write_h5ad("changed.h5ad")
    monkeypatch.setattr(_stored, "LARGE", 0)
    made = command_line("markers", "cells.h5ad", "--groupby", "cell_type", *more, "--no-report", "-o", "out")
    assert "stays in INPUT" in made.output
    alone = command_line("verify", "out").output
    assert ("verify --input" in alone, "differs" in alone) == (True, False)
    checked = command_line("verify", "out", "--input", "cells.h5ad")
    assert (checked.exit_code, "not checkable" in checked.output) == (0, False)
    assert "group_means" in checked.output
    assert "has other rows or genes" in command_line("verify", "out", "--input", "fewer.h5ad").output
    changed = command_line("verify", "out", "--input", "changed.h5ad")
    assert (changed.exit_code, "differs" in changed.output) == (1, True)
