"""The manual is current, and its examples and the vignettes run as written."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import anndata as ad
import jupytext
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from support import command_line

import pyquantbio as pqb

plt.switch_backend("agg")
ROOT = Path(__file__).parents[1]
RELEASED = "298d221"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.fixture
def _example_files(data, tmp_path):
    """Files with the names that the examples use."""
    for file in (
        *(data / "swirl").iterdir(),
        *(data / "maanova_kidney").glob("d*"),
        data / "published" / "limma_swirl_toptable.tsv",
    ):
        shutil.copyfile(file, file.name)
    atlas = pd.read_csv(data / "tissue_atlas" / "hpa_tpm.tsv.gz", sep="\t", nrows=2000).iloc[:, :20]
    for name in ("hpa_tpm.tsv.gz", "tpm.tsv.gz"):
        atlas.to_csv(name, sep="\t", index=False)
    pd.DataFrame({"sample": atlas.columns[2:], "target": atlas.columns[2:]}).to_csv(
        "samples.csv", index=False
    )
    study = pqb.datasets.simulate_tissues(n_spots=600, n_tissues=5, n_markers=9, folder=tmp_path)
    pqb.io.write_r(study, "study.RData", kind="RGList", name="RG")
    obs = pd.DataFrame({"donor": list("abcdef") * 10, "condition": list("xy") * 30}).rename(index=str)
    ad.AnnData(np.random.default_rng(0).normal(5, 1, (60, 200)), obs=obs).write_h5ad("cells.h5ad")


@pytest.mark.parametrize("vignette", sorted((ROOT / "vignettes").glob("*.py")), ids=lambda file: file.name)
def test_a_vignette_is_a_notebook_that_runs(vignette, request, monkeypatch):
    if "PYQUANTBIO_DATA" in vignette.read_text():
        monkeypatch.setenv("PYQUANTBIO_DATA", str(request.getfixturevalue("data")))
    cells = jupytext.read(vignette).cells
    assert {cell.cell_type for cell in cells} == {"markdown", "code"}
    runpy.run_path(str(vignette))


@pytest.mark.usefixtures("_example_files")
@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if re.search("```python|^ *pyquantbio [a-z]", p.read_text(), re.M)],
    ids=lambda page: page.name,
)
def test_a_pages_examples_run(page):
    run_examples(page.read_text())


def in_git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True).stdout


@pytest.mark.usefixtures("_example_files")
@pytest.mark.parametrize(
    "name",
    re.findall(
        r".*\.(?:md|py)$",
        in_git("ls-tree", "-r", "--name-only", RELEASED, "README.md", "docs", "vignettes"),
        re.M,
    ),
)
def test_the_released_manual_and_vignettes_still_run(name):
    text = in_git("show", f"{RELEASED}:{name}")
    assert text
    run_examples(text if name.endswith(".md") else f"```python\n{text}```")


def run_examples(text):
    namespace = {"pqb": pqb}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            exec(block, namespace)
        for command in re.findall(r"^ *(?:\.venv/bin/)?pyquantbio ([a-z].*)", block, re.M):
            result = command_line(*shlex.split(command, comments=True))
            assert result.exit_code == 0, (command, result.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_reference_pages_are_current():
    for page, text in runpy.run_path(str(ROOT / "scripts" / "reference.py"))["PAGES"].items():
        assert (ROOT / "docs" / page).read_text().split() == text().split(), "Run python scripts/reference.py"
