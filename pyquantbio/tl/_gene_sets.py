"""Tests of gene sets, after any test of genes."""

import os
import sys
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from pandas.api.types import is_integer

from pyquantbio import bridge, io
from pyquantbio._methods.gene_sets.evidence import evidence_of
from pyquantbio._methods.gene_sets.fit import sets_to_test, table_of
from pyquantbio._methods.gene_sets.members import Members, Sets, members_of
from pyquantbio._record import steps
from pyquantbio._results import store
from pyquantbio._results.schema import Result
from pyquantbio._runtime import limits
from pyquantbio._runtime.files import PathLike
from pyquantbio._runtime.progress import waiting
from pyquantbio.errors import InputError, check_choice, warn

MOST_TESTS = 5_000_000


def gene_sets(
    adata: AnnData,
    key: str | None,
    sets: Sets | PathLike,
    *,
    method: Literal["camera", "fry"] = "camera",
    match: str | None = None,
    min_size: int = 1,
    max_size: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test sets of genes, for each contrast and subset of a test. Read the result with ``get.gene_sets``.

    It prints how many of the sets' identifiers match a gene, and stops if hardly any do.

    Parameters
    ----------
    adata
        Samples, after a test, with all the genes that were tested.
    key
        The test's `key_added`, such as ``"limma"``, or `None` for the latest.
    sets
        A GMT file, or a dict of each set's name and its genes.
    method
        ``"camera"`` asks whether a set's genes change more than the other genes. It is limma's ``camera`` on
        the values, weights and design of a limma fit, and ``cameraPR`` for any other result. ``"fry"`` asks
        whether they change at all, and needs a limma fit.
    match
        The column of `var` that has the sets' kind of identifier. By default `var_names` or the column of
        symbols, whichever matches more.
    min_size, max_size
        Leave out the sets with fewer or more tested genes.
    key_added
        The name of the result. By default the test's key with ``_gene_sets`` after it.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy.

    ``uns[key_added]``
        The `table` of all tests, the names of the `sets`, `n_identifiers` and `n_matched`.
    ``varm[key_added + "_members"]``
        Which genes are in each of those sets.
    """
    check_choice("method", method, ["camera", "fry"])
    _check_sizes(min_size, max_size)
    steps.check_can_hold_results(adata, copy)
    result = store.read(adata, key)
    key_added = steps.check_key(f"{result.key}_gene_sets" if key_added is None else key_added)
    _check_result(adata, result, key_added)
    members = members_of(io.read_gmt(sets) if isinstance(sets, str | os.PathLike) else sets, adata.var, match)
    table = _table(adata, result, members, method, min_size, max_size)

    counts = {"n_identifiers": members.n_identifiers, "n_matched": members.n_matched}
    params = {"test_key": result.key, "method": method, "min_size": min_size, "max_size": max_size}
    params |= {"tests": list(table["test"].unique()), "matched": members.sentence}
    params |= {"n_sets": len(members.names), "n_tested": table["set"].nunique()}
    adata = steps.to_change(adata, copy)
    steps.commit(
        adata,
        "gene_sets",
        key=key_added,
        params=params,
        reads=[("varm", result.key)],
        writes={
            ("uns", key_added): {"table": table, "sets": np.array(members.names, dtype=object)} | counts,
            ("varm", f"{key_added}_members"): members.matrix,
        },
        versions=bridge.versions("limma"),
    )
    print(members.sentence, file=sys.stderr)
    return adata if copy else None


def _check_sizes(min_size: int, max_size: int | None) -> None:
    largest = min_size if max_size is None else max_size
    if not (is_integer(min_size) and is_integer(largest) and 1 <= min_size <= largest):
        raise InputError("min_size and max_size are whole numbers from 1, and min_size is not the larger.")


def _check_result(adata: AnnData, result: Result, key_added: str) -> None:
    if key_added in store.keys(adata):
        raise InputError(f"key_added={key_added!r} is the name of a test of genes. Use another name.")
    if (n_genes := result.params.get("n_genes", adata.n_vars)) != adata.n_vars:
        raise InputError(
            f"The {result.key!r} test had {n_genes:,} genes, and now there are {adata.n_vars:,}. A set is "
            "judged among all tested genes: use the whole object, or run the test again."
        )


def _table(
    adata: AnnData, result: Result, members: Members, method: str, min_size: int, max_size: int | None
) -> pd.DataFrame:
    n_contrasts = sum(max(len(part.tests), len(part.facts["groups"])) for part in result.parts)
    limits.check(n_contrasts * len(members.names), MOST_TESTS, "sets times contrasts", "The collection")
    tables, n_with_gaps = [], 0
    tested = {part.subset: int(part.tests[0].table["pvalue"].count()) for part in result.parts}
    for evidence in evidence_of(adata, result, method):
        kept, among = sets_to_test(members.matrix, evidence, min_size, max_size)
        if len(kept):
            with waiting(f"Testing {len(kept):,} gene sets"):
                table = table_of(evidence, among)
            labels = {"subset": evidence.subset or "", "contrast": evidence.contrast, "test": evidence.test}
            tables.append(table.assign(set=np.array(members.names, dtype=object)[kept], **labels))
            if method == "fry" and result.gene is None:
                n_with_gaps = max(n_with_gaps, tested[evidence.subset] - len(evidence.genes))
    if not tables:
        sizes = f"{min_size} or more" if max_size is None else f"{min_size} to {max_size}"
        raise InputError(
            f"No set has {sizes} of the tested genes, and leaves some out. {members.sentence} Check the "
            "sets, min_size= and max_size=."
        )
    if n_with_gaps > 0:
        warn(f"fry left out {n_with_gaps:,} genes, which have a missing value or a zero weight.")
    table = pd.concat(tables, ignore_index=True)
    return table.astype(dict.fromkeys(["Direction", "set", "subset", "contrast", "test"], "category"))
