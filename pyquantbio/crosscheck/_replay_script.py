"""The replay's R script and its data: writing them, and running them in a separate process."""

import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from pyquantbio import __version__, bridge
from pyquantbio._results.replay import Job
from pyquantbio._runtime.progress import waiting
from pyquantbio.bridge.install import missing_package
from pyquantbio.errors import RError, listing
from pyquantbio.stats.arrays import Floats

SCRIPT = "replay.R"
_HEADER = f"""\
# An analysis by pyquantbio {__version__}, redone with stock R.
# Run `Rscript {SCRIPT}` in this folder. Each step's folder has its input and its options (params.tsv),
# pyquantbio's numbers in from_pyquantbio/, and R's in from_r/. Matrices have a row for each spot.
"""


def write(folder: Path, jobs: Mapping[str, Job]) -> None:
    """Write each job's data under its folder name, and one script that redoes them all."""
    sources = [Path(__file__).with_name("replay_files.R")]
    for place, job in jobs.items():
        sources += job.sources
        (folder / place / "from_pyquantbio").mkdir(parents=True)
        params = pd.DataFrame(_flattened(job.params), columns=["name", "key", "type", "value"])
        for part, given in {**job.given, "params": params}.items():
            if isinstance(given, pd.DataFrame):
                # Single precision would be printed with too few digits for R to read the same number.
                given = given.astype(dict.fromkeys(given.select_dtypes("float32"), float))
                given.to_csv(folder / place / f"{part}.tsv", sep="\t", index=False, lineterminator="\n")
            else:
                _write_matrix(folder / place / f"{part}.matrix.tsv", given)
        for quantity, stored in job.stored.items():
            _write_matrix(folder / place / "from_pyquantbio" / f"{quantity}.tsv", stored)
    code = [source.read_text() for source in dict.fromkeys(sources)]
    calls = "".join(f'replay("{place}", redo_{job.name})\n' for place, job in jobs.items())
    (folder / SCRIPT).write_text("\n".join([_HEADER, *code, calls]))


def run(folder: Path, places: list[str]) -> None:
    """Run the script in the same R as the bridge, untouched by a user's profile."""
    command = [str(bridge.rscript()), "--no-init-file", SCRIPT]
    with waiting(f"Replaying in R: {listing(places, 4)}"):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode and (absent := re.search(r"there is no package called .([\w.]+)", done.stderr)):
        raise missing_package("lmerTest" if absent[1] == "lme4" else absent[1], "the replay needs it")
    if done.returncode:
        raise RError(f"The replay stopped in R: {' '.join(done.stderr.split())[-500:]}")


def from_r(folder: Path, quantity: str) -> Floats:
    """One quantity as R computed it."""
    return np.loadtxt(folder / "from_r" / f"{quantity}.tsv", ndmin=2)


def as_matrix(given: Any) -> Floats:
    """Floats, with a vector as one column and further axes side by side."""
    return np.asarray(given, float).reshape(len(given), -1)


def _write_matrix(path: Path, given: Any) -> None:
    table = pl.DataFrame(as_matrix(given), orient="row")
    table.write_csv(path, separator="\t", include_header=False)


def _flattened(params: Mapping[str, Any]) -> Iterator[tuple[str, str | None, str, Any]]:
    for name, param in params.items():
        for key, items in param.items() if isinstance(param, dict) else [(None, param)]:
            for item in items if isinstance(items, list) else [items]:
                if item is not None:
                    kind = {str: "character", bool: "logical"}.get(type(item), "numeric")
                    yield name, key, kind, item
