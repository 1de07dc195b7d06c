"""Scanner files to a samples object."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
import polars as pl
from anndata import AnnData

from pyquantbio._record import steps
from pyquantbio._runtime import limits
from pyquantbio._runtime.files import PathLike
from pyquantbio._tables import text_files
from pyquantbio.errors import InputError, check_choice
from pyquantbio.io import _formats, _sample_sheet, _samples, _spots, _targets
from pyquantbio.io._scanner import Scan, read_gal, read_scan

_OWN_LAYERS = ("foreground", "background", "flag")


def read_arrays(
    targets: PathLike | pd.DataFrame,
    *,
    samples: PathLike | pd.DataFrame | None = None,
    sample_column: str | None = None,
    gal: PathLike | None = None,
    gal_join: Literal["position", "row"] | None = None,
    source: str | None = None,
    columns: Mapping[str, str] | None = None,
    other_columns: Sequence[str] = (),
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
    sample_column
        The column of `samples` that has the targets' names, where more than one could.
    gal
        A GenePix Array List with the spots' IDs and names. Like `samples`, it is looked for in the
        working folder and then beside `targets`.
    gal_join
        For files without IDs whose rows are in another order than the GAL file's: give each spot the name
        at its ``"position"`` (block, row and column), or the name in the same ``"row"``, as limma does.
    source
        ``"genepix"`` (medians), ``"genepix.mean"``, ``"spot"``, ``"spot.close.open"``, ``"agilent"``,
        ``"agilent.mean"``, ``"imagene"``, ``"scanalyze"`` or ``"generic"``.
    columns
        The column names for ``R``, ``G``, ``Rb`` and ``Gb``, or for ``E`` and ``Eb`` with one colour,
        and for any of ``id``, ``name``, ``block``, ``row``, ``column`` and ``flag``.
    other_columns
        Numeric columns to keep as layers of the same names, such as ``gIsWellAboveBG``.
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
        ``id``, ``name``, ``block``, ``row``, ``column`` and ``control``; and ``x`` and ``y``
        where the files have them.
    ``uns["layout"]``
        ``ngrid_r``, ``ngrid_c``, ``nspot_r`` and ``nspot_c``, where the spots fill a grid.
    """
    _formats.check_options(source, columns)
    if gal_join is not None:
        check_choice("gal_join", gal_join, ("position", "row"))
        if gal is None:
            raise InputError("gal_join= says how to use a GAL file. Give that with gal=.")
    others = [other_columns] if isinstance(other_columns, str) else list(other_columns)
    layer_names = _samples.storable([*_OWN_LAYERS, *others], "other_columns=")[len(_OWN_LAYERS) :]
    sheet = _targets.read_sheet(targets, path)
    files = sheet.find_files()
    facts = _sample_sheet.read(samples, sample_column, sheet.beside, sheet.folder)
    gal_file = None if gal is None else text_files.find(gal, sheet.beside, sheet.folder)
    printed = None if gal_file is None else _spots.Gal(gal_file.name, read_gal(gal_file), gal_join)

    def scan_of(index: int) -> Scan:
        wanted = dict(zip(layer_names, others, strict=True))
        scan = read_scan(files[index], source, columns, wanted, annotate=not index)
        return replace(scan, spots=printed.place(scan.spots, scan.name)) if printed else scan

    first = scan_of(0)
    channels = first.n_channels * len(sheet.files[0])
    if channels > 2:
        raise InputError(f"{first.name} has both channels. List one file for each slide, under FileName.")
    obs = (_targets.two_colour_obs if channels == 2 else _targets.one_colour_obs)(sheet, facts)
    limits.check(len(obs) * first.spots.height, limits.SCANNED_VALUES, "values", sheet.name)
    spots = first.spots[_spots.print_order(first.spots, first.name)]
    annotated = printed.annotate(spots, first.name) if printed else spots
    layers = _read_layers(scan_of, len(files), first, spots)
    if len(sheet.files[0]) == 2:
        layers["flag"] = np.minimum(layers["flag"][::2], layers["flag"][1::2]).repeat(2, axis=0)

    foreground = layers["foreground"]
    logged = np.log2(foreground, out=np.full_like(foreground, np.nan), where=foreground > 0)
    adata = AnnData(logged, obs=obs, var=_spots.describe(annotated), layers=layers)
    if layout := _spots.print_layout(annotated):
        adata.uns["layout"] = layout
    params = {"targets": sheet.name, "samples": facts and facts.name, "gal": printed and printed.name}
    params |= {"gal_join": gal_join} if gal_join else {}
    found = {"files": [file.name for file in files], "source": first.source, "columns": first.columns}
    steps.commit(adata, "read_arrays", params=params | found, writes={})
    return adata


def _read_layers(
    scan_of: Callable[[int], Scan], n_files: int, first: Scan, spots: pl.DataFrame
) -> dict[str, np.ndarray]:
    channels = first.n_channels
    shape = (channels * n_files, spots.height)
    layers = {name: np.empty(shape, layer.dtype) for name, layer in first.layers.items()}

    def fill(index: int) -> None:
        scan = scan_of(index) if index else first
        if (scan.source, scan.columns.keys()) != (first.source, first.columns.keys()):
            raise InputError(
                f"{scan.name} is a {scan.n_channels}-colour {scan.source} file, but {first.name} is a "
                f"{channels}-colour {first.source} file. Read each kind on its own."
            )
        order = _spots.align(scan.spots, scan.name, spots, first.name)
        for key, layer in layers.items():
            layer[index * channels : (index + 1) * channels] = scan.layers[key][..., order]

    _targets.for_each_file(fill, n_files, "Reading slides")
    return layers
