"""The tables of tests and markers, as further columns of an R object's genes."""

from collections.abc import Iterator

import pandas as pd
from anndata import AnnData

from pyquantbio._methods.markers import ranking
from pyquantbio._record import steps
from pyquantbio._results import store, tables
from pyquantbio.errors import InputError, warn


def with_results(adata: AnnData) -> pd.DataFrame:
    """`var`, and columns such as ``limma_logFC``, with subset and contrast where there are several."""
    columns = {name: column.array for name, column in adata.var.items()}
    for step in steps.history(adata):
        try:
            found = list(_tables(adata, step))
        except InputError as error:
            warn(f"The {step.key!r} result was not written. {error}")
            continue
        for labels, table in found:
            columns |= {"_".join([step.key, *labels, name]): column.array for name, column in table.items()}
    return pd.DataFrame(columns, adata.var_names)


def _tables(adata: AnnData, step: steps.Step) -> Iterator[tuple[list[str], pd.DataFrame]]:
    if store.is_test(step):
        result = store.read(adata, step.key)
        for part in result.parts:
            for test in part.tests:
                labels = [] if part.subset is None else [part.subset]
                yield labels + [test.name] * (len(part.tests) > 1), tables.columns_of(result, part, test)
    elif step.name == "rank_markers":
        ranked = ranking.read(adata, step.key)
        yield from (([group], ranked.of(group)) for group in ranked.groups)
