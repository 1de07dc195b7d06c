"""The marker method on 20 GenePix slides, beside a stock and a tuned R script that do the same work."""

import compileall
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click
import pandas as pd
import psutil

import pyquantbio as pqb
from pyquantbio import bridge

# Stock R needs about half an hour for 244,000 spots.
MOST_SPOTS_FOR_STOCK = 50_000


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    printed: str
    gigabytes_read: float


def measured(command: list[object], *, watched: bool = True) -> Run:
    """Wall time, and if `watched` the peak memory of the process and its workers, with shared pages once."""
    compileall.compile_dir(Path(pqb.__file__).parent, quiet=1)  # as an installer does
    started, peak, read, over = time.perf_counter(), 0, 0, threading.Event()
    process = psutil.Popen([str(part) for part in command], stdout=subprocess.PIPE, text=True)

    def watch() -> None:
        nonlocal peak, read
        while watched and not over.wait(0.1):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
                read = process.io_counters().read_chars

    threading.Thread(target=watch).start()
    printed = process.communicate()[0]
    over.set()
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return Run(time.perf_counter() - started, peak / 1e9, printed, read / 1e9)


def in_session(folder: Path) -> float:
    started = time.perf_counter()
    samples = pqb.io.read_arrays(folder / "targets.txt")
    pqb.pp.normalize(samples)
    pqb.get.markers(pqb.tl.markers(samples, group="cartilage"))
    return time.perf_counter() - started


def markers_in(path: Path) -> set[str]:
    table = pd.read_csv(path, sep="\t").rename(columns=str.lower)
    return set(table.loc[table["marker"].fillna(False).astype(bool), "id"])


def row(n_spots: int, repeats: int, folder: Path) -> list[str]:
    pqb.datasets.simulate_tissues(n_spots=n_spots, folder=folder, rng=n_spots)
    ours = ["markers", folder / "targets.txt", "--group", "cartilage", "-o", folder, "--no-report"]
    commands = {"markers": [sys.executable, "-m", "pyquantbio", *ours]}
    for kind in ["tuned", "stock"][: 1 + (n_spots <= MOST_SPOTS_FOR_STOCK)]:
        commands[kind] = [
            bridge.rscript(),
            Path(__file__).with_suffix(".R"),
            kind,
            folder,
            folder / f"{kind}.tsv",
        ]
    # Taking turns spreads any drift of the machine over all three. Watching the memory takes a core, so
    # it has a turn of its own.
    rounds = []
    for turn in range(repeats + 1):
        for earlier in (*folder.glob("*.tsv"), *folder.glob("*.h5ad")):
            earlier.unlink()
        rounds.append({name: measured(command, watched=not turn) for name, command in commands.items()})
    watched = rounds.pop(0)
    seconds = {name: median(each[name].seconds for each in rounds) for name in commands}
    cells = {name: f"{seconds[name]:.2f} s, {watched[name].gigabytes:.2f} GB" for name in commands}
    ratios = {name: f"{seconds[name] / seconds['markers']:.1f}" for name in commands}
    warm_r = median(float(each["tuned"].printed) for each in rounds)
    warm = median([in_session(folder) for _ in range(repeats + 1)][1:])
    found = [markers_in(folder / f"{name}.tsv") for name in commands]
    return [
        f"{n_spots:,}",
        *(cells.get(name, "not run") for name in ("stock", "tuned", "markers")),
        *(ratios.get(name, "") for name in ("stock", "tuned")),
        f"{warm:.2f} s against {warm_r:.2f} s: {warm_r / warm:.1f}",
        f"{len(set.intersection(*found))} of {len(set.union(*found))}",
    ]


@click.command()
@click.argument("spots", nargs=-1, type=int)
@click.option("--repeats", default=3, help="Times are the median of this many runs.")
def main(spots: tuple[int, ...], repeats: int) -> None:
    """Time SPOTS (by default 9852, 44000 and 244000). Needs the R package data.table."""
    header = ["Spots", "Stock R", "Tuned R", "pyquantbio", "Times stock", "Times tuned"]
    header += ["Without start-up, against tuned R", "Markers that all find"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for n_spots in spots or (9852, 44_000, 244_000):
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {' | '.join(row(n_spots, repeats, Path(folder)))} |", flush=True)


if __name__ == "__main__":
    main()
