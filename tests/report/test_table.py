"""The gene table and its panel, in a browser: search, sorting, evidence, download, phone and paper."""

import unicodedata

import numpy as np
import pandas as pd
import pypdf
import pytest

import pyquantbio as pqb

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}
ODD = ["=1+1", "+A1", "-2+3", "@SUM(A1)", 'a "b", c', "SEPT2", "<b>x</b>", "肝"]


@pytest.fixture(scope="module")
def paired(tmp_path_factory):
    """Counts of four paired donors, with much annotation: the object, its table and its page."""
    adata = pqb.datasets.simulate_counts(n_genes=1500, paired=True, rng=0)
    pqb.tl.limma(adata, "condition", fixed="donor")
    order = adata.var_names.get_indexer(pqb.get.results(adata).index)
    names = np.array([f"G{number}" for number in range(adata.n_vars)], object)
    names[order[[0, 1, 2, 900]]] = "PALB2", "ALBX", "MARK2", "ALB"
    names[order[20 : 20 + len(ODD)]] = ODD
    adata.var = pd.DataFrame({"symbol": names}, [f"ENSG{number:011d}.3" for number in range(adata.n_vars)])
    adata.var["description"] = "a marker of albumin, with a description that goes on and on " * 2
    adata.var["=family"], adata.var["pathway"] = "=kinase", "Unbroken_" * 12
    pqb.tl.limma(adata, "condition", fixed="donor")
    path = tmp_path_factory.mktemp("paired") / "report.html"
    pqb.report.write(adata, path)
    return adata, pqb.get.results(adata), path


def test_search_reads_names_and_ids_only_and_puts_exact_matches_first(paired, opened):
    _, table, path = paired
    page = opened(path)
    assert page.genes == list(table["symbol"][:15])
    assert "probe" not in page.inner_text("body")
    expected = {" alb ": ["ALB", "ALBX", "PALB2"], "MARK": ["MARK2"], "higher": [], "kinase": [], ".*": []}
    expected[table.index[1].removesuffix("3") + "12"] = ["ALBX"]  # another version of the ID
    for query, genes in expected.items():
        page.fill("#search", query)
        assert page.genes == genes
    page.fill("#search", "no such")
    assert page.inner_text("#count") == "No gene matching “no such”"


def test_a_pasted_list_and_what_the_filter_hides(paired, opened):
    page = opened(paired[2])
    for separator in "\n", "\r\n", "\t", ", ", " ", ";":
        page.fill("#search", separator.join(["alb", "MARK2", "NOPE", "PALB2"]))
        assert page.genes == ["PALB2", "MARK2", "ALB"]
        assert page.inner_text("#missing") == "No gene here is named NOPE."
    page.fill("#search", 'a "b", c\nALB')
    assert page.genes == ['a "b", c', "ALB"]
    page.check("#called")
    assert page.genes == ['a "b", c']
    assert page.inner_text("#missing").startswith("The filter hides ALB (Q-value above 0.05).")
    page.click("#missing button")
    assert "ALB" in page.genes


def test_every_gene_says_what_it_is_called_or_why_not(paired, opened):
    _, table, path = paired
    expected = np.select(
        [table["P.Value"].isna(), table["adj.P.Val"] >= 0.05, table["logFC"] > 0],
        ["Too few counts", "Q-value above 0.05", "Higher in treated"],
        "Lower in treated",
    )
    assert len(set(expected)) == 4
    page = opened(path)
    assert [row["Result"] for row in page.download()] == list(expected)
    page.fill("#search", table.index[-1])
    assert "too few samples have enough counts" in page.inner_text("#gene")
    assert len(page.points) == 8


def test_the_download_has_the_filtered_rows_in_their_order_and_text_stays_text(paired, opened):
    _, table, path = paired
    page = opened(path, permissions=["clipboard-read", "clipboard-write"])
    page.check("#called")
    page.click("th >> text=log2 fold change")
    called = table[table["adj.P.Val"] < 0.05].sort_values("logFC", ascending=False)
    assert page.genes == list(called["symbol"][:15])
    rows = pd.DataFrame(page.download())
    assert list(rows["ID"]) == list(called.index)
    for ours, theirs, precision in ("log2 fold change", "logFC", 1e-5), ("Q-value", "adj.P.Val", 1e-3):
        np.testing.assert_allclose(rows[ours].astype(float), called[theirs], rtol=precision)
    np.testing.assert_allclose(rows["95% interval: low"].astype(float), called["CI.L"], atol=0.0051)
    assert {"'" + name if name[0] in "=+-@" else name for name in ODD} < set(rows["Gene"])
    assert set(rows["'=family"]) == {"'=kinase"}
    page.click("#copy")
    page.wait_for_selector(f"text=Copied {len(called)} names")
    assert page.evaluate("navigator.clipboard.readText()").split("\n") == list(rows["Gene"])


def test_sorting_tells_apart_numbers_that_print_alike(paired, opened):
    adata = paired[0].copy()
    stored = adata.varm["limma"]
    tested = stored["logFC"].notna()
    stored.loc[tested, "logFC"] = 1 + 1e-12 * np.random.default_rng(0).permutation(tested.sum())
    table = pqb.get.results(adata)
    with pytest.warns(pqb.PyQuantBioWarning, match="lean that way"):
        page = opened(adata)
    for order in table.sort_values("logFC", ascending=False), table.sort_values("logFC"), table:
        page.click("th >> text=log2 fold change")
        assert set(page.column("log2 fold change")) == {"1.00"}
        assert page.genes == list(order["symbol"][:15])


def test_a_row_is_chosen_by_mouse_or_keyboard_and_shows_its_pairs(paired, opened):
    adata, table, path = paired
    page = opened(path)
    assert page.inner_text("#gene h3") == "PALB2"
    page.click("[data-gene]:nth-child(3) .decimal")
    assert page.inner_text("#gene h3") == "MARK2"
    sizes = adata.uns["limma"]["samples"].prod(axis=1)
    counts = adata[:, table.index[2]].layers["counts"].ravel()
    assert page.points == pytest.approx(dict(np.log2(1e6 * (counts / sizes + 1 / sizes.mean()))), abs=0.0051)

    places = page.locator("#gene .sample").evaluate_all(
        "all => all.map(c => `${c.getAttribute('cx')},${c.getAttribute('cy')}`)"
    )
    sample_at = dict(zip(places, page.points, strict=True))
    lines = page.locator("#gene .pair").evaluate_all("all => all.map(line => line.getAttribute('points'))")
    joined = {frozenset(sample_at[place] for place in line.split()) for line in lines}
    assert joined == {frozenset(rows.index) for _, rows in adata.obs.groupby("donor", observed=True)}

    page.focus("[data-gene]:nth-child(14) button")
    for key, row in ("Enter", 13), ("ArrowDown", 14), ("ArrowDown", 15), ("ArrowUp", 14):
        page.keyboard.press(key)
        assert (
            page.inner_text("#gene h3") == table["symbol"].iloc[row] == page.inner_text("[data-gene] :focus")
        )

    ring = page.locator("#volcano .ring circle")
    page.click("[data-gene]:nth-child(9)")
    page.locator("#volcano").scroll_into_view_if_needed()
    assert page.text_content("#volcano .ring text") == table["symbol"].iloc[8]
    box = ring.bounding_box()
    page.evaluate("document.querySelector('[data-gene]').click()")
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert page.inner_text("#gene h3") == table["symbol"].iloc[8]


def test_on_a_phone_the_name_and_main_numbers_are_together_and_a_tap_opens_the_gene(paired, opened):
    page = opened(paired[2], **PHONE)
    assert not page.is_visible("#gene")
    page.tap("[data-gene]:nth-child(2)")
    assert page.inner_text("[data-gene]:nth-child(2) + tr h3") == "ALBX"
    assert "P-value" in page.inner_text("#gene")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for title in "Gene", "Result", "log2 fold change", "Q-value":
        box = page.locator(
            f"[data-gene]:first-child td:nth-child({page.texts('#table th').index(title) + 1})"
        ).bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 390
    page.tap("[data-gene]:nth-child(2)")
    assert not page.is_visible("#gene")


def test_paper_has_every_column_and_says_which_rows(paired, opened, tmp_path):
    page = opened(paired[2], **PHONE)
    page.check("#called")
    page.click("#next")
    page.pdf(path=tmp_path / "page.pdf", format="A4")
    printed = "\n".join(sheet.extract_text() for sheet in pypdf.PdfReader(tmp_path / "page.pdf").pages)
    printed = unicodedata.normalize("NFKC", printed)  # ligatures
    assert (
        f"Rows 16 to 30 of {(paired[1]['adj.P.Val'] < 0.05).sum()}, called at FDR 5%, best first" in printed
    )
    for title in "log2 fold change", "95% interval", "Mean", "P-value", "Q-value":
        assert all(text in printed for text in page.column(title))
    assert printed.count("=kinase") >= 15
    assert "Download" not in printed
    page.select_option("#size", "250")
    page.pdf(path=tmp_path / "page.pdf", format="A4")
    sheets = [sheet.extract_text() for sheet in pypdf.PdfReader(tmp_path / "page.pdf").pages]
    with_rows = [text for text in sheets if "=kinase" in text]
    assert len(with_rows) > 2
    assert all("Result" in text and "Mean" in text for text in with_rows)


def test_without_scripts_the_first_rows_show(paired, opened):
    page = opened(paired[2], java_script_enabled=False)
    assert page.texts("#table td.name") == list(paired[1]["symbol"][:15])
    assert not page.is_visible("#search")
