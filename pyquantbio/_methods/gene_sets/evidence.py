"""What a stored test offers to a test of gene sets: limma's own input, or else a statistic for each gene."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from pyquantbio._methods.limma.arrays import arrays_of
from pyquantbio._methods.limma.observed import Observed, observed
from pyquantbio._methods.limma.options import Options
from pyquantbio._methods.limma.stored import fitted_genes
from pyquantbio._methods.study import Study, studies
from pyquantbio._record import steps
from pyquantbio._results.schema import Part, Result
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Codes, Floats, Mask

MOST_VALUES = 100_000_000


@dataclass(frozen=True)
class Evidence:
    """R's `test` of one contrast takes `arguments`, which have a row for each of `genes`."""

    subset: str | None
    contrast: str
    test: str  # camera, fry, cameraPR, or cameraPR on ranks
    genes: Codes
    arguments: dict[str, Any]


def evidence_of(adata: AnnData, result: Result, method: str) -> Iterator[Evidence]:
    """Each contrast of each subset. An F test of groups stands for each group against the rest."""
    step = steps.find(adata, result.key)
    assert step is not None
    has_fit = result.method == "limma"
    if method == "fry" and not has_fit:
        raise InputError(
            f'fry needs limma\'s fit, and {result.key!r} has none. Run pqb.tl.limma, or use method="camera".'
        )
    fitted = {study.subset: study for study in studies(adata, step)} if has_fit else {}
    for part in result.parts:
        from_fit = list(_of_fit(fitted[part.subset], result, part, method)) if has_fit else []
        if method == "fry" and not from_fit:
            raise InputError(
                "fry tests one contrast at a time, on three genes or more that have no gaps, and on at most "
                f'{MOST_VALUES:,} values. Give tl.limma contrasts=, or use method="camera".'
            )
        yield from from_fit or _of_statistics(result, part)


def _of_fit(study: Study, result: Result, part: Part, method: str) -> Iterator[Evidence]:
    """Nothing where limma's function cannot take the fit: camera takes no blocks, and neither takes gaps."""
    arrays, options, genes = arrays_of(study), Options.of(result.params), fitted_genes(result, part)
    has_blocks = arrays.block is not None or options.replicates is not None
    vectors = {contrast.name: contrast.vector for contrast in arrays.design.contrasts}
    if not vectors and _has_rest(part):
        vectors = dict(zip(_rest_names(part), arrays.design.against_rest.T, strict=True))
    if not vectors or (has_blocks and method == "camera") or len(genes) * len(arrays.names) > MOST_VALUES:
        return
    found = observed(study, arrays, options)
    seen = np.isfinite(found.values) & (True if found.weights is None else found.weights > 0)
    whole = np.asarray(seen.all(axis=1))
    is_tested = np.isfinite(part.tests[0].table["pvalue"].to_numpy()[genes])
    if whole.sum() < 3 or (method == "camera" and (is_tested & ~whole).any()):
        return
    shared = _arguments(found, whole) | {"trend": options.trend or options.pipeline == "limma-trend"}
    if method == "fry":
        block = None if found.block is None else found.block + 1
        shared |= {"block": block, "correlation": found.correlation, "robust": options.robust}
    for name, vector in vectors.items():
        yield Evidence(part.subset, name, method, genes[whole], shared | _contrast(found.design, vector))


def _arguments(found: Observed, genes: Mask) -> dict[str, Any]:
    weights = found.weights
    if weights is not None:
        weights = weights[0] if len(weights) == 1 else weights[genes]
    return {"y": found.values[genes], "weights": weights}


def _contrast(design: Floats, vector: Floats) -> dict[str, Any]:
    """limma reads a single number as the place of a coefficient, and that is how its users name one."""
    (places,) = np.nonzero(vector)
    if len(places) > 1:
        return {"design": design, "contrast": vector}
    return {"design": design * np.where(vector < 0, -1, 1), "contrast": places + 1}


def _of_statistics(result: Result, part: Part) -> Iterator[Evidence]:
    first = part.tests[0].table
    once = np.isin(np.arange(len(first)), fitted_genes(result, part))  # replicate spots repeat a result
    found = {
        test.name: (test.table["log2fc"] / test.table["se"], test.table["df_den"])
        for test in part.tests
        if not test.joint
    }
    if not found and _has_rest(part):
        df = first.get("df_total", first["df_den"])
        found = {name: (t, df) for name, t in zip(_rest_names(part), part.matrices["rest_t"].T, strict=True)}
    for name, pair in found.items():
        t, df = (np.asarray(column, float) for column in pair)
        df = np.where(np.isnan(df), np.inf, df)  # format 1 kept none for limma
        genes = np.flatnonzero(once & np.isfinite(t))
        yield Evidence(part.subset, name, "cameraPR", genes, {"t": t[genes], "df": df[genes]})
    if not found:
        genes = np.flatnonzero(once & first["pvalue"].notna())
        arguments = {"pvalue": first["pvalue"].to_numpy()[genes]}
        yield Evidence(part.subset, part.tests[0].name, "cameraPR on ranks", genes, arguments)


def _has_rest(part: Part) -> bool:
    t = part.matrices.get("rest_t", np.empty((0, 0)))
    return bool(t.size and np.isfinite(t).any(axis=0).all())


def _rest_names(part: Part) -> list[str]:
    return [f"{group} - rest" for group in part.facts["groups"]]
