"""What plain R is given to redo the marker method."""

from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData

from pyquantbio._data import layout
from pyquantbio._methods.markers import comparisons
from pyquantbio._methods.markers.ranking import COLUMNS, read
from pyquantbio._record import steps
from pyquantbio._record.steps import Step
from pyquantbio._results.replay import (
    Job,
    NotCheckableError,
    given_groups,
    given_layers,
    reference,
)

_SCRIPT = Path(__file__).with_name("replay.R")


def _points(cmp: AnnData) -> dict[str, Any]:
    floor = np.broadcast_to(cmp.layers.get("floor", False), cmp.shape)
    return {"M": np.asarray(cmp.X).T, "A": np.asarray(cmp.layers["A"]).T, "floor": floor.T}


def _compare(step: Step, samples: AnnData, result: AnnData, all_genes: bool) -> Job:
    if not step.saw(result, "var") or set(result.obs_names) != set(step.params["others"]):
        raise NotCheckableError("the comparisons were subset later")
    params = step.params | {"others": list(result.obs_names)}
    return Job(
        "compare",
        [reference("markers"), _SCRIPT],
        params,
        given_groups(samples, step),
        _points(result[:, samples.var_names]),
    )


def _markers(step: Step, cmp: AnnData, result: AnnData, all_genes: bool) -> Job:
    """`quantile_regression`, and with it whichever of `zscores` and `consensus` followed."""
    coefficients = np.concatenate(comparisons.lines(cmp).coefficients)
    stored = {"coefficients": coefficients}
    if step.params["se"] == "nid":
        stored["standard_errors"] = np.concatenate(np.asarray(cmp.obsm["standard_errors"]))
        stored |= {name: cmp.obs[name] for name in ("slopes_F", "slopes_pvalue")}
        stored["slopes_df"] = cmp.obs[["slopes_df_num", "slopes_df_den"]]
    if steps.find(cmp, "zscores"):
        stored |= given_layers(cmp, "z", "z_continuous")
    params = step.params | {"quantile": 0.5, "max_misses": 0, "min_intensity_quantile": 0}
    if (consensus := steps.find(cmp, "consensus")) and consensus.saw(cmp, "obs"):
        params |= consensus.params
        stored |= {name: cmp.var[name] for name in COLUMNS}
    given = _points(cmp) | {"control": layout.controls(cmp), "proposed": coefficients}
    return Job("markers", [reference("markers"), _SCRIPT], params, given, stored)


def _rank_markers(step: Step, adata: AnnData, result: AnnData, all_genes: bool) -> Job:
    ranking = read(adata, step.key)
    stored = ranking.columns | {"m_mean": adata.varm[f"{step.key}_m_mean"]}
    stored["z"] = np.hstack([ranking.z(group) for group in ranking.groups])
    return Job(
        "rank_markers",
        [reference("markers"), _SCRIPT],
        step.params,
        given_groups(adata, step) | {"control": layout.controls(adata)},
        stored,
    )


JOBS = {"compare": _compare, "quantile_regression": _markers, "rank_markers": _rank_markers}
