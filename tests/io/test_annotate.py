"""Symbols from tables, GTF files, GEO platforms and OrgDbs."""

import gzip

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from support import round_trip, stock_r

from pyquantbio._data.gene_names import gene_names
from pyquantbio.errors import InputError, PyQuantBioWarning, RSetupError
from pyquantbio.io import annotate

pytestmark = pytest.mark.filterwarnings("ignore:Found symbols")
IDS = ["ENSG00000141510.18", "ENSG00000136997", "ENSG00000000001.1"]
ROWS = "ENSG00000136997.4\tMYC\nENSG00000141510\tTP53\n"
GTF = "#!genome-build GRCh38\n" + "".join(
    f'17\thavana\t{kind}\t1\t9\t.\t+\t.\tgene_id "{id}"; havana_gene "O1"; gene_name "{symbol}";\n'
    for id, symbol in map(str.split, ROWS.splitlines())
    for kind in ("gene", "exon")
)
PLATFORM = (
    f"^PLATFORM = GPL1\n#ID = probe\n!platform_table_begin\nID\tGene Symbol\n{ROWS}!platform_table_end\n"
)
SOURCES = {
    "table": f"Gene stable ID\tGene name\n{ROWS}",
    "no header": ROWS,
    "GTF": GTF,
    "GTF without a last line end": GTF.rstrip(),
    "SOFT": PLATFORM,
    "download": "#ID = probe\n#gene_assignment = 5 \xb5l\nID\tgene_assignment\n"
    + ROWS.replace("\t", "\tNM_1 // ").replace("\n", " // a gene /// NM_2 // OTHER\n"),
}


def genes(ids, **var):
    return ad.AnnData(np.zeros((1, len(ids))), var=pd.DataFrame(var, index=ids))


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source(tmp_path, kind):
    (tmp_path / "source.gz").write_bytes(gzip.compress(SOURCES[kind].encode("latin-1")))
    adata = genes(IDS)
    with pytest.warns(PyQuantBioWarning, match=r"2 of 3 genes \(66.7%\)"):
        annotate(adata, tmp_path / "source.gz")
    assert gene_names(round_trip(adata, tmp_path).var) == ["TP53", "MYC", IDS[2]]


@pytest.mark.parametrize("text", [GTF[:-9], PLATFORM[:-21]])
def test_a_cut_file_is_refused(tmp_path, text):
    (tmp_path / "source").write_text(text)
    with pytest.raises(InputError, match="truncated"):
        annotate(genes(IDS), tmp_path / "source")


def test_the_users_own_symbols_stay_and_fill_the_gaps():
    adata = genes(["a", "b"], symbol=["old", "kept"])
    for symbol in ("first", "new"):
        annotate(adata, pd.DataFrame({"probe": ["a"], "symbol": [symbol]}))
    assert list(adata.var["symbol"]) == ["old", "kept"]
    assert gene_names(adata.var) == ["new", "kept"]


def test_doubts_name_their_option():
    adata = genes(["1", "2"])
    table = pd.DataFrame({"spot": [1, 2], "clone": [2, 1], "label": ["A", "B"]})
    with pytest.raises(InputError, match="symbol_column="):
        annotate(adata, table)
    with pytest.raises(InputError, match="id_column="):
        annotate(adata, table, symbol_column="label")
    with pytest.raises(InputError, match="none of the IDs"):
        annotate(genes(["x"]), table)
    with pytest.raises(InputError, match="only numbered"):
        annotate(adata, "org.Hs.eg.db")
    assert adata.var.columns.empty
    assert gene_names(annotate(adata, table, id_column="clone", symbol_column="label", copy=True).var) == [
        "B",
        "A",
    ]


def test_a_missing_orgdb_says_how_to_install_it():
    with pytest.raises(RSetupError, match=r"BiocManager.*org\.Zz\.eg\.db"):
        annotate(genes(IDS), "org.Zz.eg.db")


@pytest.mark.debian_r
def test_an_orgdb_gives_what_mapids_gives(data):
    ids = pd.read_csv(data / "airway/counts.tsv.gz", sep="\t", usecols=["gene"])
    code = 'give(x = AnnotationDbi::mapIds(org.Hs.eg.db::org.Hs.eg.db, ids$gene, "SYMBOL", "ENSEMBL"))'
    expected = stock_r(code, ids=ids)["x"].iloc[:, 0].fillna("")
    assert list(annotate(genes(list(ids["gene"] + ".7")), "org.Hs.eg.db", copy=True).var["symbol"]) == list(
        expected
    )
    assert gene_names(annotate(genes(["7157", "4609"]), "org.Hs.eg.db", copy=True).var) == ["TP53", "MYC"]
