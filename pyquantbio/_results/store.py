"""A `Result` in an AnnData, and back.

``varm[key]`` has the first test's columns, and those of later tests with ``:2``, ``:3`` and so on after
their names. ``varm[key + "_" + name]`` has each part's matrix of that name, side by side. The step's
`contents` say which is which, since the names of subsets and contrasts are users' text.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout
from pyquantbio._record import steps
from pyquantbio._record.steps import Step
from pyquantbio._results import format_1
from pyquantbio._results.schema import Part, Result, Test
from pyquantbio.errors import InputError, listing, unknown
from pyquantbio.stats.arrays import Floats

_ANY_TEST = "pqb.tl.limma, pqb.tl.reml or pqb.tl.henderson"


def write(
    adata: AnnData,
    result: Result,
    *,
    reads: Iterable[steps.Slot],
    labels: Iterable[str],
    versions: Mapping[str, str],
    row_weights: Floats | None,
    beside: Mapping[steps.Slot, Any],
) -> None:
    """Store and record a result. `row_weights` has its parts' weights in the rows of `adata`, if they are
    rows of it; otherwise they go with the facts. `beside` are further slots that belong to it."""
    key, names = result.key, result.shown or {}
    columns, matrices, contents = dict[str, Any](), dict[str, list[Floats]](), []
    numbers = iter(range(1, 1 + sum(len(part.tests) for part in result.parts)))
    for part in result.parts:
        for test, number in zip(part.tests, numbers, strict=False):
            columns |= {_stored(name, names, number): column.array for name, column in test.table.items()}
        for name, matrix in part.matrices.items():
            matrices.setdefault(name, []).append(matrix)
        tests = [{"name": t.name, "direction": t.direction, "columns": list(t.table)} for t in part.tests]
        widths = {name: matrix.shape[1] for name, matrix in part.matrices.items()}
        contents.append({"subset": part.subset, "tests": tests, "matrices": widths})

    writes: dict[steps.Slot, Any] = {("varm", key): pd.DataFrame(columns, adata.var_names)}
    writes |= {("varm", f"{key}_{name}"): np.hstack(blocks) for name, blocks in matrices.items()}
    facts = [
        part.facts
        if part.weights is None or row_weights is not None
        else part.facts | {"weights": part.weights}
        for part in result.parts
    ]
    if result.parts[0].subset is None:
        writes["uns", key] = facts[0]
    else:
        subsets = np.array([part.subset for part in result.parts], dtype=object)
        writes["uns", key] = {"subsets": subsets} | {str(n): each for n, each in enumerate(facts, 1)}
    if result.gene is not None:
        writes["varm", f"{key}_gene"] = result.gene[:, None]
    if row_weights is not None:
        writes["obs", f"{key}_weight"] = row_weights
    steps.commit(
        adata,
        result.method,
        key=key,
        params=result.params,
        reads=reads,
        labels=labels,
        writes={**writes, **beside},
        versions=versions,
        contents={"parts": contents, "shown": result.shown},
    )


def is_test(step: Step) -> bool:
    """Whether the step stored a `Result`."""
    return step.contents is not None or format_1.is_test(step)


def keys(adata: AnnData) -> list[str]:
    """The keys of the tests, oldest first."""
    return [step.key for step in steps.history(adata) if is_test(step)]


def read(adata: AnnData, key: str | None = None) -> Result:
    """The test under `key`, by default the latest; refused once its rows, values or labels have changed."""
    known = keys(adata)
    if not known:
        run = f"pqb.tl.{key}" if f"pqb.tl.{key}" in _ANY_TEST else _ANY_TEST
        raise InputError(f"There is no test result in this object. Run {run} first.")
    if key is not None and key not in known:
        raise unknown("test result", key, known)
    key = known[-1] if key is None else key
    method = next(step.name for step in steps.history(adata) if step.key == key)
    step = steps.require(adata, key, run=f"pqb.tl.{method}", same=["obs"])
    if step.contents is None:
        return format_1.upgraded(adata, step)
    gene = adata.varm[f"{key}_gene"][:, 0] if ("varm", f"{key}_gene") in step.writes else None
    parts = list(_parts(adata, step, step.contents))
    return Result(key, step.name, step.params, parts, step.contents["shown"], gene)


def chosen(result: Result, contrast: str | None = None, subset: str | None = None) -> list[tuple[Part, Test]]:
    """The tests of that name in that subset. By default those of every subset; and its contrasts, or else
    its joint test."""
    parts = result.parts
    if subset is not None:
        parts = [part for part in parts if part.subset == str(subset)]
        if str(subset) in result.params.get("skipped", {}):
            raise InputError(f"{subset!r} was skipped: {result.params['skipped'][str(subset)]}")
        if not parts:
            raise unknown("subset", subset, [part.subset for part in result.parts if part.subset is not None])
    if contrast is None:
        return [(part, test) for part in parts for test in part.tests if test.joint == part.tests[0].joint]
    found = [(part, test) for part in parts for test in part.tests if test.name == str(contrast)]
    if not found:
        raise unknown("contrast", contrast, dict.fromkeys(test.name for part in parts for test in part.tests))
    return found


def only(result: Result, contrast: str | None = None, subset: str | None = None) -> tuple[Part, Test]:
    """As `chosen`, for a caller that needs one test."""
    found = chosen(result, contrast, subset)
    subsets, contrasts = ({*names} for names in zip(*((p.subset, t.name) for p, t in found), strict=True))
    for option, names in (("subset", subsets), ("contrast", contrasts)):
        if len(names) > 1:
            raise InputError(f"Choose one of the {option}s with {option}=: {listing(sorted(names))}.")
    return found[0]


def only_part(result: Result, subset: str | None = None) -> Part:
    """The fit of that subset, which must be named if there are several."""
    parts = {part.subset: part for part, _ in chosen(result, None, subset)}
    if len(parts) > 1:
        raise InputError(f"Choose one of the subsets with subset=: {listing(parts)}.")
    return next(iter(parts.values()))


def _stored(name: str, names: Mapping[str, str], number: int) -> str:
    return names.get(name, name) + (f":{number}" if number > 1 else "")


def _parts(adata: AnnData, step: Step, contents: dict[str, Any]) -> Iterator[Part]:
    key, names = step.key, contents["shown"] or {}
    varm = adata.varm  # anndata checks every item at each access
    table, number, starts = varm[key], 0, dict[str, int]()
    for place, listed in enumerate(contents["parts"], 1):
        tests, matrices = [], {}
        for test in listed["tests"]:
            number += 1
            columns = {name: table[_stored(name, names, number)].array for name in test["columns"]}
            direction = test["direction"] and tuple(test["direction"])
            tests.append(Test(test["name"], pd.DataFrame(columns, adata.var_names, copy=False), direction))
        for name, width in listed["matrices"].items():
            start = starts.get(name, 0)
            matrices[name] = np.asarray(varm[f"{key}_{name}"])[:, start : start + width]
            starts[name] = start + width
        facts = dict(adata.uns[key] if listed["subset"] is None else adata.uns[key][str(place)])
        part = Part(tests, facts, matrices, facts.pop("weights", None), listed["subset"])
        if ("obs", f"{key}_weight") in step.writes and f"{key}_weight" in adata.obs:
            weights = adata.obs[f"{key}_weight"]
            if part.subset is not None:
                weights = weights[np.asarray(layout.labels(adata.obs, step.params["by"]) == part.subset)]
            part = replace(part, weights=weights.dropna().to_numpy() if weights.notna().any() else None)
        yield part
