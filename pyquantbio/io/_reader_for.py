"""Which reader a file needs."""

from collections.abc import Callable
from pathlib import Path

from anndata import AnnData

import pyquantbio as pqb
from pyquantbio._runtime.files import R_SUFFIXES, PathLike
from pyquantbio._tables import text_files
from pyquantbio.io import _count_formats, _gct, _geo, _scanner, _targets


def reader_for(file: PathLike, *, path: PathLike | None = None) -> Callable[..., AnnData]:
    """The function that reads `file`, as the commands choose it.

    Parameters
    ----------
    file
        An R file, Cell Ranger's output, a GEO or GCT file, or a sheet that lists count or scanner files.
        A plain expression table does not say what it is, and is refused: use ``read_matrix``.
    path
        The folder of the files that a sheet lists, if that is not the sheet's own.
    """
    place = Path(file).expanduser()
    if place.suffix.lower() in R_SUFFIXES:
        return pqb.io.read_r
    if place.suffix.lower() == ".h5" or place.is_dir():
        return pqb.io.read_10x
    start = text_files.beginning(text_files.find(place))
    if _geo.is_geo(start) or _gct.is_gct(start):
        return pqb.io.read_matrix
    sheet = _targets.read_sheet(place, path)
    first = text_files.find_in(sheet.files[0][0], sheet.folder)
    counted = not _scanner.is_scanned(
        first.name, text_files.beginning(first)
    ) and _count_formats.is_count_file(first)
    return pqb.io.read_counts if counted else pqb.io.read_arrays
