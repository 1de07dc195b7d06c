"""Spot identity across slides, and the `var` table that describes the spots."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
from anndata.utils import make_index_unique
from numpy.typing import NDArray

from pyquantbio._tables.body import LINE, text
from pyquantbio.errors import InputError, warn
from pyquantbio.io._scanner import PLACE

Order = slice | NDArray[np.intp]

_NO_GENE = (
    r"empty|blank|((print(ing)?|spotting)[ _-]?)?buffer|water|d{0,2}h2o|(\d+ ?% ?)?dmso|\d+ ?x ?ssc"
    r"|(neg|pos)[a-z]*[ _-]?control"
)
_CONTROL_ID = rf"(?i)^({_NO_GENE}|none|control)$"
_CONTROL_NAME = rf"(?i)^({_NO_GENE})$"  # a real clone's name may be "none"
_NOT_A_CONTROL = ["", "0", "false", "na"]
_ONE_LAYOUT = "All slides must share one print layout."


def print_order(spots: pl.DataFrame, name: str) -> Order:
    """The order by block, row and column; the file's own where it has no positions."""
    if not _has_places(spots):
        return slice(None)
    block, row, column = (spots[key].to_numpy() for key in PLACE)
    keys = block << 42 | row << 21 | column
    if (np.diff(keys) > 0).all():
        return slice(None)
    order = np.argsort(keys, kind="stable")
    if len(twins := np.flatnonzero(np.diff(keys[order]) == 0)):
        first, second = (int(index) for index in order[twins[0] : twins[0] + 2])
        raise InputError(
            f"Lines {spots[LINE][first]:,} and {spots[LINE][second]:,} of {name} are both the spot at "
            f"{_place(spots, first)}. Remove one, or export the file again."
        )
    return order


def align(spots: pl.DataFrame, name: str, model: pl.DataFrame, model_name: str, *, ids: bool = True) -> Order:
    """The order that makes `spots` the same as `model`, which is in print order."""
    if spots.height != model.height:
        shorter = name if spots.height < model.height else model_name
        raise InputError(
            f"{name} has {spots.height:,} spots, but {model_name} has {model.height:,}. {_ONE_LAYOUT} "
            f"Check whether {shorter} is truncated."
        )
    if _has_places(spots) != _has_places(model):
        raise InputError(f"Only one of {name} and {model_name} has block, row and column. {_ONE_LAYOUT}")
    label = next((key for key in ("id", "name") if ids and key in spots and key in model), None)
    if label and not spots[label].equals(model[label]):
        spots, model = _as_text(spots), _as_text(model)
    order = print_order(spots, name)
    if label and not _has_places(spots) and not spots[label].equals(model[label]):
        if model[label].is_duplicated().any():
            raise InputError(
                f"{name} does not list the spots of {model_name} in the same order, and their IDs repeat. "
                'Name the "block", "row" and "column" in columns=, or restore the order.'
            )
        order = np.empty(spots.height, np.intp)
        order[model[label].arg_sort().to_numpy()] = spots[label].arg_sort().to_numpy()
    spots = spots[order]
    for key in (*(PLACE if _has_places(spots) else ()), *filter(None, [label])):
        if not spots[key].equals(model[key]):
            index = spots[key].ne_missing(model[key]).arg_true()[0]
            raise InputError(
                f"Line {spots[LINE][index]:,} of {name} has {_spot(spots, index)}, but {model_name} has "
                f"{_spot(model, index)}. {_ONE_LAYOUT}"
            )
    return order


@dataclass(frozen=True)
class Gal:
    """A GAL file's spots, and how the user wants them joined to a slide's."""

    name: str
    spots: pl.DataFrame
    join: str | None

    def place(self, spots: pl.DataFrame, name: str) -> pl.DataFrame:
        """A slide's rows with the positions that will name them."""
        if self.join == "position" or spots.height != self.spots.height:
            return spots
        if self.join == "row":
            return spots.with_columns(self.spots.select(PLACE))
        if not _has_places(spots):
            raise InputError(
                f"{name} has no block, row and column. If its rows are in the order of {self.name}, give "
                'gal_join="row".'
            )
        moved = (spots.select(PLACE).to_numpy() != self.spots.select(PLACE).to_numpy()).any(axis=1)
        if moved.any() and not any(text(spots[key]).ne("").any() for key in ("id", "name") if key in spots):
            index = int(moved.argmax())
            raise InputError(
                f"{name} has no IDs, and the order of its rows differs from that of {self.name}: row "
                f"{index + 1:,} is at {_place(spots, index)} in one and at {_place(self.spots, index)} in "
                'the other. Name the spots by these places with gal_join="position", or by their order, as '
                'limma does, with gal_join="row".'
            )
        return spots

    def annotate(self, spots: pl.DataFrame, name: str) -> pl.DataFrame:
        """`spots`, in print order, with the GAL file's IDs and names."""
        gal = self.spots[align(self.spots, self.name, spots, name, ids=False)]
        own = text(spots["id"]) if "id" in spots else None
        if own is not None and (changed := ((own != text(gal["id"])) & (own != "")).sum()):
            warn(
                f"{changed:,} of {gal.height:,} IDs in {self.name} differ from those in {name}, and "
                "replace them."
            )
        return spots.with_columns(gal.drop(LINE))


def describe(spots: pl.DataFrame) -> pd.DataFrame:
    """The `var` table. A spot without an ID is named by its name, or else by its position."""
    places = [key for key in PLACE if key in spots]
    position = pl.concat_str(places, separator=".") if places else pl.int_range(1, pl.len() + 1)
    id, name, kind = (pl.col(key) if key in spots else pl.lit("") for key in ("id", "name", "control"))
    control = id.str.contains(_CONTROL_ID) | name.str.contains(_CONTROL_NAME)
    table = _as_text(spots).with_columns(
        id=pl.coalesce(id.replace("", None), name.replace("", None), position.cast(pl.String)),
        name=name,
        control=control | ~kind.str.to_lowercase().is_in(_NOT_A_CONTROL),
    )
    kept = ("id", "name", *places, "control", *(key for key in ("x", "y") if key in spots))
    columns = {key: table[key].to_numpy() for key in kept}
    return pd.DataFrame(columns, index=unique_names(table["id"]))


def unique_names(ids: pl.Series | NDArray[np.object_]) -> pd.Index:
    """The IDs, with -1, -2 and so on after repeats: anndata's rule, without its loop."""
    names = original = pl.Series("name", ids, pl.String)
    repeated = ~names.is_first_distinct()
    if repeated.any():
        rows = repeated.arg_true()
        count = pl.int_range(1, pl.len() + 1).over("name")
        new = names.gather(rows).to_frame().select(pl.format("{}-{}", "name", count)).to_series()
        names = names.clone().scatter(rows, new)
        if names.is_duplicated().any():  # the data have such a name already
            with warnings.catch_warnings(action="ignore"):
                return make_index_unique(pd.Index(original.to_numpy()))
    return pd.Index(names.to_numpy())


def print_layout(spots: pl.DataFrame) -> dict[str, int] | None:
    """limma's printer, where the spots fill it."""
    if not _has_places(spots):
        return None
    blocks, rows, columns = (int(spots[key].to_numpy().max()) for key in PLACE)
    if blocks * rows * columns != spots.height:
        return None
    across = 4 if blocks % 4 == 0 else 1  # limma's getLayout
    if "grid_column" in spots:
        across = int(spots["grid_column"].to_numpy().max())
    return {"ngrid_r": blocks // across, "ngrid_c": across, "nspot_r": rows, "nspot_c": columns}


def _as_text(spots: pl.DataFrame) -> pl.DataFrame:
    return spots.with_columns(text(column) for column in spots if column.dtype == pl.String)


def _has_places(spots: pl.DataFrame) -> bool:
    return all(key in spots for key in PLACE)


def _place(spots: pl.DataFrame, index: int) -> str:
    return ", ".join(f"{key} {spots[key][index]}" for key in PLACE if key in spots)


def _spot(spots: pl.DataFrame, index: int) -> str:
    label = next(
        (repr(text(spots[key][index : index + 1])[0]) for key in ("id", "name") if key in spots), "a spot"
    )
    return f"{label} at {_place(spots, index)}" if _has_places(spots) else label
