"""Writing files so that a failure leaves earlier ones whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyquantbio.errors import PyQuantBioError

PathLike = str | os.PathLike[str]

R_SUFFIXES = (".rds", ".rdata", ".rda")


@contextmanager
def staged(folder: PathLike) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once the block has written them all."""
    folder = Path(folder).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".pyquantbio-", dir=folder) as scratch:
            yield Path(scratch)
            for file in Path(scratch).iterdir():
                file.replace(folder / file.name)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise PyQuantBioError(
            f"Could not write to {folder}: {cause}. Choose a folder that you can write to, with free space."
        ) from error


@contextmanager
def staged_file(path: PathLike) -> Iterator[Path]:
    """A scratch path that replaces `path` once the block has written it."""
    with staged(Path(path).parent) as scratch:
        yield scratch / Path(path).name
