"""The course that every test takes, from the user's options to the stored result. A method brings its fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio import bridge
from pyquantbio._data import values
from pyquantbio._data.counts import scaled_counts
from pyquantbio._data.pseudobulk import N_CELLS
from pyquantbio._data.shift import check_no_shift, empty_rows
from pyquantbio._design import Request, build
from pyquantbio._design.units import check_no_forgotten_unit
from pyquantbio._methods.study import (
    Rows,
    Study,
    columns_of_subsets,
    rows_to_test,
    stored_counts,
    warn_of_unlabelled,
)
from pyquantbio._record import steps
from pyquantbio._results import store
from pyquantbio._results.schema import UNEXPRESSED, Part, Result
from pyquantbio._runtime.parallel import run_tasks
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.stats.arrays import Codes, Floats, Mask

Fit = Callable[[Study], Part]

_CORRECTED_TOGETHER = "the genes of one contrast in one subset"


def run_test(
    adata: AnnData,
    name: str,
    fit: Fit,
    request: Request,
    *,
    by: str | None,
    layer: str | None,
    log_base: float | None,
    key: str,
    copy: bool,
    params: Mapping[str, Any],
    genes: Mask | None = None,
    factors: str | Floats = "TMM",
    shown: dict[str, str] | None = None,
    gene: Codes | None = None,
    packages: Sequence[str] = (),
    keep_logs: bool = False,
) -> AnnData | None:
    """Fit each subset, and store the result. A subset that cannot be tested is named and skipped.

    For counts, `genes` and `factors` replace edgeR's filter and TMM, and `fit` gives rows for the expressed
    genes alone. `shown` and `gene` are as in `Result`, and `packages` are those of R that the fit used.
    With `keep_logs`, logs that the user made of counts are tested as they are.
    """
    steps.check_key(key)
    steps.check_can_hold_results(adata, copy)
    values.load_annotations(adata)
    request = request.settled(adata.obs)
    subset_columns = columns_of_subsets(adata.obs, request, by)
    whole = rows_to_test(adata, request, subset_columns, layer, log_base, keep_logs)
    warn_of_unlabelled(adata.obs, subset_columns)
    empty = _empty_samples(whole)

    masks = dict(whole.subsets(by))
    outcomes = {subset: _study(whole.taken(mask & ~empty), request, subset) for subset, mask in masks.items()}
    ready = [study for study in outcomes.values() if isinstance(study, Study)]
    tasks = [
        (fit, study, genes, _factors_of(factors, whole, masks[study.subset] & ~empty, study))
        for study in ready
    ]
    if by is None:
        fitted = [_fitted(*task) for task in tasks]
    else:
        fitted = run_tasks(_fitted, tasks, n_jobs=None, description="Testing subsets")
    done: dict[str | None, Any] = outcomes | {
        study.subset: part for study, part in zip(ready, fitted, strict=True)
    }
    skipped = _skipped(done, by)
    parts = [
        replace(
            part,
            facts=part.facts | {"empty": whole.samples.obs_names[masks[subset] & empty].to_numpy(object)},
        )
        for subset, part in done.items()
        if isinstance(part, Part)
    ]
    for part in parts:
        _warn_of_untested(part, gene)

    first, data = next(study for study in ready if study.subset == parts[0].subset), whole.data
    read = whole.source or data
    shared = {
        "request": request.stored(),
        "groupby": first.design.groupby,
        "by": by,
        "n_genes": adata.n_vars,
        "skipped": skipped,
        "corrected_together": _CORRECTED_TOGETHER,
        "data": read.sentence,
        "kind": data.kind,
        "layer": read.layer,
        "log_base": None if data.kind == "counts" else round(2**data.factor, 14),
        "summed_by": whole.summed_by,
        "own_filter": genes is not None,
        "facts": {name: fact for name, fact in parts[0].facts.items() if _reads_as_words(fact)},
    }
    weighted = [steps.matrix_slot(name) for name in values.WEIGHTS if name in adata.layers]
    in_r = [*packages, *["edgeR"] * (data.kind == "counts")]
    adata = steps.to_change(adata, copy)
    store.write(
        adata,
        Result(key, name, shared | dict(params), parts, shown, gene),
        reads=[steps.matrix_slot(read.layer), *weighted[:1]],
        labels=[*request.columns(adata.obs), *subset_columns],
        versions=bridge.versions(*in_r) if in_r else {},
        row_weights=None if whole.summed_by else _row_weights(ready, parts, masks, empty),
        beside=stored_counts(whole, key),
    )
    return adata if copy else None


def _empty_samples(whole: Rows) -> Mask:
    if whole.data.cells or whole.data.two_colour:
        return np.zeros(whole.samples.n_obs, dtype=bool)
    empty = empty_rows(whole.data)
    if empty.all():
        raise InputError("Every value is zero or missing. Check that this is the right matrix or layer.")
    if empty.any():
        names = listing(whole.samples.obs_names[empty])
        warn(
            f"{empty.sum():,} of {len(empty):,} samples are all zero or missing, and were left out: {names}."
        )
    return empty


def _study(rows: Rows, request: Request, subset: str | None) -> Study | InputError:
    """The error is that of a design which these rows cannot fill. One in the data is raised."""
    try:
        design = build(rows.samples.obs, request)
    except InputError as error:
        return error
    if design.groups and not rows.data.two_colour:
        check_no_shift(rows.data, design.rows, design.treatment, design.levels)
    data = rows.data
    check_no_forgotten_unit(
        rows.samples.obs, design, data.matrix, counts=data.kind == "counts", cells=data.cells
    )
    return Study(rows.samples, data, design, subset=subset)


def _factors_of(factors: str | Floats, whole: Rows, mask: Mask, study: Study) -> str | Floats:
    if isinstance(factors, str):
        return factors
    if np.shape(factors) != mask.shape:
        rows = "sums of cells" if whole.summed_by else "samples"
        raise InputError(
            f"There are {len(mask):,} {rows}, and each needs one factor. Give that many, or a method."
        )
    return np.asarray(factors)[mask][study.design.rows]


def _fitted(fit: Fit, study: Study, genes: Mask | None, factors: str | Floats) -> Part | InputError:
    data, design = study.data, study.design
    try:
        if data.kind == "counts":
            study = replace(
                study, counts=scaled_counts(data, design.rows, design.matrix, genes=genes, factors=factors)
            )
        part = fit(study)
    except InputError as error:
        return error
    facts = {"hypothesis": design.hypothesis, "terms": design.text, "n_samples": int(design.rows.sum())}
    obs = study.samples.obs
    if N_CELLS in obs and obs[N_CELLS].dtype.kind in "iu":
        facts["n_cells"] = int(obs[N_CELLS][design.rows].sum())
    if study.counts is not None:
        sizes = {"library_size": study.counts.library_sizes, "factor": study.counts.factors}
        facts |= {"scaling": study.counts.method, "n_expressed": int(study.counts.expressed.sum())}
        facts["samples"] = pd.DataFrame(sizes, obs.index[design.rows])
        part = _with_unexpressed(part, study.counts.expressed)
    return replace(part, facts=facts | part.facts, subset=study.subset)


def _with_unexpressed(part: Part, expressed: Mask) -> Part:
    def table_of(table: pd.DataFrame) -> pd.DataFrame:
        table = table.set_axis(np.flatnonzero(expressed)).reindex(range(len(expressed)))
        return table.assign(
            status=table["status"].astype("category").cat.add_categories(UNEXPRESSED).fillna(UNEXPRESSED)
        )

    def matrix_of(matrix: Floats) -> Floats:
        whole = np.full((len(expressed), matrix.shape[1]), np.nan)
        whole[expressed] = matrix
        return whole

    tests = [replace(test, table=table_of(test.table)) for test in part.tests]
    return replace(part, tests=tests, matrices={name: matrix_of(m) for name, m in part.matrices.items()})


def _skipped(done: dict[str | None, Any], by: str | None) -> dict[str, str]:
    """Why each subset that has no result has none. Raises if none has."""
    errors = {subset: error for subset, error in done.items() if isinstance(error, InputError)}
    if not errors:
        return {}
    subset, error = next(iter(errors.items()))
    if len(errors) == len(done):
        alike = len(set(map(str, errors.values()))) == 1
        raise error if alike else InputError(f"No level of {by!r} can be tested. In {subset!r}: {error}")
    warn(
        f"{len(errors):,} of {len(done):,} levels of {by!r} were skipped: {listing(errors)}. "
        f"In {subset!r}: {error}"
    )
    return {str(subset): str(error) for subset, error in errors.items()}


def _warn_of_untested(part: Part, gene: Codes | None) -> None:
    """Of the genes that passed the filter, those that lack a p-value in any test."""
    spots = slice(None) if gene is None else np.unique(gene, return_index=True)[1]
    lacking = np.any([np.isnan(test.table["pvalue"].to_numpy()[spots]) for test in part.tests], axis=0)
    n_genes = part.facts.get("n_expressed", len(lacking))
    if n_untested := lacking.sum() - (len(lacking) - n_genes):
        where = "" if part.subset is None else f"In {part.subset!r}, "
        warn(f"{where}{n_untested:,} of {n_genes:,} genes could not be tested; see the status column.")


def _row_weights(ready: list[Study], parts: list[Part], masks: dict[Any, Mask], empty: Mask) -> Floats | None:
    weights, designs = np.full(len(empty), np.nan), {study.subset: study.design for study in ready}
    for part in parts:
        if part.weights is not None:
            weights[np.flatnonzero(masks[part.subset] & ~empty)[designs[part.subset].rows]] = part.weights
    return None if np.isnan(weights).all() else weights


def _reads_as_words(fact: Any) -> bool:
    """Single values and lists of names, which a methods sentence may need."""
    return np.isscalar(fact) or (
        isinstance(fact, list | np.ndarray) and all(isinstance(x, str) for x in fact)
    )
