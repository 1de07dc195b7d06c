"""A result's recorded steps, redone in plain R."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio import bridge
from pyquantbio._methods import collected
from pyquantbio._record import slots, steps
from pyquantbio._results import store
from pyquantbio._results.replay import Job, NotCheckableError
from pyquantbio._runtime.files import PathLike, staged
from pyquantbio.crosscheck import _replay_script
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats

_COLUMNS = ["step", "quantity", "n", "largest_difference", "tolerance", "status", "note"]
_TOLERANCE = 1e-8
_OTHER_TOLERANCES = {"X": 1e-10, "M": 1e-10, "A": 1e-10, "standard_errors": 1e-6, "slopes_F": 1e-6}
# These matter at any size, so their differences are relative to the value alone.
_RELATIVE = {"standard_errors", "pvalue", "qvalue", "P.Value", "adj.P.Val"}
JOBS = collected("replay", "JOBS")
_NO_COUNTERPART = ("mixed_model", "cluster_samples", "baselines")


def replay(
    result: AnnData,
    *,
    samples: AnnData | None = None,
    folder: PathLike | None = None,
    all_genes: bool = False,
) -> pd.DataFrame:
    """Redo a result's steps with stock R, in a separate Rscript, and compare.

    The script shares no code with the package's own route. It covers the normalisation, the marker method and
    every test, each from its stored input. A test's model is built by R, from the sample table.

    Parameters
    ----------
    result
        Comparisons, or samples with results.
    samples
        The samples that comparisons came from. Without them, the steps before the fit are not checkable.
    folder
        A new or empty folder to leave the script and its data in, for a paper's supplement.
    all_genes
        Where R fits one gene at a time, check them all. By default it checks a seeded sample, and the
        ``note`` says so.

    Returns
    -------
    A row for each quantity: its ``step``, the number of values ``n``, their ``largest_difference`` (relative
    for values above 1, standard errors and p-values), the ``tolerance``, a ``status`` of ``agrees``,
    ``differs`` or ``not checkable``, and a ``note``.
    """
    if folder is not None and any(Path(folder).expanduser().glob("*")):
        raise InputError(f"{folder} is not empty. Name a new folder for the script and its data.")
    planned = [(step, _plan(step, result, samples, all_genes)) for step in _to_check(result)]
    to_run = [job for _, plan in planned if isinstance(plan, list) for job in plan]
    jobs = {f"{number}-{job.name}": job for number, job in enumerate(to_run, start=1)}
    rows: list[tuple[Any, ...]] = []
    with tempfile.TemporaryDirectory() if folder is None else staged(folder) as scratch:
        _replay_script.write(Path(scratch), jobs)
        _replay_script.run(Path(scratch), list(jobs))
        places = iter(jobs)
        for step, plan in planned:
            if isinstance(plan, list):
                rows += [row for job in plan for row in _compared(step, job, Path(scratch, next(places)))]
            else:
                rows.append((step.key, "", 0, np.nan, np.nan, *plan))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _to_check(result: AnnData) -> list[steps.Step]:
    found = [s for s in steps.history(result) if s.name in (*JOBS, *_NO_COUNTERPART) or store.is_test(s)]
    if not found:
        raise InputError("This object records no step to replay. Give a result of pyquantbio.")
    return found


def _plan(
    step: steps.Step, result: AnnData, samples: AnnData | None, all_genes: bool
) -> list[Job] | tuple[str, str]:
    """The step's jobs, or its status and why it has none."""
    if step.name not in JOBS:
        return "not checkable", "the replay does not cover it"
    before_comparisons = steps.find(result, "compare") and step.name != "quantile_regression"
    source = samples if before_comparisons else result
    if source is None:
        return "not checkable", "it needs samples="
    if not (step.saw(source, "obs") and step.saw(source, "var")):
        return "not checkable", "its input was subset later"
    if changed := steps.changed_sources(source, step):
        return "differs", f"{changed[0]} changed after it"
    no_matrix = source.X is None and not source.layers
    if not step.params.get("summed_by") and (
        no_matrix or any(slots.content(source, slot) is None for slot in step.reads)
    ):
        return "not checkable", "its matrix is not here; name the file that has it with verify --input"
    try:
        jobs = JOBS[step.name](step, source, result, all_genes)
    except NotCheckableError as reason:
        return "not checkable", str(reason)
    except InputError as refusal:  # of a later step's result, which this one is checked with
        return "differs", str(refusal)
    return jobs if isinstance(jobs, list) else [jobs]


def _compared(step: steps.Step, job: Job, place: Path) -> Iterator[tuple[Any, ...]]:
    label = (step.key if step.key != step.name else job.name) + (f" ({job.subset})" if job.subset else "")
    for quantity, stored in job.stored.items():
        ours, theirs = _replay_script.as_matrix(stored), _replay_script.from_r(place, quantity)
        *figures, status, note = _agreement(quantity, ours, theirs, job)
        yield label, quantity, *figures, status, note + _other_versions(step, status)


def _other_versions(step: steps.Step, status: str) -> str:
    """limma's versions moderate variances differently, so a result from another one can differ honestly."""
    used = [name for name in ("limma", "edgeR", "quantreg") if name in step.versions and status == "differs"]
    changed = [name for name in used if step.versions[name] != bridge.versions(name)[name]]
    return "".join(f"; made with {name} {step.versions[name]}, not this version" for name in changed)


def _agreement(quantity: str, ours: Floats, theirs: Floats, job: Job) -> tuple[int, float, float, str, str]:
    note, tolerances = job.note, _OTHER_TOLERANCES | job.tolerances
    tolerance = tolerances.get(quantity, 1e-6 if quantity in _RELATIVE else _TOLERANCE)
    if ours.shape != theirs.shape:
        return ours.size, np.inf, tolerance, "differs", f"R has {theirs.size:,} values"
    scale = np.maximum(np.abs(theirs), 1e-300 if quantity in _RELATIVE else 1)
    with np.errstate(invalid="ignore"):
        difference = np.abs(ours - theirs) / scale
    same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    difference = np.where(same, 0, np.nan_to_num(difference, nan=np.inf))
    if n_wrong := int((difference > tolerance).sum()):
        worst = np.unravel_index(difference.argmax(), difference.shape)
        note = f"{n_wrong:,} differ; row {worst[0] + 1}: {ours[worst]:.10g} here, {theirs[worst]:.10g} in R"
    return ours.size, difference.max(), tolerance, "differs" if n_wrong else "agrees", note
