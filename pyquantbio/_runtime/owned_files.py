"""Folders in which only our own files are replaced or deleted, and only while they are as we left them."""

import fcntl
import hashlib
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyquantbio._runtime.files import PathLike, staged
from pyquantbio.errors import InputError, warn


def check_free(folder: PathLike, kind: str, names: Iterable[str]) -> None:
    """Refuse to write files of these names over anything but our own of that `kind`, such as "results"."""
    folder = Path(folder).expanduser()
    listed = _listed(folder, kind)
    for name in names:
        if os.path.lexists(folder / name) and not _is_ours(folder / name, listed):
            why = "was changed after pyquantbio wrote it" if name in listed else "is not one that it wrote"
            raise InputError(
                f"pyquantbio would replace {folder / name}, which {why}. Move that file, or choose "
                "another folder."
            )


@contextmanager
def replacing(folder: PathLike, kind: str) -> Iterator[Path]:
    """A scratch folder whose files take the place of all of our earlier ones of that `kind` in `folder`."""
    folder = Path(folder).expanduser()
    with ExitStack() as lock, staged(folder) as scratch:
        yield scratch
        files = sorted(scratch.iterdir())
        with ThreadPoolExecutor() as threads:
            sums = {file.name: each for file, each in zip(files, threads.map(_checksum, files), strict=True)}
        _list_of(scratch, kind).write_text("".join(f"{each}  {name}\n" for name, each in sums.items()))
        # Held until the files have moved, so that two commands at once cannot mix theirs.
        handle = os.open(folder, os.O_RDONLY)
        lock.callback(os.close, handle)
        fcntl.flock(handle, fcntl.LOCK_EX)
        check_free(folder, kind, sums)
        listed = _listed(folder, kind)
        for file in sorted(folder.iterdir()):
            if file.name in listed.keys() - sums.keys():
                if _is_ours(file, listed):
                    file.unlink()
                else:
                    warn(f"{file} describes earlier {kind}. It was changed since, so it is left as it is.")


def _list_of(folder: Path, kind: str) -> Path:
    """Our files, in the form that ``sha256sum --check`` reads."""
    return folder / f".pyquantbio.{kind}.sha256"


def _listed(folder: Path, kind: str) -> dict[str, str]:
    file = _list_of(folder, kind)
    lines = file.read_text(errors="replace").splitlines() if os.access(file, os.R_OK) else []
    return {name: checksum for checksum, _, name in (line.partition("  ") for line in lines)}


def _is_ours(file: Path, listed: dict[str, str]) -> bool:
    return file.name in listed and file.is_file() and _checksum(file) == listed[file.name]


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
