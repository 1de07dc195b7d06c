"""From awkward files to the genes that truly differ."""

import numpy as np
import pandas as pd
import pytest
from support import command_line

import pyquantbio as pqb

SHEET = ("--samples", "samples.csv", "--groupby", "condition")


@pytest.fixture
def cases(data):
    return data.parent / "cases"


def run(folder, command, *arguments):
    result = command_line(command, *arguments, "-o", folder / "out", "--no-report")
    assert result.exit_code == 0, result.output
    return pd.read_csv(folder / "out" / ("genes.tsv" if command == "test" else "markers.tsv"), sep="\t")


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("geo/GDS9000.soft", ()),
        ("gct/v13.gct", ("--scale", "log2", "--groupby", "condition")),
        ("illumina/non-normalized.txt", ("--scale", "linear", *SHEET)),
        *[(f, ("--scale", "counts", *SHEET)) for f in ("htseq/counts.tsv", "featurecounts/counts.txt")],
        ("r-names/counts.tsv", ("--scale", "counts", *SHEET)),
    ],
)
def test_the_three_planted_genes_come_first(cases, tmp_path, file, options):
    table = run(tmp_path, "test", cases / file, *options)
    assert len(table) == 150
    assert sorted(table["id"][:3].str[1:4]) == ["000", "001", "002"]
    np.testing.assert_allclose(table["log2fc"][:3], 2, atol=0.25)


def test_ratios_from_geo_lose_no_marker_to_an_intensity_filter(cases, tmp_path):
    options = ("--scale", "log2", "--groupby", "title", "--group", "t0")
    table = run(tmp_path, "markers", cases / "geo/geo_two_channel.txt", *options)
    assert set(table["id"][table["marker"]]) >= {f"p{index}" for index in range(20)}


def test_a_slide_that_is_commented_out_is_not_analysed(cases):
    adata = pqb.io.read_arrays(cases / "commented-targets/targets.txt")
    pqb.pp.normalize(adata)
    pqb.tl.limma(adata, "target", group="mut", reference="wt")
    assert pqb.get.results(adata)["logFC"][:10].mean() == pytest.approx(1.98, abs=0.005)


@pytest.mark.parametrize("command", [("test",), ("markers", "--group", "trt")])
def test_symbols_and_the_users_own_columns_reach_the_table(cases, tmp_path, command):
    counts = pd.read_csv(cases / "htseq/counts.tsv", sep="\t")
    counts.assign(block="LD", control=True, score="high").to_csv(tmp_path / "t.csv", index=False)
    sheet = pd.read_csv(cases / "htseq/samples.csv").assign(array="chip 1", dye=["SYBR", "FAM"] * 3)
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    pd.DataFrame({"id": counts["gene"], "symbol": counts["gene"].str.upper()}).to_csv(tmp_path / "names.csv")
    options = ("--scale", "counts", *SHEET, "--annotate", "names.csv")
    best = run(tmp_path, command[0], tmp_path / "t.csv", *command[1:], *options)[:3]
    assert sorted(best["symbol"]) == ["G000", "G001", "G002"]
    assert {"LD", "high"} <= set(best.iloc[0])
