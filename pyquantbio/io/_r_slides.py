"""Between limma's one column a slide, and our two rows a slide."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyquantbio._data import layout
from pyquantbio.io._targets import DYES
from pyquantbio.stats.arrays import Floats

_BY_DYE = re.compile(r"(?i)(.*?)[_. ]?cy([35])")
# How limma names the further columns of ImaGene's two files.
_IMAGENE = {"G ": "Cy3", "R ": "Cy5"}


def interleave(green: Floats, red: Floats) -> Floats:
    """Cy3 then Cy5, for each slide in turn."""
    return np.stack([green, red], axis=1).reshape(-1, green.shape[1])


def channel_layers(matrices: Mapping[str, Floats]) -> dict[str, Floats]:
    """A layer from each slide-by-spot matrix, or from each pair such as ``x_Cy3`` and ``x_Cy5``."""
    by_dye = {name: f"{name[2:]}_{_IMAGENE[name[:2]]}" for name in matrices if name[:2] in _IMAGENE}
    renamed = {by_dye.get(name, name): matrix for name, matrix in matrices.items()}
    return {name: interleave(*pair) for name, pair in _pairs(renamed).items()}


def slide_matrices(layers: Mapping[str, Floats], slides: layout.Slides) -> dict[str, Floats]:
    """The reverse of `channel_layers`."""
    matrices: dict[str, Floats] = {}
    for name, layer in layers.items():
        green, red = layer[slides.green], layer[slides.red]
        same = np.array_equal(green, red, equal_nan=True)
        matrices |= {name: red} if same else {f"{name}_Cy3": green, f"{name}_Cy5": red}
    return matrices


def channel_obs(targets: Mapping[str, Any], arrays: pd.Index) -> pd.DataFrame:
    """`obs` from a targets frame, in which ``Cy3`` and ``Cy5`` give ``target``."""
    obs = pd.DataFrame({"array": pd.Categorical(arrays.repeat(2)), "dye": pd.Categorical(DYES * len(arrays))})
    pairs = _pairs(targets)
    # marray's sheets call the two columns "experiment Cy3" and "experiment Cy5".
    for stem in ("", "experiment"):
        if stem in pairs and stem not in targets and "target" not in obs:
            obs["target"] = _both(*pairs.pop(stem)).astype("string").astype(object).astype("category")
    reference = _reference(obs)
    for name, (green, red) in pairs.items():
        facts = _both(green, red)
        if reference is not None and green is red:
            facts = _for_reference(facts, obs["target"] == reference, reference)
        obs[f"{name}_2" if name.lower() in obs else name] = facts
    return obs.set_axis([f"{array}_{dye}" for array in arrays for dye in DYES])


def slide_targets(obs: pd.DataFrame, slides: layout.Slides) -> pd.DataFrame:
    """The reverse of `channel_obs`."""
    target = layout.find_column(obs, "target")
    reference = _reference(obs)
    green, red = (obs.iloc[rows].set_axis(slides.names) for rows in (slides.green, slides.red))
    columns = {"Cy3": green[target].astype("string"), "Cy5": red[target].astype("string")} if target else {}
    for name in obs.columns.drop([layout.find_column(obs, role) for role in ("array", "dye")]):
        if name == target:
            continue
        if reference is not None:
            is_reference = (obs[target].astype(str) == reference).to_numpy()
            own = obs[name][is_reference]
            if (own.isna() | (own.astype(str) == reference)).all():
                facts = green[name].mask(is_reference[slides.green], red[name])
                columns[name] = _without_level(facts, reference)
                continue
        if green[name].equals(red[name]):
            columns[name] = red[name]
        else:
            columns |= {f"{name}_Cy3": green[name], f"{name}_Cy5": red[name]}
    return pd.DataFrame(columns, index=slides.names)


def _pairs(items: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The Cy3 and Cy5 values under each name; one item that is for both channels comes twice."""
    by_dye = {name: found.groups() for name in items if (found := _BY_DYE.fullmatch(name))}
    names = {parts: name for name, parts in by_dye.items()}
    pairs = {}
    for name, item in items.items():
        stem = by_dye[name][0] if name in by_dye else name
        if stem not in items and (stem, "3") in names and (stem, "5") in names:
            pairs[stem] = items[names[stem, "3"]], items[names[stem, "5"]]
        else:
            pairs[name] = item, item
    return pairs


def _both(green: Any, red: Any) -> pd.Series:
    both = pd.concat([pd.Series(green), pd.Series(red)]).sort_index(kind="stable").reset_index(drop=True)
    return both.astype("category") if isinstance(green, pd.Categorical) else both


def _reference(obs: pd.DataFrame) -> str | None:
    if not layout.find_column(obs, "target"):
        return None
    return layout.common_reference(obs, layout.labels(obs, "target"))


def _for_reference(facts: pd.Series, rows: pd.Series, reference: str) -> pd.Series:
    """As in a targets file, facts are not about the common reference: it gets its name, or no number."""
    if facts.dtype.kind in "biuf":
        return (facts if facts.dtype.kind == "f" else facts.convert_dtypes()).mask(rows)
    if isinstance(facts.dtype, pd.CategoricalDtype) and reference not in facts.cat.categories:
        facts = facts.cat.add_categories(reference)
    return facts.mask(rows, reference)


def _without_level(facts: pd.Series, level: str) -> pd.Series:
    if isinstance(facts.dtype, pd.CategoricalDtype) and level not in set(facts):
        return facts.cat.set_categories(facts.cat.categories.drop(level, errors="ignore"))
    return facts
