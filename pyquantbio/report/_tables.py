"""A result's tables, and the workbook of them."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio import get
from pyquantbio._methods.latest import latest_result
from pyquantbio._record import steps
from pyquantbio._results import store
from pyquantbio._runtime.files import PathLike, staged_file
from pyquantbio.errors import InputError
from pyquantbio.report._methods import methods
from pyquantbio.report._subject import Subject
from pyquantbio.report._summary import summary

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
_WIDEST = 40
_STYLES = {
    "header": {"bold": True, "bottom": 1},
    "text": {"num_format": "@"},
    "prose": {"text_wrap": True, "valign": "top"},
}


def tables(result: AnnData, *, key: str | None = None) -> dict[str, pd.DataFrame]:
    """The whole tables of a result, as the commands write them.

    Parameters
    ----------
    result, key
        As in `write`.

    Returns
    -------
    By name: ``markers`` or ``genes``, and of the steps that followed a test ``gene_sets``, ``gene_effects``
    and ``variance``.
    """
    main, history = latest_result(result, key), steps.history(result)
    row = "gene" if main.params.get("kind") == "counts" or main.params.get("sequencing") else "probe"
    if not store.is_test(main):
        return {"markers": get.markers(result, key=main.key).rename_axis(row)}
    found = {"genes": get.results(result, main.key).rename_axis(row)}
    for step in history[history.index(main) + 1 :]:
        if step.params.get("test_key") == main.key:
            found["gene_sets"] = get.gene_sets(result, step.key).rename_axis("set")
        if step.name == "mixed_model":
            effects, sds = (get.gene_effects(result, step.key, sd=sd) for sd in (False, True))
            both = pd.concat([effects.add_prefix("effect_"), sds.add_prefix("sd_")], axis=1)
            found["gene_effects"] = both.rename_axis(row)
            found["variance"] = result.uns[step.key]["variance"].rename_axis("term")
    return found


def write_workbook(result: AnnData, path: PathLike, *, key: str | None = None) -> None:
    """Write the result's `tables` as an Excel workbook, with a last sheet that has the summary and methods.

    Names are stored as text, so that SEPT2 does not become a date, nor ``=A1`` a formula. A table of more
    than a million rows goes on in further sheets.

    Parameters
    ----------
    result, key
        As in `write`.
    path
        The file, ending in ``.xlsx``. An earlier one is replaced only once the new one is whole.
    """
    import xlsxwriter

    if Path(path).suffix.lower() != ".xlsx" or Path(path).expanduser().is_dir():
        raise InputError(f"A workbook is one .xlsx file, and {path} is not. Give a name such as genes.xlsx.")
    about = {"Result": summary(result, key=key), "Methods": methods(Subject.of(result, key=key)).paragraph}
    sheets = tables(result, key=key)
    for name, table in sheets.items():
        if table.shape[1] >= _MOST_COLUMNS:
            raise InputError(
                f"The table of {name} has more columns than Excel's {_MOST_COLUMNS:,}. Use a text file."
            )
    with staged_file(path) as scratch, scratch.open("wb") as file:
        # Rows go to scratch files as they come, so that a long table takes little memory.
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch.parent})
        formats = {name: book.add_format(style) for name, style in _STYLES.items()}
        for name, table in sheets.items():
            for number, start in enumerate(range(0, max(len(table), 1), _MOST_ROWS), 1):
                sheet = book.add_worksheet(name + f" {number}" * (number > 1))
                _write_table(sheet, table.iloc[start : start + _MOST_ROWS], formats)
        sheet = book.add_worksheet("about")
        sheet.set_column(1, 1, 120)
        for row, (title, text) in enumerate(about.items()):
            _write_text(sheet, row, 0, title, formats["prose"])
            _write_text(sheet, row, 1, text, formats["prose"])
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError, which staged_file puts into words


def _write_table(sheet: Any, table: pd.DataFrame, formats: dict[str, Any]) -> None:
    columns = [(table.index.name, table.index.to_series()), *table.items()]
    writers = []
    for place, (name, column) in enumerate(columns):
        _write_text(sheet, 0, place, str(name), formats["header"])
        writers.append(_writer(sheet, column, formats["text"]))
        longest = 0 if column.dtype.kind in "biuf" else column.head(100).astype(str).str.len().max()
        sheet.set_column(place, place, min(np.nanmax([11, len(str(name)) + 3, longest + 2]), _WIDEST))
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), len(columns) - 1)
    present = [column.astype(object).where(column.notna(), None).tolist() for _, column in columns]
    for row, fields in enumerate(zip(*present, strict=True), 1):
        for place, (value, write) in enumerate(zip(fields, writers, strict=True)):
            if value is not None:
                write(row, place, value)


def _writer(sheet: Any, column: pd.Series, as_text: Any) -> Any:
    """The library's general `write` would guess formulas and links from the text."""
    if column.dtype.kind == "b":
        return sheet.write_boolean
    if column.dtype.kind in "iuf":
        return partial(_write_number, sheet)
    return lambda row, place, text: _write_text(sheet, row, place, str(text), as_text)


def _write_number(sheet: Any, row: int, place: int, number: float) -> None:
    if abs(number) < np.inf:
        sheet.write_number(row, place, number)
    else:
        sheet.write_string(row, place, str(number))


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any) -> None:
    text = text[:_LONGEST_TEXT]
    if text.startswith("<r>") and text.endswith("</r>"):  # the library would store this as its own markup
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, place, text, style)
