"""The one place that writes results, and that refuses those which no longer describe their object."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from pyquantbio import __version__
from pyquantbio._record import slots, sources
from pyquantbio._record.history import FORMAT_VERSION, RECORD, Axis, check_is_anndata, names_seen, serialised
from pyquantbio._record.history import Step as Step
from pyquantbio._record.history import history as history
from pyquantbio._record.slots import Slot as Slot
from pyquantbio._record.slots import X as X
from pyquantbio.errors import InputError, listing, warn


def matrix_slot(layer: str | None) -> Slot:
    """The slot that a ``layer=`` option names."""
    return X if layer is None else ("layers", layer)


def find(adata: AnnData, key: str) -> Step | None:
    """The step recorded under `key`, if there is one."""
    return next((step for step in history(adata) if step.key == key), None)


def require(adata: AnnData, key: str, *, run: str, same: Iterable[Axis] = ()) -> Step:
    """The step under `key`; refused if it never ran, if its values or labels have changed, or if an axis in
    `same` was sliced since. `run` is the function that the message tells the user to call.
    """
    step = find(adata, key)
    if step is None:
        raise InputError(f"There is no {key!r} result in this object. Run {run} first.")
    sliced = ["the rows" if axis == "obs" else "the genes" for axis in same if not step.saw(adata, axis)]
    if changed := sliced or changed_sources(adata, step):
        raise InputError(f"The {key!r} result is stale: {changed[0]} changed after it. Run {run} again.")
    present = {_source_slot(key), *(("varm", name) for name in adata.varm)}
    if lost := [slots.spelt(slot) for slot in step.writes if slot[0] == "varm" and slot not in present]:
        raise InputError(f"The {key!r} result is incomplete: {listing(lost)} was deleted. Run {run} again.")
    return step


def changed_sources(adata: AnnData, step: Step) -> list[str]:
    """The values and labels, read by `step` or by those that it builds on, that are no longer the same.

    What was deleted contradicts nothing, and sliced rows cannot be compared.
    """
    earlier = [other for other in history(adata) if other.key != step.key and X not in other.writes]
    changed = [
        what for other in earlier if {*other.writes} & {*step.reads} for what in changed_sources(adata, other)
    ]
    if not step.source or not step.saw(adata, "obs"):
        return changed
    keys, labels = sources.row_keys(adata.obs), step.source["labels"]
    present = sources.of_labels(adata.obs, keys, [column for column in labels if column in adata.obs])
    changed += [f"the labels in {column!r}" for column in present if present[column] != labels[column]]
    stored = slots.content(adata, _source_slot(step.key))
    for place, (slot, rows) in enumerate(step.source["values"] if stored is not None else ()):
        matrix = slots.content(adata, tuple(slot))
        if matrix is None or (rows["among"] < adata.n_obs and not step.saw_in_order(adata, "obs")):
            continue
        if not sources.same_values(stored[:, place], sources.of_values(matrix, keys, **rows), rows["count"]):
            changed.append(f"the values in {slots.spelt(tuple(slot))}")
    return changed


def check_can_hold_results(adata: AnnData, copy: bool) -> None:
    """Refuse what anndata could do only by writing another file."""
    check_is_anndata(adata)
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
    labels: Iterable[str] = (),
    key: str | None = None,
    versions: Mapping[str, str] | None = None,
    contents: dict[str, Any] | None = None,
    move_aside: bool = False,
) -> None:
    """Store a step's results and record it, deleting the results that depended on the slots it replaces.

    `labels` are the columns of `obs` that it read. Only slots that a step wrote, and that are still as it
    left them, are replaced or deleted. Anything else in the way is an error, or with `move_aside` is renamed.
    Call it last, so that a failed call leaves `adata` as it was.
    """
    step = replace(_new_step(adata, name, key or name, params, versions), reads=[*reads], contents=contents)
    writes = dict(writes)
    if X not in writes and (step.reads or labels):
        source, fingerprints = _source(adata, step.reads, labels)
        step = replace(step, source=source)
        writes |= {_source_slot(step.key): np.column_stack(fingerprints)} if fingerprints else {}
    seals = [{} if slot == X else slots.seal(value) for slot, value in writes.items()]
    step = replace(step, writes=list(writes), seals=seals)

    kept, obsolete = _split_obsolete(history(adata), step)
    ours = {slot for old in obsolete for slot in old.writes if slot != X and _is_as_written(adata, old, slot)}
    foreign = _in_the_way(adata, step, ours)
    if foreign and not move_aside:
        raise InputError(
            f"{name} would replace {slots.spelt(foreign[0])}, which it did not write or which has changed. "
            + (
                "Rename or delete that."
                if key is None
                else "Choose another name with key_added=, or delete that."
            )
        )
    record = serialised([*kept, step])
    if adata.is_view:
        adata._init_as_actual(adata.copy())
    for slot in foreign:
        _move_aside(adata, slot)
    for attribute, slot_key in ours - {*writes}:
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
        replace(step, reads=[], writes=[], source={}, seals=[])  # their slots stay in `source`
        for step in history(source)
        if _made_the_values(step)
    ]
    new.uns[RECORD] = serialised([*inherited, _new_step(source, name, name, params, None)])


def check_key(key: str) -> str:
    """Refuse a ``key_added=`` that h5ad cannot store, or that is the record's own."""
    if not isinstance(key, str) or key in ("", ".", RECORD) or "/" in key:
        raise InputError(f"key_added={key!r} cannot be stored. Use another name, without '/'.")
    return key


def seeded(rng: int | np.random.Generator | None) -> tuple[int, np.random.Generator]:
    """A seed to record, and its generator, whatever ``rng=`` was."""
    seed = int(rng if isinstance(rng, int | np.integer) else np.random.default_rng(rng).integers(2**32))
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    return seed, np.random.default_rng(seed)


def _new_step(
    adata: AnnData, name: str, key: str, params: Mapping[str, Any], versions: Mapping[str, str] | None
) -> Step:
    software = {RECORD: __version__, **(versions or {})}
    return Step(name, key, dict(params), names_seen(adata), software, [], [], format=FORMAT_VERSION)


def _made_the_values(step: Step) -> bool:
    return not step.writes or X in step.writes


def _source_slot(key: str) -> Slot:
    """The values' fingerprints are kept beside the genes, so that genes can be dropped or renamed."""
    return "varm", f"{key}_source"


def _source(adata: AnnData, reads: list[Slot], labels: Iterable[str]) -> tuple[dict[str, Any], list[Any]]:
    keys = sources.row_keys(adata.obs)
    matrices = {slot: slots.content(adata, slot) for slot in reads if slot[0] in ("X", "layers")}
    rows = {slot: sources.rows_to_read(matrix) for slot, matrix in matrices.items() if matrix is not None}
    source = {"labels": sources.of_labels(adata.obs, keys, labels), "values": list(rows.items())}
    return source, [sources.of_values(matrices[slot], keys, **rows[slot]) for slot in rows]


def _split_obsolete(earlier: list[Step], new: Step) -> tuple[list[Step], list[Step]]:
    """The steps that still hold after `new`, and those that do not."""
    kept, obsolete, gone = [], [], {*new.writes}
    for step in earlier:
        if step.key == new.key and step.name != new.name and _made_the_values(step):
            raise InputError(f"key_added={new.key!r} is the name of an earlier step. Use another name.")
        if step.key == new.key or gone.intersection(step.reads):
            obsolete.append(step)
            gone.update(step.writes)
        else:
            kept.append(step)
    return kept, obsolete


def _is_as_written(adata: AnnData, step: Step, slot: Slot) -> bool:
    if (value := slots.content(adata, slot)) is None:
        return False
    if not step.seals:  # format 1 kept none, and scanpy may since have written its own ranking
        return step.name != "to_scanpy" or value["params"]["method"] in ("rank_markers", "henderson")
    seal = step.seals[step.writes.index(slot)]
    if all(step.saw_in_order(adata, axis) for axis in slots.AXES[slot[0]]):
        return slots.seal(value) == seal
    return slots.form(value) == seal["form"]


def _in_the_way(adata: AnnData, step: Step, ours: set[Slot]) -> list[Slot]:
    """The slots where `step` would replace something else than our own or than the same again."""
    return [
        slot
        for slot, seal in zip(step.writes, step.seals, strict=True)
        if slot not in {X, *ours}
        and (held := slots.content(adata, slot)) is not None
        and slots.seal(held) != seal
    ]


def _move_aside(adata: AnnData, slot: Slot) -> None:
    place, name = getattr(adata, slot[0]), slot[1]
    names = (f"{name}_earlier{number if number > 1 else ''}" for number in range(1, len(place) + 1))
    free = next(each for each in names if each not in place)
    place[free] = place[name]
    warn(f"What was in {slots.spelt(slot)} is kept in {slots.spelt((slot[0], free))}.")
