"""A count file for each sample."""

import numpy as np
import pandas as pd
import pytest
from support import command_line, round_trip, stock_r

from pyquantbio.errors import InputError, PyQuantBioWarning
from pyquantbio.io import read_counts

pytestmark = pytest.mark.filterwarnings("error", "ignore:Read STAR's", "ignore:The rows of")
GENES = [f"ENSG{index:011}" for index in range(12)]
COUNTS = np.random.default_rng(0).poisson(300, (4, 12))
TRANSCRIPTS = [f"ENST{index:011}.2" for index in range(30)]
MAPPING = pd.DataFrame({"tx": TRANSCRIPTS, "gene": np.resize(GENES[::-1], 30)})
HTSEQ_END = "".join(f"__{name}\t{{0}}9\n" for name in ("no_feature", "ambiguous", "alignment_not_unique"))


def lines(form, counts):
    return "".join(form.format(gene, count) + "\n" for gene, count in zip(GENES, counts, strict=True))


def star(counts, reverse=0.97):
    top = "".join(
        f"N_{name}\t9\t90000\t9\n" for name in ("unmapped", "multimapping", "noFeature", "ambiguous")
    )
    second = counts if reverse > 0.9 else np.rint(counts * reverse).astype(int)
    first = counts if reverse < 0.1 else np.rint(counts * (1 - reverse)).astype(int)
    both = counts if 0.1 < reverse < 0.9 else counts + 7
    return top + "".join(
        f"{g}\t{a}\t{b}\t{c}\n" for g, a, b, c in zip(GENES, both, first, second, strict=True)
    )


WRITERS = {
    "STAR": star,
    "GDC": lambda counts: (
        "# gene-model: GENCODE v36\ngene_id\tgene_name\tgene_type\tunstranded\tstranded_first"
        "\tstranded_second\ttpm_unstranded\nN_unmapped\t\t\t9\t9\t9\n"
        + lines("{}\tA\tlnc\t{}\t150\t150\t0.5", counts)
    ),
    "HTSeq": lambda counts: lines("{}\t{}", counts) + HTSEQ_END.format(""),
    "HTSeq with names": lambda counts: lines("{}\tA\t{}", counts) + HTSEQ_END.format("\t"),
    "featureCounts": lambda counts: (
        '# Program:featureCounts v2.0.1; Command:"featureCounts" "a.bam"\n'
        "Geneid\tChr\tStart\tEnd\tStrand\tLength\ta.bam\n" + lines("{}\t1;1\t5;9\t7;12\t+;+\t7\t{}", counts)
    ),
    "two columns": lambda counts: lines("{}\t{}", counts),
    "named columns": lambda counts: "EntrezID\tGeneLength\tCount\n" + lines("{}\t3634\t{}", counts),
}


@pytest.fixture
def sheet(tmp_path):
    def sheet(texts, name="s{}.txt"):
        files = [name.format(index) for index in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            (tmp_path / file).parent.mkdir(exist_ok=True)
            (tmp_path / file).write_text(text)
        table = pd.DataFrame({"FileName": files, "group": np.resize(["a", "b"], len(files))})
        table.to_csv(tmp_path / "sheet.csv", index=False)
        return tmp_path / "sheet.csv"

    return sheet


def estimates(seed):
    """Transcripts with lengths that vary, one gene never seen, and one that only some samples have."""
    rng = np.random.default_rng(seed)
    length = rng.uniform(200, 3000, 30)
    silent = MAPPING["gene"].isin(GENES[: 1 + seed % 2])
    counts = rng.gamma(2, 200 * (seed + 1), 30) * ~silent
    tpm = counts / length
    table = {"Name": TRANSCRIPTS, "Length": 3100, "EffectiveLength": length, "TPM": tpm / tpm.sum() * 1e6}
    return pd.DataFrame(table | {"NumReads": counts})


def salmon(seed):
    return estimates(seed).to_csv(sep="\t", index=False)


@pytest.mark.parametrize("program", WRITERS)
def test_every_format_gives_the_counts(sheet, tmp_path, program):
    adata = round_trip(read_counts(sheet(list(map(WRITERS[program], COUNTS)))), tmp_path)
    np.testing.assert_array_equal(adata.layers["counts"], COUNTS)
    assert list(adata.var_names) == GENES
    assert adata.obs["group"].to_dict() == {"s0": "a", "s1": "b", "s2": "a", "s3": "b"}


@pytest.mark.parametrize("program", ["STAR", "HTSeq", "featureCounts", "salmon"])
def test_a_file_cut_anywhere_is_refused(sheet, program):
    whole = salmon(0) if program == "salmon" else WRITERS[program](COUNTS[0])
    end = len(whole) - 3 * (program == "HTSeq")  # the last counter's value is not read
    for length in [*range(0, end, len(whole) // 25), *range(end - 3, end)]:
        for texts in ([whole, whole[:length]], [whole[:length], whole]):
            with pytest.raises(InputError, match=r"s[01]\.txt"):
                read_counts(sheet(texts))


@pytest.mark.parametrize(("share", "strand"), [(0.02, "forward"), (0.5, "unstranded"), (0.97, "reverse")])
def test_stars_column_comes_from_the_totals(sheet, share, strand):
    file = sheet([star(counts, share) for counts in COUNTS], "s{}/ReadsPerGene.out.tab")
    with pytest.warns(PyQuantBioWarning, match=f"STAR's {strand} column"):
        adata = read_counts(file)
    np.testing.assert_array_equal(adata.layers["counts"], COUNTS)
    assert list(adata.obs_names) == ["s0", "s1", "s2", "s3"]


@pytest.mark.parametrize("shares", [(0.97, 0.5), (0.7, 0.7)])
def test_totals_that_leave_a_doubt_need_the_option(sheet, shares):
    file = sheet([star(COUNTS[0], share) for share in shares])
    with pytest.raises(InputError, match="strand="):
        read_counts(file)
    np.testing.assert_array_equal(read_counts(file, strand="unstranded").layers["counts"][1], COUNTS[0])
    with pytest.warns(PyQuantBioWarning, match="does not fit"):
        read_counts(file, strand="forward")


def test_genes_in_another_order_are_aligned_and_other_genes_refused(sheet):
    text = lines("{}\t{}", COUNTS[0])
    rows = text.splitlines(True)
    np.testing.assert_array_equal(
        read_counts(sheet([text, "".join(rows[5:] + rows[:5])])).layers["counts"], COUNTS[[0, 0]]
    )
    for other, message in [
        (text.replace(GENES[3], "new"), "different annotations"),
        (star(COUNTS[0]), "one program"),
        (text.replace("\n", ".5\n"), "where a count belongs"),
        (lines("{0}\t{1}\t{1}", COUNTS[0]) + HTSEQ_END.format("9\t"), "several samples"),
    ]:
        with pytest.raises(InputError, match=message):
            read_counts(sheet([text, other]))


@pytest.mark.debian_r
def test_transcripts_are_summed_as_by_tximport(sheet, tmp_path):
    file = sheet(list(map(salmon, range(4))), "s{}/quant.sf")
    expected = stock_r(
        """
        read <- function(...) tximport::tximport(
          files$path, "salmon", countsFromAbundance = "lengthScaledTPM", dropInfReps = TRUE, ...
        )$counts
        genes <- read(tx2gene = mapping)
        give(genes = genes, names = rownames(genes), transcripts = read(txOut = TRUE))
        """,
        files={"path": [str(tmp_path / f"s{index}/quant.sf") for index in range(4)]},
        mapping=MAPPING[1:],
    )
    with pytest.warns(PyQuantBioWarning, match="1 of 30 transcripts"):
        adata = read_counts(file, tx2gene=MAPPING[1:].reset_index(drop=True))
    assert list(adata.var_names) == list(expected["names"].iloc[:, 0])
    np.testing.assert_allclose(adata.layers["counts"].T, expected["genes"], rtol=1e-12)
    with pytest.warns(PyQuantBioWarning, match="tx2gene="):
        np.testing.assert_allclose(read_counts(file).layers["counts"].T, expected["transcripts"], rtol=1e-12)


def test_every_estimator_and_kind_of_mapping_gives_the_same(sheet, tmp_path):
    tables = list(map(estimates, range(4)))

    def read(header, **options):
        own = [table.assign(gene=MAPPING["gene"]).iloc[:, : len(header)] for table in tables]
        file = sheet([table.set_axis(header, axis=1).to_csv(sep="\t", index=False) for table in own])
        return read_counts(file, **options)

    expected = read(list(tables[0]), tx2gene=MAPPING).to_df("counts")
    np.testing.assert_allclose(expected.sum(axis=1), [table["NumReads"].sum() for table in tables])
    MAPPING.replace(r"\.2$", "", regex=True).to_csv(
        tmp_path / "bare.tsv", sep="\t", header=False, index=False
    )
    line = '1\ts\texon\t1\t9\t.\t+\t.\tgene_id "{1}"; transcript_id "{0}"; gene_name "N{1}";\n'
    (tmp_path / "genes.gtf").write_text("".join(line.format(*row) for row in MAPPING.to_numpy()) * 2)
    kallisto = ["target_id", "length", "eff_length", "tpm", "est_counts"]
    rsem = ["transcript_id", "length", "effective_length", "TPM", "expected_count", "gene_id"]
    from_gtf = read(kallisto, tx2gene="genes.gtf")
    for adata in (read(rsem), read(kallisto, tx2gene="bare.tsv"), from_gtf):
        pd.testing.assert_frame_equal(adata.to_df("counts"), expected)
    assert list(from_gtf.var["symbol"]) == [f"N{gene}" for gene in GENES]
    for mapping, message in [(MAPPING[:5], "25 of 30"), (MAPPING.assign(tx="x"), "none of the IDs")]:
        with pytest.raises(InputError, match=message):
            read(kallisto, tx2gene=mapping)


def test_shared_reads_are_kept_but_thousands_are_not_taken_for_them(sheet):
    shared = read_counts(sheet([WRITERS["featureCounts"](COUNTS[0] / 4)]))
    np.testing.assert_array_equal(shared.layers["counts"][0], COUNTS[0] / 4)
    with pytest.raises(InputError, match="where a count belongs"):
        read_counts(sheet([WRITERS["HTSeq"](np.round(COUNTS[0] / 1000 + 2, 3))]))


def test_the_commands_take_the_sheet(sheet, tmp_path):
    file = sheet(list(map(star, COUNTS)))
    result = command_line("convert", file, tmp_path / "out.h5ad")
    assert "--strand reverse" in result.output
    assert "4 samples by 12 genes" in result.output
    assert "takes --strand" in command_line("convert", file, tmp_path / "x.h5ad", "--gal", "x").output
