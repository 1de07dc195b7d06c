"""The page."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

import jinja2
from anndata import AnnData

from pyquantbio import __version__
from pyquantbio._data import layout
from pyquantbio._results.wording import count
from pyquantbio._runtime.files import PathLike, staged_file
from pyquantbio.errors import InputError, warn
from pyquantbio.report._checks import checks_of
from pyquantbio.report._figures import pictures
from pyquantbio.report._methods import methods
from pyquantbio.report._subject import Subject
from pyquantbio.report._summary import caveat, sentences, title
from pyquantbio.report._table import gene_table


def write(result: AnnData, path: PathLike, *, samples: AnnData | None = None) -> None:
    """Write one HTML file that works offline: the result, a gene table, quality checks and methods.

    Each check that fails is also raised as a `PyQuantBioWarning`.

    Parameters
    ----------
    result
        Comparisons from `tl.markers`, or samples after `tl.henderson`, `tl.limma` or `tl.rank_markers`. Of
        several results the latest is reported, with any `tl.mixed_model` and `tl.cluster_samples`.
    path
        The file, ending in ``.html``. An earlier one is replaced only once the new one is whole.
    samples
        The samples that the comparisons came from, for the checks and figures of the slides.
    """
    if Path(path).suffix.lower() not in (".html", ".htm") or Path(path).expanduser().is_dir():
        raise InputError(f"A report is one .html file, and {path} is not. Give a name such as report.html.")
    subject = Subject.of(result, samples)
    checks = checks_of(subject)
    result_figures, quality_figures = pictures(subject, checks)
    script = _asset("table.js")
    templates = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = templates.from_string(_asset("page.html")).render(
        title=title(subject),
        scope=_scope(subject),
        subject=subject,
        sentences=sentences(subject),
        caveat=caveat(subject),
        table=gene_table(subject),
        checks=checks,
        result_figures=result_figures,
        quality_figures=quality_figures,
        methods=methods(subject),
        version=__version__,
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with staged_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
    for check in checks:
        if not check.ok:
            warn(check.message)


def _asset(name: str) -> str:
    return (files("pyquantbio.report") / name).read_text(encoding="utf-8")


def _scope(subject: Subject) -> list[str]:
    data, samples = subject.data, subject.samples
    said = [
        count(data.n_vars, "probe" if "block" in data.var or subject.step.name == "consensus" else "gene")
    ]
    if samples is not None and layout.has_dyes(samples.obs):
        said.append(count(layout.column(samples.obs, "array").nunique(), "two-colour slide"))
    elif samples is not None:
        said.append(count(samples.n_obs, "sample"))
    return said + [count(data.n_obs, "comparison")] * (samples is not data)
