"""The record of steps in ``uns["pyquantbio"]``, and the one place that writes results.

A slot is ``("X",)`` or an attribute and a key, such as ``("layers", "z")`` or ``("var", "score")``.
Each step names the slots that it read and wrote, which tells what a later step makes obsolete.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio import __version__
from pyquantbio.errors import InputError

FORMAT_VERSION = 1
RECORD = "pyquantbio"

Slot = tuple[str, ...]
Axis = Literal["obs", "var"]
X: Slot = ("X",)


@dataclass(frozen=True)
class Step:
    """One recorded call."""

    name: str
    key: str
    params: dict[str, Any]
    input: dict[str, str]
    versions: dict[str, str]
    reads: list[Slot]
    writes: list[Slot]

    def saw(self, adata: AnnData, axis: Axis) -> bool:
        """Whether `adata` has the same rows or columns, in any order, as this step's input."""
        return self.input[axis] == _hash_names(getattr(adata, f"{axis}_names"))


def matrix_slot(layer: str | None) -> Slot:
    """The slot that a ``layer=`` option names."""
    return X if layer is None else ("layers", layer)


def history(adata: AnnData) -> list[Step]:
    """The recorded steps, oldest first."""
    if RECORD not in adata.uns:
        return []
    record = adata.uns[RECORD]
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"These results have format version {record['format_version']}, and pyquantbio {__version__} "
            f"reads up to {FORMAT_VERSION}. Upgrade pyquantbio."
        )
    return [
        Step(**step | {side: [tuple(slot) for slot in step[side]] for side in ("reads", "writes")})
        for step in json.loads(record["steps"])
    ]


def find(adata: AnnData, key: str) -> Step | None:
    """The step recorded under `key`, if there is one."""
    return next((step for step in history(adata) if step.key == key), None)


def require(adata: AnnData, key: str, *, run: str, same: Iterable[Axis] = ()) -> Step:
    """The step under `key`; refused if it never ran, or if an axis in `same` was sliced since.

    `run` is the function that the message tells the user to call.
    """
    step = find(adata, key)
    if step is None:
        raise InputError(f"There is no {key!r} result in this object. Run {run} first.")
    for axis in same:
        if not step.saw(adata, axis):
            what = "rows" if axis == "obs" else "genes"
            raise InputError(f"The {key!r} result is stale: the {what} changed after it. Run {run} again.")
    return step


def check_can_hold_results(adata: AnnData, copy: bool) -> None:
    """Refuse what anndata could do only by writing another file."""
    if adata.isbacked and (copy or adata.is_view):
        raise InputError(
            "A backed object cannot be copied, and a slice of one cannot hold results. Use the whole "
            "object without copy=True, or call .to_memory() first."
        )


def to_change(adata: AnnData, copy: bool) -> AnnData:
    """The object that a step with a ``copy=`` option writes to."""
    check_can_hold_results(adata, copy)
    return adata.copy() if copy else adata


def commit(
    adata: AnnData,
    name: str,
    *,
    params: Mapping[str, Any],
    writes: Mapping[Slot, Any],
    reads: Iterable[Slot] = (),
    key: str | None = None,
    versions: Mapping[str, str] | None = None,
) -> None:
    """Store a step's results and record it, deleting whatever depended on the slots that it replaces.

    Call it last, once nothing else can fail, so that a failed call leaves `adata` as it was.
    """
    step = _new_step(adata, name, key or name, params, versions, list(reads), list(writes))
    kept, obsolete = _split_obsolete(history(adata), step)
    record = _serialise([*kept, step])
    if adata.is_view:
        adata._init_as_actual(adata.copy())
    for attribute, slot_key in obsolete - {X, *writes}:
        if slot_key in getattr(adata, attribute):
            del getattr(adata, attribute)[slot_key]
    for slot, value in writes.items():
        if slot == X:
            adata.X = value
        else:
            getattr(adata, slot[0])[slot[1]] = value
    adata.uns[RECORD] = record


def derive(new: AnnData, source: AnnData, name: str, *, params: Mapping[str, Any]) -> None:
    """Record that `new` was made from `source`, after the steps that made that object and its values."""
    inherited = [
        replace(step, reads=[], writes=[])  # their slots stay in `source`
        for step in history(source)
        if not step.writes or X in step.writes
    ]
    new.uns[RECORD] = _serialise([*inherited, _new_step(source, name, name, params, None, [], [])])


def check_key(key: str) -> str:
    """Refuse a ``key_added=`` that h5ad cannot store, or that is the record's own."""
    if not key or "/" in key or key == RECORD:
        raise InputError(f"key_added={key!r} cannot be stored. Use another name, without '/'.")
    return key


def seeded(rng: int | np.random.Generator | None) -> tuple[int, np.random.Generator]:
    """A seed to record, and its generator, whatever ``rng=`` was."""
    seed = int(rng if isinstance(rng, int | np.integer) else np.random.default_rng(rng).integers(2**32))
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    return seed, np.random.default_rng(seed)


def _new_step(
    adata: AnnData,
    name: str,
    key: str,
    params: Mapping[str, Any],
    versions: Mapping[str, str] | None,
    reads: list[Slot],
    writes: list[Slot],
) -> Step:
    names = {"obs": _hash_names(adata.obs_names), "var": _hash_names(adata.var_names)}
    return Step(name, key, dict(params), names, {RECORD: __version__, **(versions or {})}, reads, writes)


def _split_obsolete(earlier: list[Step], new: Step) -> tuple[list[Step], set[Slot]]:
    """The steps that still hold after `new`, and the slots of those that do not."""
    kept, obsolete = [], set[Slot]()
    for step in earlier:
        if step.key == new.key or obsolete.union(new.writes).intersection(step.reads):
            obsolete.update(step.writes)
        else:
            kept.append(step)
    return kept, obsolete


def _serialise(steps: list[Step]) -> dict[str, Any]:
    text = json.dumps([asdict(step) for step in steps], default=lambda value: np.asarray(value).tolist())
    return {"format_version": FORMAT_VERSION, "steps": text}


def _hash_names(names: pd.Index) -> str:
    return hashlib.sha256("\0".join(sorted(names.tolist())).encode()).hexdigest()[:16]
