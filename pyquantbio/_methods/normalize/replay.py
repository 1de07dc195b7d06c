"""What plain R is given to redo the normalisation and model (1)."""

from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout, values
from pyquantbio._data.print_grid import print_grid
from pyquantbio._record.steps import Step
from pyquantbio._results.replay import (
    Job,
    NotCheckableError,
    given_columns,
    given_layers,
    given_slides,
    given_values,
    reference,
)

_SCRIPT = Path(__file__).with_name("replay.R")
# lm builds a dense design: a row for each value, and a column for each array.
_MOST_DESIGN_VALUES = 300_000_000


def _normalize(step: Step, samples: AnnData, result: AnnData, all_genes: bool) -> Job:
    raw, params = step.params["background"] is not None, dict(step.params)
    x = given_values(samples, values.before_effects(samples), step)
    given = given_layers(samples, "foreground", "background", "flag", "weight")
    if not raw:
        given["unnormalized"] = given_values(samples, values.UNNORMALIZED, step)
    by_block = params["within"] == "printtiploess" or (
        params["within"] == "robustspline" and "block" in samples.var
    )
    if by_block or params["background"] == "movingmin":
        grid = print_grid(samples)
        params["printer"] = grid.printer
        given["place"] = grid.place + 1
    if params["between"] == "Tquantile":
        given["obs"] = pd.DataFrame({"target": layout.labels(samples.obs, "target")})
    return Job(
        "normalize", [reference("normalize"), _SCRIPT], params, given | given_slides(samples), {"X": x}
    )


def _remove_effects(step: Step, samples: AnnData, result: AnnData, all_genes: bool) -> Job:
    if samples.n_obs**2 * samples.n_vars > _MOST_DESIGN_VALUES:
        raise NotCheckableError("lm's design for all spots at once would not fit in memory")
    given: dict[str, Any] = {"values": given_values(samples, values.WITH_EFFECTS, step)}
    given["obs"] = given_columns(samples.obs, step.params["obs_terms"])
    if step.params["var_terms"]:
        given["var"] = given_columns(samples.var, step.params["var_terms"])
    return Job(
        "remove_effects",
        [reference("henderson"), _SCRIPT],
        step.params,
        given,
        {"X": given_values(samples, None, step)},
    )


JOBS = {"normalize": _normalize, "remove_effects": _remove_effects}
