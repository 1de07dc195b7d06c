"""What a method hands to the replay: plain R's input, and the stored numbers that it must reproduce.

Every step starts from its own stored input, so a changed number shows up in the step that made it.
Matrices have a row for each spot, as in R.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from pyquantbio import bridge
from pyquantbio._data import layout, values
from pyquantbio._data.description import describe_logs
from pyquantbio._design import Design
from pyquantbio._record.steps import Step
from pyquantbio.stats.arrays import Floats

MOST_VALUES = 50_000_000


class NotCheckableError(Exception):
    """Its message says why."""


@dataclass
class Job:
    """R's `sources` define ``redo_<name>``, which gets `params` and `given` and must return `stored`."""

    name: str
    sources: list[Path]
    params: dict[str, Any]
    given: dict[str, Floats | pd.DataFrame]
    stored: dict[str, Any]
    note: str = ""
    tolerances: dict[str, float] = field(default_factory=dict)
    subset: str | None = None  # a step with ``by=`` may give a job for each subset


def reference(name: str) -> Path:
    """A file of R/reference/."""
    return bridge.R_FOLDER / "reference" / f"{name}.R"


def given_values(adata: AnnData, layer: str | None, step: Step) -> Floats:
    if layer is not None and layer not in adata.layers:
        raise NotCheckableError(f"its layer {layer!r} was deleted")
    if adata.n_obs * adata.n_vars > MOST_VALUES:
        raise NotCheckableError(f"plain R is given at most {MOST_VALUES:,} values")
    data = describe_logs(adata, layer=layer, log_base=step.params.get("log_base"))
    return values.dense(data.matrix).T * data.factor


def given_layers(adata: AnnData, *names: str) -> dict[str, Any]:
    return {name: values.dense(adata.layers[name]).T for name in names if name in adata.layers}


def given_slides(adata: AnnData) -> dict[str, Any]:
    if not layout.has_dyes(adata.obs):
        return {}
    slides = layout.slides(adata.obs)
    return {"slides": pd.DataFrame({"slide": slides.names, "red": slides.red + 1, "green": slides.green + 1})}


def given_columns(table: pd.DataFrame, terms: dict[str, list[str]]) -> pd.DataFrame:
    return table[list(dict.fromkeys(name for names in terms.values() for name in names))]


def given_samples(design: Design) -> pd.DataFrame:
    """The table of `design.formula`, for R's ``sample_table``. Levels are numbered to keep their order."""
    table = design.in_r.table.copy()
    for name, column in table.select_dtypes("category").items():
        levels = column.cat.categories
        width = len(str(len(levels)))
        table[name] = column.cat.rename_categories([f"{n:0{width}}: {x}" for n, x in enumerate(levels, 1)])
    return table
