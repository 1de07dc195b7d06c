"""What plain R is given to redo the normalisation and model (1)."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import depth, layout, values
from pyquantbio._data.counts import FACTORS, scaled_whole
from pyquantbio._data.description import describe, describe_logs
from pyquantbio._methods.normalize.batches import batch_terms
from pyquantbio._methods.normalize.slide import CYCLIC_SPAN, grids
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
    given = given_layers(samples, "foreground", "background", "flag", values.WEIGHT)
    if params.get("counts") and params["between"] in (*FACTORS, "own"):
        sizes = {"sizes": depth.own_size_factors(samples.obs)} if params["between"] == "own" else {}
        given = _given_counts(samples) | sizes
        return Job("scale_counts", [reference("normalize"), _SCRIPT], params, given, {"X": x})
    if params.get("counts"):
        given["unnormalized"] = depth.scaled_logs(_given_counts(samples)["counts"].T).T
    elif not raw:
        given["unnormalized"] = given_values(samples, values.UNNORMALIZED, step)
    if not raw and params["between"] != "none":
        given["unnormalized"][:, ~given["unnormalized"].any(axis=0)] = np.nan
    if step.format == 1 and params["between"] == "cyclicloess":  # which recorded a span that it did not use
        params["span"] = CYCLIC_SPAN
    used = grids(samples, params["background"], params["within"])
    if grid := used.background or used.within:
        params["printer"] = grid.printer
        given["place"] = grid.place + 1
    if params["between"] == "Tquantile":
        given["obs"] = pd.DataFrame({"target": layout.labels(samples.obs, "target")})
    return Job(
        "normalize", [reference("normalize"), _SCRIPT], params, given | given_slides(samples), {"X": x}
    )


def _given_counts(samples: AnnData) -> dict[str, Any]:
    if values.COUNTS not in samples.layers:
        raise NotCheckableError("its layer 'counts' was deleted")
    return given_layers(samples, values.COUNTS)


def _remove_effects(step: Step, samples: AnnData, result: AnnData, all_genes: bool) -> Job:
    if samples.n_obs**2 * samples.n_vars > _MOST_DESIGN_VALUES:
        raise NotCheckableError("lm's design for all spots at once would not fit in memory")
    given: dict[str, Any] = {"values": given_values(samples, values.WITH_EFFECTS, step)}
    given["obs"] = given_columns(samples.obs, step.params["obs_terms"])
    given |= given_layers(samples, values.WEIGHT) if step.params.get("weighted") else {}
    if step.params["var_terms"]:
        given["var"] = given_columns(samples.var, step.params["var_terms"])
    return Job(
        "remove_effects",
        [reference("henderson"), _SCRIPT],
        step.params,
        given,
        {"X": given_values(samples, None, step)},
    )


def _remove_batch_effect(step: Step, samples: AnnData, result: AnnData, all_genes: bool) -> Job:
    if values.BATCH_REMOVED not in samples.layers:
        raise NotCheckableError("its layer was deleted")
    params, stored = step.params, given_layers(samples, values.BATCH_REMOVED)
    read = describe if params["counts"] else describe_logs
    data = read(samples, layer=params["layer"], log_base=params["log_base"])
    terms = batch_terms(samples.obs, params["batch"], params["groupby"])
    columns: dict[str, Any] = {f"batch{number}": codes for number, codes in enumerate(terms.batches, 1)}
    columns |= {f"covariate{number}": each for number, each in enumerate(terms.covariates, 1)}
    given = {"values": values.dense(data.matrix).T * data.factor, "samples": pd.DataFrame(columns)}
    given["design"] = terms.kept
    given |= {} if data.size_factors is None else {"sizes": scaled_whole(data).effective_sizes}
    given |= {} if data.weights is None else {"weight": values.dense(data.weights).T}
    options = {"counts": params["counts"]}
    return Job("remove_batch_effect", [reference("normalize"), _SCRIPT], options, given, stored)


JOBS = {
    "normalize": _normalize,
    "remove_effects": _remove_effects,
    "remove_batch_effect": _remove_batch_effect,
}
