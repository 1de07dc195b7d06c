"""An expression table to a samples object."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data.build import SCALES, from_values
from pyquantbio._record import steps
from pyquantbio._runtime import limits
from pyquantbio._runtime.files import PathLike
from pyquantbio._tables import headers, text_files
from pyquantbio.errors import InputError, check_choice, listing, warn
from pyquantbio.io import _gct, _geo, _matrix, _sample_sheet, _samples, _scanner
from pyquantbio.stats.arrays import Floats

_TO_LOG2 = {"log2": 1.0, "ln": 1 / np.log(2), "log10": np.log2(10)}
# Ratios centre on 1. Some series of two channels hold one channel's intensities instead.
_LARGEST_MEDIAN_LOG2_RATIO = 3


def read_matrix(
    path: PathLike,
    *,
    scale: Literal["counts", "linear", "log2", "ln", "log10", "log2ratio"] | None = None,
    samples: PathLike | pd.DataFrame | None = None,
    sample_column: str | None = None,
    annotation: Sequence[str] = (),
    samples_in: Literal["columns", "rows"] | None = None,
    sep: str | None = None,
    decimal: Literal[".", ","] | None = None,
    platform: str | None = None,
) -> AnnData:
    """Read a table of expression values, or a file from GEO.

    Parameters
    ----------
    path
        A CSV, TSV or GCT file, or GEO's series matrix or SOFT file, plain or compressed; or an Excel
        workbook.
    scale
        What the values are: ``"counts"`` of reads, ``"linear"`` levels such as TPM or intensities,
        logarithms of levels (``"log2"``, ``"ln"``, ``"log10"``), or ``"log2ratio"`` to a reference. Only
        a GEO file that states its scale needs none.
    samples
        A table of facts with a row for each sample, in any order. It decides which columns are samples,
        and is looked for in the working folder and then beside `path`.
    sample_column
        The column of `samples` that has the samples' names, where more than one could.
    annotation
        Numeric columns that hold no expression. Text columns, and usual names such as ``EntrezID`` and
        ``Length``, need no mention.
    samples_in
        Whether each sample is a column, as usual, or a row.
    sep, decimal
        The character between fields, and the decimal mark, where the table leaves a doubt.
    platform
        The platform to read, such as ``"GPL96"``, from the SOFT file of a series that has several.

    Returns
    -------
    A row for each sample, and a column for each gene:

    ``X``
        log2 expression, NaN where missing. Counts are scaled for depth first.
    ``layers["counts"]``, ``layers["detection"]``
        The counts as they were read, and Illumina's detection p-values, where the table has them.
    ``obs``
        The file's and the sheet's facts, and ``target``, which is each sample's name unless they have one.
    ``var``
        ``id`` from the first column, and the other annotation. ``var_names`` are the IDs, made unique.
    """
    for option, value, choices in (("scale", scale, SCALES), ("samples_in", samples_in, ("columns", "rows"))):
        if value is not None:
            check_choice(option, value, choices)
    notation = headers.notation(sep, decimal)
    file = text_files.find(path)
    sheet = _sample_sheet.read(samples, sample_column, file.parent)
    annotation = [annotation] if isinstance(annotation, str) else list(annotation)
    data = text_files.content(file, limits.MATRIX_BYTES)
    if samples_in == "rows" and (_geo.is_geo(data) or _gct.is_gct(data)):
        raise InputError(f"The format of {file.name} has samples in columns. Leave out samples_in=.")
    if _geo.is_geo(data):
        matrix = _geo.read(file.name, data, notation, platform)
    elif _gct.is_gct(data):
        matrix = _gct.read(file.name, data, notation)
    else:
        _scanner.check_not_scanned(file.name, data)
        table = headers.by_shape(file.name, text_files.check_text(data, file.name), notation=notation)
        matrix = _matrix.from_plain_table(headers.without_totals(table), sheet, annotation, samples_in)
    if not (declared := scale or matrix.scale):
        raise InputError(
            f'{file.name} does not say what its values are. Give scale="counts", "linear", "log2", "ln", '
            '"log10" or "log2ratio".'
        )

    obs, listed = matrix.obs, [True]
    if sheet:
        titles = [list(obs["title"])] if "title" in obs else []
        obs, listed = sheet.add_to(obs, [list(obs.index), *titles], may_omit=True)
    if matrix.groups and "target" not in map(str.lower, obs.columns):
        obs = obs.assign(target=obs[matrix.groups])
    kept = slice(None) if all(listed) else np.array(listed)
    values = matrix.values[kept]
    if 0 < (empty := np.isnan(values).all(axis=1)).sum() < len(obs):
        warn(f"These samples of {file.name} have no values: {listing(obs.index[empty])}.")
    if matrix.two_channels and not empty.all():
        values, declared = _as_ratios(values, declared)
    obs = _samples.typed(obs, sheet.name if sheet else file.name)
    adata = from_values(values, declared, obs, matrix.var, file.name)
    for name, layer in matrix.layers.items():
        adata.layers[name] = layer[kept]
    params = {"path": file.name, "scale": declared, "samples": sheet and sheet.name, "annotation": annotation}
    steps.commit(adata, "read_matrix", params=params, writes={})
    return adata


def _as_ratios(values: Floats, scale: str) -> tuple[Floats, str]:
    """The values of two channels as log2 ratios, and their scale."""
    if scale in _TO_LOG2:
        ratios = values * _TO_LOG2[scale]
    elif scale == "linear" and np.nanmedian(values) > 0 and np.nanmin(values) >= 0:
        ratios = np.log2(values, out=np.full_like(values, np.nan), where=values > 0)
    else:
        return values, scale
    return (ratios, "log2ratio") if np.nanmedian(ratios) < _LARGEST_MEDIAN_LOG2_RATIO else (values, scale)
