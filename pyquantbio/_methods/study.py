"""What a test is fitted to: samples, their values and their design, for each subset of ``by=``."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout, values
from pyquantbio._data.counts import ScaledCounts
from pyquantbio._data.declared import declared
from pyquantbio._data.description import Data, describe, describe_logs
from pyquantbio._data.log_base import place
from pyquantbio._data.pseudobulk import count_sums, summed, units
from pyquantbio._data.shift import empty_rows
from pyquantbio._design import Design, Request, build
from pyquantbio._record.steps import Step
from pyquantbio._results import store
from pyquantbio._results.schema import UNEXPRESSED, Part
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.stats.arrays import Mask
from pyquantbio.stats.factors import n_levels

MOST_SUBSETS = 500
# A measurement describes a sample, as a dose does, if cells share it and a unit has few values of it.
_CELLS_FOR_EACH_VALUE = 5
_VALUES_FOR_EACH_UNIT = 50


@dataclass(frozen=True)
class Study:
    """`data.matrix` has the rows of `samples`, of which `design.rows` are in use, as in `counts`."""

    samples: AnnData
    data: Data
    design: Design
    counts: ScaledCounts | None = None
    subset: str | None = None


@dataclass(frozen=True)
class Rows:
    """Samples with their values. Sums of cells have the columns of their units.

    `source` describes the user's matrix, where `data` are counts that were summed or worked back from it.
    """

    samples: AnnData
    data: Data
    summed_by: list[str] | None = None
    source: Data | None = None

    def taken(self, rows: Mask) -> "Rows":
        """Some of the rows. A matrix on disk is read only as far as they go."""
        if rows.all():
            return self
        data, places = self.data, np.flatnonzero(rows)
        cut = {name: getattr(data, name) for name in ("matrix", "weights", "size_factors")}
        data = replace(data, **{name: each[places] for name, each in cut.items() if each is not None})
        samples = AnnData(data.matrix, obs=self.samples.obs.iloc[places].copy(), var=self.samples.var)
        return replace(self, samples=samples, data=data)

    def subsets(self, by: str | None) -> Iterator[tuple[str | None, Mask]]:
        """Each level of `by` with its rows, or else all rows."""
        if by is None:
            yield None, np.ones(self.samples.n_obs, dtype=bool)
            return
        labels = layout.labels(self.samples.obs, by)
        yield from ((name, labels.codes == code) for code, name in enumerate(labels.categories))


def columns_of_subsets(obs: pd.DataFrame, request: Request, by: str | None) -> list[str]:
    """The columns that `by` names, once they are known to be usable."""
    if by is None:
        return []
    if not isinstance(by, str):
        raise InputError('by= takes one column, or several joined by colons, such as "tissue:cell_type".')
    names = [by] if layout.find_column(obs, by) else by.split(":")
    columns = [str(layout.column(obs, name.strip()).name) for name in names]
    if used := [column for column in columns if column in request.columns(obs)]:
        raise InputError(f"{used[0]!r} is constant within each subset of by=. Take it out of the model.")
    if not 0 < (size := len(layout.labels(obs, by).categories)) <= MOST_SUBSETS:
        raise InputError(
            f"{by!r} has {size:,} levels, and by= takes 1 to {MOST_SUBSETS}. Name another column."
        )
    return columns


def rows_to_test(
    adata: AnnData,
    request: Request,
    by: list[str],
    layer: str | None,
    log_base: float | None,
    keep_logs: bool,
) -> Rows:
    """Cells are summed for each unit. Those that have none are tested as logs, since each has few counts."""
    data = describe(adata, layer=layer, log_base=log_base)
    holds_logs = data.kind != "counts" or (data.layer != layer and adata.X is not None)
    if keep_logs and holds_logs and declared(adata).scale != "counts":
        return Rows(
            adata, describe_logs(adata, layer=layer, log_base=log_base) if data.kind == "counts" else data
        )
    if not data.cells:
        return _as_counts(adata, data) if layer is None else Rows(adata, data)
    if data.has_counts and (columns := _unit_columns(adata.obs, request)):
        warn_of_unlabelled(adata.obs, columns)
        return replace(_of_sums(summed(adata, data, [*by, *columns]), [*by, *columns]), source=data)
    return Rows(
        adata, describe_logs(adata, layer=layer, log_base=log_base) if data.kind == "counts" else data
    )


def warn_of_unlabelled(obs: pd.DataFrame, columns: list[str]) -> None:
    """For the rows that are left out before a design is built."""
    if not columns:
        return
    gaps = obs[columns].isna()
    if n_rows := int(gaps.any(axis=1).sum()):
        names = listing(map(repr, gaps.columns[gaps.any()]))
        warn(f"{n_rows:,} of {len(obs):,} rows were left out, for lack of a value in {names}.")


def hides_counts(data: Data) -> bool:
    """Whether samples hold logs of counts that run down to zero, and no normalisation of them was chosen.

    Tested as logs, their faint genes would differ wherever the depth does.
    """
    if data.kind == "counts" or not data.has_counts or data.cells or data.weights is not None:
        return False
    zeros = values.samples(data.matrix)[0] == 0
    return not data.normalized and bool(zeros[~zeros.all(axis=1)].any())


def stored_counts(rows: Rows, key: str) -> dict[tuple[str, ...], Any]:
    """The slots that keep the counts that a test made, so that nothing later has to make them again."""
    if rows.source is None:
        return {}
    counts = np.asarray(rows.data.matrix)
    counts = whole if ((whole := counts.astype(np.uint32)) == counts).all() else counts
    if rows.summed_by is None:
        return {("layers", f"{key}_counts"): counts}
    obs = rows.samples.obs.copy()
    for name, column in obs.items():  # as h5ad can store them, whatever the cells' columns held
        if column.dtype.kind not in "biuf" and column.dtype != "category":
            labels = column.infer_objects().convert_dtypes()
            is_plain = labels.dtype.kind in "biuf"
            obs[name] = labels if is_plain else column.map(str, na_action="ignore").astype("category")
    return {("varm", f"{key}_counts"): counts.T, ("uns", f"{key}_units"): obs}


def studies(adata: AnnData, step: Step) -> list[Study]:
    """What a stored test was fitted to, in the order of its parts, with the genes that are still there."""
    result, params = store.read(adata, step.key), step.params
    request = request_of(step)
    if params.get("summed_by"):
        counts = np.asarray(adata.varm[f"{step.key}_counts"], dtype=float).T
        sums = AnnData(
            counts, obs=adata.uns[f"{step.key}_units"].copy(), var=adata.var, layers={values.COUNTS: counts}
        )
        whole = _of_sums(sums, params["summed_by"])
    elif ("layers", f"{step.key}_counts") in step.writes:
        whole = Rows(adata, _described(adata, values.dense(values.matrix(adata, f"{step.key}_counts"))))
    else:
        read = describe if params.get("kind") == "counts" else describe_logs
        whole = Rows(adata, read(adata, layer=params["layer"], log_base=params["log_base"]))
    masks, found = dict(whole.subsets(params.get("by"))), []
    for part in result.parts:
        empty = whole.samples.obs_names.isin(part.facts.get("empty", []))
        if empty.any() and not whole.samples.obs_names.is_unique:
            empty &= empty_rows(whole.data)
        rows = whole.taken(masks[part.subset] & ~empty)
        design = build(rows.samples.obs, request)
        found.append(Study(rows.samples, rows.data, design, _as_scaled(rows, design, part), part.subset))
    return found


def _of_sums(sums: AnnData, columns: list[str]) -> Rows:
    return Rows(sums, replace(describe(sums, layer=values.COUNTS), cells=False), columns)


def _as_counts(adata: AnnData, data: Data) -> Rows:
    if hides_counts(data):
        with suppress(InputError):  # only a sample of the rows proved to be counts
            counts = count_sums(data, np.arange(adata.n_obs), adata.n_obs)
            sentence = f"Counts, worked back from their logarithms in {place(data.layer)}."
            return Rows(adata, _described(adata, counts), source=replace(data, sentence=sentence))
    return Rows(adata, data)


def _described(adata: AnnData, counts: Any) -> Data:
    holder = AnnData(obs=adata.obs, var=adata.var[[]], layers={values.COUNTS: counts})
    return replace(describe(holder, layer=values.COUNTS), cells=False)


def _unit_columns(obs: pd.DataFrame, request: Request) -> list[str]:
    """Those that tell one sample of cells from another; none if there is no unit, or if the model is about
    a measurement of each cell. A mere covariate of cells is averaged."""
    formula, columns = request.formula(obs), request.labels(obs)
    if not formula.grouping:
        return []
    most = min(len(obs) / _CELLS_FOR_EACH_VALUE, n_levels(units(obs, columns)) * _VALUES_FOR_EACH_UNIT)
    for column in [column for column in request.columns(obs) if column not in columns]:
        if n_levels(units(obs, [*columns, column])) <= most:
            columns.append(column)
        elif not request.only_adjusts_for(column, obs):
            return []
    return columns


def _as_scaled(rows: Rows, design: Design, part: Part) -> ScaledCounts | None:
    if "scaling" not in part.facts:
        return None
    expressed = np.asarray(part.tests[0].table["status"] != UNEXPRESSED)
    sizes, names = part.facts["samples"], rows.samples.obs_names[design.rows]
    sizes = sizes if sizes.index.equals(names) else sizes.loc[names]
    counts = values.dense(rows.data.matrix[np.flatnonzero(design.rows)]).compress(expressed, axis=1)
    library_sizes, factors = (sizes[name].to_numpy() for name in ("library_size", "factor"))
    return ScaledCounts(expressed, counts, library_sizes, factors, part.facts["scaling"])


def request_of(step: Step) -> Request:
    """What a stored test was asked. Format 1 kept the terms instead."""
    params = step.params
    if "request" in params:
        return Request(**params["request"])
    if step.name == "limma":
        return Request(params["groupby"], params["group"], params["reference"], random=[])
    fixed = [f"numeric({name})" for name in params["covariates"]]
    fixed += [":".join(f"factor({column})" for column in params["columns"][name]) for name in params["fixed"]]
    return Request(params["groupby"], groups=params["groups"], fixed=fixed, random=params["random"])
