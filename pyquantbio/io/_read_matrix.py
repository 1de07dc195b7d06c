"""A genes-by-samples table to a samples object."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data.values import LARGEST_LOG2, check_log_scale
from pyquantbio._record import steps
from pyquantbio._runtime import limits
from pyquantbio._runtime.files import PathLike
from pyquantbio._tables import body, headers, numerals, sheets, text_files
from pyquantbio.errors import InputError, check_choice, listing, warn
from pyquantbio.io import _geo, _matrix_columns, _samples, _scanner
from pyquantbio.stats.arrays import Floats

_FEWEST_TO_JUDGE_SCALE = 1000


def read_matrix(
    path: PathLike,
    *,
    scale: Literal["linear", "log2"],
    samples: PathLike | pd.DataFrame | None = None,
    annotation: Sequence[str] = (),
) -> AnnData:
    """Read a table with a row for each gene and a column for each sample.

    Parameters
    ----------
    path
        A CSV, TSV or GEO series matrix file, plain or compressed, or an Excel workbook.
    scale
        ``"log2"`` keeps the values. ``"linear"`` takes log2(x + 1), where a negative value, which is
        an intensity below its background, counts as zero.
    samples
        A table of facts with a row for each sample, in any order. It is looked for in the working
        folder and then beside `path`. Columns ``Array`` and ``Dye`` make the data two-colour.
    annotation
        Numeric columns that describe the genes. Text columns, and usual names such as ``EntrezID`` and
        ``Length``, need no mention.

    Returns
    -------
    A row for each sample, and a column for each gene:

    ``X``
        log2 expression, NaN where missing.
    ``obs``
        The sample table's columns, and ``target``, which is each sample's name unless the table has one.
    ``var``
        ``id`` from the first column, and the other annotation. ``var_names`` are the IDs, made unique.
    """
    check_choice("scale", scale, ["linear", "log2"])
    file = text_files.find(path)
    samples = None if samples is None else sheets.resolve(samples, file.parent)
    annotation = [annotation] if isinstance(annotation, str) else list(annotation)
    data = text_files.content(file, limits.MATRIX_BYTES)
    _scanner.check_not_scanned(file.name, data)
    text_files.check_text(data, file.name)
    from_geo = _geo.is_series_matrix(data)
    table = (
        _geo.locate(file.name, data)
        if from_geo
        else headers.without_totals(headers.by_shape(file.name, data))
    )
    fields = body.read(table, range(len(table.header)))

    facts = None if samples is None else sheets.read_table(samples)
    listed: set[str] = set() if facts is None else _samples.listed_names(facts, table.header)
    about, positions = _matrix_columns.sort_columns(table, fields, annotation, listed)
    names = [table.header[place] for place in positions]
    sheets.check_distinct(names, file.name)
    fields = _matrix_columns.without_units(fields, about, positions)
    numerals.check_not_grouped(table, fields, positions)
    values = numerals.read(table, fields, positions)
    if facts is None and not from_geo:
        _matrix_columns.check_samples(table, about, positions, values)
    if 0 < (empty := np.isnan(values).all(axis=1)).sum() < len(names):
        warn(f"These samples of {file.name} have no values: {listing(np.array(names)[empty])}.")
    var = _matrix_columns.describe_genes(table, fields, about)

    obs = pd.DataFrame(index=names)
    if from_geo:
        obs = _samples.combine(obs, _geo.sample_facts(table).reindex(names, fill_value=""))
    if facts is not None:
        obs = _samples.add_facts(obs, facts, str(sheets.describe(samples)), [names])
    obs = _samples.typed(obs, sheets.describe(samples) or file.name)
    adata = AnnData(_to_log2(values, scale, file.name), obs=obs, var=var)
    params = {
        "path": file.name,
        "scale": scale,
        "samples": sheets.describe(samples),
        "annotation": annotation,
    }
    steps.commit(adata, "read_matrix", params=params, writes={})
    return adata


def _to_log2(values: Floats, scale: str, name: str) -> Floats:
    if np.isnan(values).all():
        raise InputError(f"Every value in {name} is missing. Check that it is the right file.")
    largest = np.nanmax(values)
    if scale == "log2":
        check_log_scale(largest, name)
        return values
    negative = np.count_nonzero(values < 0)
    if largest <= LARGEST_LOG2 and negative:
        raise InputError(
            f"The values in {name} run from {np.nanmin(values):g} to {largest:g}, so they look like "
            'logarithms already. Read them with scale="log2".'
        )
    if largest <= LARGEST_LOG2 and values.size >= _FEWEST_TO_JUDGE_SCALE and np.nansum(values % 1):
        warn(f'The values in {name} only reach {largest:g}. If they are logarithms, use scale="log2".')
    if negative:
        warn(f"{negative:,} of {values.size:,} values in {name} are negative, and were read as zero.")
    np.maximum(values, 0, out=values)
    values += 1
    return np.log2(values, out=values)
