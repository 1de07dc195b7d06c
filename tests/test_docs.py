"""The manual's examples run as written, and give the output and the figures that it shows.

A ``text`` block straight after an example is its output, and an image there is its figure. To write both
afresh: PYQUANTBIO_DOCS=rewrite pytest tests/test_docs.py -k pages_examples

Other versions of limma give other digits, so there the examples are only run. CI insists on the comparison,
with PYQUANTBIO_DOCS=compare.
"""

import ast
import contextlib
import inspect
import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import textwrap
from pathlib import Path

import jupytext
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import command_line

import pyquantbio as pqb
from pyquantbio import bridge
from pyquantbio.cli import main

plt.switch_backend("agg")
ROOT = Path(__file__).parents[1]
RELEASED = "298d221"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
LIMMA_OF_THE_MANUAL = "3.54."
STALE = "The manual is out of date; see the top of this file."
EXAMPLE = re.compile(
    r"^```(?P<language>\S*)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?(?:\n!\[[^]]*\]\((?P<figure>[^)]+)\))?",
    re.M | re.S,
)
pytestmark = pytest.mark.filterwarnings("ignore")


def name_of(page):
    return str(page.relative_to(ROOT))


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
    cells = pqb.datasets.simulate_counts(n_genes=300, n_cells=150, rng=0)
    cells.obs["cell_type"] = cells.obs["cell_type"].cat.rename_categories(["CD4 T", "CD8 T", "B"])
    cells.write_h5ad("cells.h5ad")
    samples = pqb.datasets.simulate_counts(n_genes=300, rng=0)
    samples.to_df("counts").T.to_csv("counts.tsv", sep="\t", index_label="gene")
    samples.obs.assign(batch=list("ab") * 4).to_csv("design.csv", index_label="sample")


@pytest.mark.parametrize("vignette", sorted((ROOT / "vignettes").glob("*.py")), ids=lambda file: file.name)
def test_a_vignette_is_a_notebook_that_runs(vignette, data, monkeypatch):
    monkeypatch.setenv("PYQUANTBIO_DATA", str(data))
    cells = jupytext.read(vignette).cells
    assert {cell.cell_type for cell in cells} == {"markdown", "code"}
    runpy.run_path(str(vignette))


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if re.search("```python|^ *pyquantbio [a-z]", p.read_text(), re.M)],
    ids=name_of,
)
def test_a_pages_examples_give_what_it_shows(page, request):
    if page.parent.name != "tutorials":  # which must run on what a fresh install has
        request.getfixturevalue("_example_files")
    text, namespace = page.read_text(), {"pqb": pqb}
    same_limma = bridge.versions("limma")["limma"].startswith(LIMMA_OF_THE_MANUAL)
    mode = os.environ.get("PYQUANTBIO_DOCS", "compare" if same_limma else "run")

    def with_fresh_output(example):
        output = run(example, namespace)
        if example["figure"] and mode != "run":
            check_figure(page.parent / example["figure"], rewrite=mode == "rewrite")
        plt.close("all")
        if example["output"] is None or mode == "run":
            return example[0]
        start, end = example.span("output")
        return text[example.start() : start] + output + text[end : example.end()]

    fresh = EXAMPLE.sub(with_fresh_output, text)
    if mode == "rewrite":
        page.write_text(fresh)
    assert page.read_text() == fresh, STALE


def check_figure(file, rewrite):
    """Pixels vary with fonts and matplotlib, so the file carries an account of what was drawn."""
    [figure] = map(plt.figure, plt.get_fignums())
    drawn = "\n".join(map(contents_of, figure.axes))
    if rewrite:
        figure.savefig(file, dpi=110, metadata={"Description": drawn})
    with Image.open(file) as image:
        assert image.text["Description"] == drawn, STALE


def contents_of(ax):
    legend = ax.get_legend().get_texts() if ax.get_legend() else []
    words = [ax.get_title("left"), ax.get_xlabel(), ax.get_ylabel()]
    words += [text.get_text() for text in (*ax.texts, *legend)]
    points = [line.get_xydata() for line in ax.lines] + [each.get_offsets() for each in ax.collections]
    points = np.abs(np.vstack([[0, 0], *points]))  # a principal component has no sign
    return f"{words}; {len(points) - 1} points of mean size {np.nanmean(points):.2g}"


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
    namespace = {"pqb": pqb}
    for example in EXAMPLE.finditer(text if name.endswith(".md") else f"```python\n{text}```\n"):
        run(example, namespace)


def run(example, namespace):
    """What a notebook or a shell would show, with long lines folded and numbers to three digits."""
    shown = io.StringIO()
    if example["language"] == "python":
        *statements, last = ast.parse(example["code"]).body
        with contextlib.redirect_stdout(shown):
            exec(compile(ast.Module(statements, []), "example", "exec"), namespace)
            value = (eval if isinstance(last, ast.Expr) else exec)(ast.unparse(last), namespace)
        if isinstance(value, pd.DataFrame):
            print(value.to_string(float_format="{:.3g}".format), file=shown)
        elif value is not None:
            print(value, file=shown)
    shown.write(run_commands(example["code"]))
    lines = shown.getvalue().splitlines()
    return "".join(textwrap.fill(line, 100, break_on_hyphens=False) + "\n" for line in lines)


def run_commands(text):
    output = ""
    for command in re.findall(r"^ *(?:\.venv/bin/)?pyquantbio ([a-z].*)", text, re.M):
        result = command_line(*shlex.split(command, comments=True))
        assert result.exit_code == 0, (command, result.output)
        output += result.stdout
    return output


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("module", ["io", "pp", "tl", "get", "pl", "crosscheck", "report", "datasets"])
def test_the_reference_explains_every_option(module):
    assert f"automodule:: pyquantbio.{module}\n" in (ROOT / "docs" / "api.md").read_text()
    unexplained = []
    for name, function in inspect.getmembers(getattr(pqb, module), inspect.isfunction):
        listed = ", ".join(re.findall(r"^(\w+(?:, \w+)*)\n    ", inspect.getdoc(function), re.M)).split(", ")
        _, *options = inspect.signature(function).parameters or [None]
        unexplained += [f"{name}: {option}" for option in options if option not in listed]
    assert not unexplained


@pytest.mark.usefixtures("_example_files")
def test_the_examples_of_the_commands_help_run():
    """In order, since some use what others wrote. The demo has a test of its own."""
    for name in ("markers", "test", "verify", "convert"):
        assert run_commands(main.commands[name].help)
