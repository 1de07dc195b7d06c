"""The record in ``uns["pyquantbio"]``: reading it, in any format version, and writing it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from pyquantbio import __version__
from pyquantbio._record.slots import Slot
from pyquantbio.errors import InputError

FORMAT_VERSION = 2
RECORD = "pyquantbio"

Axis = Literal["obs", "var"]


@dataclass(frozen=True)
class Step:
    """One recorded call. The slots that it `reads` and `writes` tell what a later step makes obsolete.

    `source` has fingerprints of the values and labels that it read, and `seals` one for each slot that it
    wrote. A test's `contents` list its subsets and hypotheses. Steps of `format` 1 have none of the three.
    """

    name: str
    key: str
    params: dict[str, Any]
    input: dict[str, str]
    versions: dict[str, str]
    reads: list[Slot]
    writes: list[Slot]
    source: dict[str, Any] = field(default_factory=dict)
    seals: list[dict[str, str]] = field(default_factory=list)
    contents: dict[str, Any] | None = None
    format: int = 1

    def saw(self, adata: AnnData, axis: Axis) -> bool:
        """Whether `adata` has the same rows or columns, in any order, as this step's input."""
        names = getattr(adata, f"{axis}_names").tolist()
        return self.input.get(f"{axis}_order") == _hashed(names) or self.input[axis] == _hashed(sorted(names))

    def saw_in_order(self, adata: AnnData, axis: str) -> bool:
        """Whether they are also in the same order."""
        return self.input.get(f"{axis}_order") == _hashed(getattr(adata, f"{axis}_names").tolist())


def check_is_anndata(adata: object) -> None:
    if not isinstance(adata, AnnData):
        raise InputError(
            f"This needs an AnnData, not a {type(adata).__name__}. Read a file with pqb.io, or use "
            "anndata.AnnData(table), with samples in rows."
        )


def history(adata: AnnData) -> list[Step]:
    """The recorded steps, oldest first."""
    check_is_anndata(adata)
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


def serialised(steps: Iterable[Step]) -> dict[str, Any]:
    """The record of these steps, as one string, since h5ad cannot store a list of dictionaries."""
    text = json.dumps([vars(step) for step in steps], default=lambda value: np.asarray(value).tolist())
    return {"format_version": FORMAT_VERSION, "steps": text}


def names_seen(adata: AnnData) -> dict[str, str]:
    """A step's `input`: hashes of the names of the rows and columns, as sets and in order."""
    hashes: dict[str, str] = {}
    for axis, names in (("obs", adata.obs_names.tolist()), ("var", adata.var_names.tolist())):
        hashes |= {axis: _hashed(sorted(names)), f"{axis}_order": _hashed(names)}
    return hashes


def _hashed(names: list[str]) -> str:
    return hashlib.sha256("\0".join(names).encode()).hexdigest()[:16]
