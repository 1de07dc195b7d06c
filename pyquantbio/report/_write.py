"""The page."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

import jinja2
from anndata import AnnData

from pyquantbio import __version__
from pyquantbio._runtime.files import PathLike, staged_file
from pyquantbio.errors import InputError, warn
from pyquantbio.report._checks import checks_of, verdict
from pyquantbio.report._figures import pictures
from pyquantbio.report._gene_sets import gene_sets
from pyquantbio.report._methods import methods
from pyquantbio.report._of_markers import findings_of_markers
from pyquantbio.report._of_tests import findings_of_tests
from pyquantbio.report._packing import first_rows, packed
from pyquantbio.report._subject import Subject
from pyquantbio.report._summary import words_of

_SCRIPTS = ("data.js", "search.js", "plots.js", "table.js", "gene.js", "page.js")


def write(result: AnnData, path: PathLike, *, samples: AnnData | None = None, key: str | None = None) -> None:
    """Write one HTML file that works offline: the result, the samples, every gene, checks and methods.

    Each check that fails is also raised as a `PyQuantBioWarning`.

    Parameters
    ----------
    result
        Comparisons from `tl.markers`, or samples or cells after a test or `tl.rank_markers`. The page also
        has any `tl.gene_sets` of that test, and any `tl.mixed_model` and `tl.cluster_samples`.
    path
        The file, ending in ``.html``. An earlier one is replaced only once the new one is whole.
    samples
        The samples that the comparisons came from, for their checks and figures.
    key
        Which of several results, by its `key_added`. By default the latest.
    """
    if Path(path).suffix.lower() not in (".html", ".htm") or Path(path).expanduser().is_dir():
        raise InputError(f"A report is one .html file, and {path} is not. Give a name such as report.html.")
    subject = Subject.of(result, samples, key)
    markers, checks, sets = subject.markers, checks_of(subject), gene_sets(subject)
    findings = findings_of_tests(subject) if markers is None else findings_of_markers(subject, markers)
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    templates = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = templates.from_string(_asset("page.html")).render(
        words=words_of(subject),
        simulated=subject.simulated,
        findings=findings,
        first_rows=first_rows(subject, findings.views[findings.first]),
        packed=packed(subject, findings, sets.members if sets else []),
        sets=sets,
        checks=checks,
        verdict=verdict(subject, checks),
        figures=pictures(subject, checks, findings.views[findings.first].evidence),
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
    return (files("pyquantbio.report") / "page" / name).read_text(encoding="utf-8")
