"""Scanner files to a samples object."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from anndata import AnnData

from pyquantbio._record import steps
from pyquantbio._runtime import limits
from pyquantbio._runtime.files import PathLike
from pyquantbio._runtime.progress import track
from pyquantbio._tables import sheets, text_files
from pyquantbio.errors import InputError
from pyquantbio.io import _formats, _spots, _targets
from pyquantbio.io._scanner import Scan, read_gal, read_scan

# Polars has its own threads, and each file that is being read is held in memory.
_MOST_FILES_AT_ONCE = 4


def read_arrays(
    targets: PathLike | pd.DataFrame,
    *,
    samples: PathLike | pd.DataFrame | None = None,
    gal: PathLike | None = None,
    source: str | None = None,
    columns: Mapping[str, str] | None = None,
    path: PathLike | None = None,
) -> AnnData:
    """Read the scanner files that a targets table lists.

    GenePix, Spot, Agilent Feature Extraction, ImaGene and ScanAlyze files are recognised from their
    headers, plain or compressed. Spots are put in print order, and must be the same on every slide.

    Parameters
    ----------
    targets
        A text file, workbook or data frame with a row for each slide: ``FileName``, ``Cy3`` and ``Cy5``;
        ``FileName`` and ``Target`` for one colour; or ``FileNameCy3`` and ``FileNameCy5`` where each
        channel has its own file. With a common reference, other columns describe the other channel.
    samples
        A table of facts with a row for each target.
    gal
        A GenePix Array List with the spots' IDs and names. Like `samples`, it is looked for in the
        working folder and then beside `targets`.
    source
        ``"genepix"`` (medians), ``"genepix.mean"``, ``"spot"``, ``"spot.close.open"``, ``"agilent"``,
        ``"agilent.mean"``, ``"imagene"``, ``"scanalyze"`` or ``"generic"``.
    columns
        The column names for ``R``, ``G``, ``Rb`` and ``Gb``, or for ``E`` and ``Eb`` with one colour,
        and for any of ``id``, ``name``, ``block``, ``row``, ``column`` and ``flag``.
    path
        The folder of the scanner files: by default that of `targets`, or the working folder.

    Returns
    -------
    A row for each channel of each slide, and a column for each spot:

    ``X``
        log2 of the foreground, unnormalised; NaN where that is missing or not positive.
    ``layers["foreground"]``, ``layers["background"]``, ``layers["flag"]``
        The raw values, and flags on GenePix's scale.
    ``obs``
        ``array``, ``dye`` (two colours only), ``target`` and the tables' other columns.
    ``var``
        ``id``, ``name``, ``block``, ``row``, ``column`` and ``control``.
    ``uns["layout"]``
        ``ngrid_r``, ``ngrid_c``, ``nspot_r`` and ``nspot_c``, where the spots fill a grid.
    """
    _formats.check_options(source, columns)
    sheet_source = targets if isinstance(targets, pd.DataFrame) else text_files.find(targets)
    beside = Path() if isinstance(sheet_source, pd.DataFrame) else sheet_source.parent
    folder = beside if path is None else Path(path).expanduser()
    sheet = _targets.read_sheet(sheet_source)
    files = _find_files(sheet, folder)
    samples = None if samples is None else sheets.resolve(samples, beside, folder)
    gal = None if gal is None else text_files.find(gal, beside, folder)

    first = read_scan(files[0], source, columns, annotate=True)
    channels = len(first.foreground) * len(sheet.files[0])
    if channels > 2:
        raise InputError(f"{first.name} has both channels. List one file for each slide, under FileName.")
    obs = (_targets.two_colour_obs if channels == 2 else _targets.one_colour_obs)(sheet, samples)
    limits.check(len(obs) * first.spots.height, limits.SCANNED_VALUES, "values", sheet.name)
    spots = first.spots[_spots.print_order(first.spots, first.name)]
    annotated = _spots.annotate(spots, first.name, read_gal(gal), gal.name) if gal else spots
    layers = _read_layers(files, first, spots, source, columns)
    if len(sheet.files[0]) == 2:
        layers["flag"] = np.minimum(layers["flag"][::2], layers["flag"][1::2]).repeat(2, axis=0)

    foreground = layers["foreground"]
    logged = np.log2(foreground, out=np.full_like(foreground, np.nan), where=foreground > 0)
    adata = AnnData(logged, obs=obs, var=_spots.describe(annotated), layers=layers)
    if layout := _spots.print_layout(annotated):
        adata.uns["layout"] = layout
    tables = {"targets": sheet_source, "samples": samples, "gal": gal}
    params = {key: sheets.describe(table) for key, table in tables.items()}
    found = {"files": [file.name for file in files], "source": first.source, "columns": first.columns}
    steps.commit(adata, "read_arrays", params=params | found, writes={})
    return adata


def _find_files(sheet: _targets.Sheet, folder: Path) -> list[Path]:
    files: dict[Path, Path] = {}
    for name in (name for row in sheet.files for name in row):
        file = text_files.find_in(name, folder)
        if files.setdefault(file.resolve(), file) is not file:
            raise InputError(f"{file.name} is listed twice in {sheet.name}. Give each file one row.")
    return list(files.values())


def _read_layers(
    files: list[Path], first: Scan, spots: pl.DataFrame, source: str | None, columns: Mapping[str, str] | None
) -> dict[str, np.ndarray]:
    channels = len(first.foreground)
    shape = (channels * len(files), spots.height)
    layers: dict[str, np.ndarray] = {"foreground": np.empty(shape), "flag": np.empty(shape, np.int8)}
    if first.background is not None:
        layers["background"] = np.empty(shape)

    def fill(index: int) -> None:
        scan = read_scan(files[index], source, columns, annotate=False) if index else first
        if (scan.source, scan.columns.keys()) != (first.source, first.columns.keys()):
            raise InputError(
                f"{scan.name} is a {len(scan.foreground)}-colour {scan.source} file, but {first.name} is a "
                f"{channels}-colour {first.source} file. Read each kind on its own."
            )
        order = _spots.align(scan.spots, scan.name, spots, first.name)
        for key, layer in layers.items():
            layer[index * channels : (index + 1) * channels] = getattr(scan, key)[..., order]

    with ThreadPoolExecutor(min(pl.thread_pool_size(), _MOST_FILES_AT_ONCE)) as pool:
        try:
            list(track(pool.map(fill, range(len(files))), "Reading slides", len(files)))
        finally:
            pool.shutdown(cancel_futures=True)
    return layers
