"""Finding a file and getting its content, whether it is plain, compressed or a workbook."""

import bz2
import codecs
import gzip
import lzma
import os
import sys
import unicodedata
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

from pyquantbio._runtime import limits
from pyquantbio._runtime.files import PathLike
from pyquantbio._tables import excel
from pyquantbio.errors import InputError

COMPRESSED = (".gz", ".bz2", ".xz")
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_BEGINNING = 1 << 16
_CHUNK = 4 * limits.MEGABYTE
_SAVE_AS = 'Save it as "CSV UTF-8" or as an Excel workbook.'


def find(name: PathLike, *folders: Path) -> Path:
    """The file `name`, or its compressed copy, in the working folder or else in one of `folders`."""
    return find_in(name, Path(), *folders)


def find_in(name: PathLike, *folders: Path) -> Path:
    """The file `name`, or its compressed copy, in the first of `folders` that has it."""
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"Expected the name of a file, but got a {type(name).__name__}.")
    # Unlike Path's, these os.path functions take any text without raising.
    places = [folder / os.path.expanduser(name) for folder in folders]  # noqa: PTH111
    for place in places:
        for ending in ("", *COMPRESSED):
            file = f"{place}{ending}"
            for spelling in (file, unicodedata.normalize("NFD", file)):  # as copied from macOS
                if os.path.isfile(spelling):  # noqa: PTH113
                    return Path(spelling)
    if os.path.exists(places[0]):  # noqa: PTH110
        raise InputError(f"{str(name)!r} is a folder or a device, not a file. Name the file itself.")
    searched = " or ".join(dict.fromkeys(repr(str(place.absolute().parent)) for place in places))
    raise InputError(f"There is no file {places[0].name!r} in {searched}. Check its name and folder.")


def content(path: Path, limit: int) -> bytes:
    """The file's lines, with a workbook as tab-separated text."""
    data = b"".join(_chunks(path, limit, -1))
    if data.startswith(excel.MAGIC):
        return excel.as_text(data, path.name, limit)
    if b"\0" in data:
        raise InputError(f"{path.name} is not UTF-8 text: it is UTF-16, binary or damaged. {_SAVE_AS}")
    data = data.removeprefix(codecs.BOM_UTF8)
    if not data or data.isspace():
        raise InputError(f"{path.name} is empty. Copy or export it again.")
    return data if b"\n" in data else data.replace(b"\r", b"\n")  # Excel for Mac ends lines with \r


def beginning(path: Path) -> bytes:
    """Enough of the file to tell its format."""
    with closing(_chunks(path, sys.maxsize, _BEGINNING)) as chunks:
        return next(chunks, b"").removeprefix(codecs.BOM_UTF8)


def pieces(path: Path, limit: int) -> Iterator[bytes]:
    """A file that is too large to hold, some whole lines at a time."""
    rest = b""
    for chunk in _chunks(path, limit, _CHUNK):
        lines, end, rest = (rest + chunk).rpartition(b"\n")
        limits.check(len(rest), _CHUNK, "bytes in a line", path.name)
        if end:
            yield lines + end
    if rest:
        yield rest


def read_text(path: Path, limit: int = limits.SHEET_BYTES) -> str:
    """The whole of a small UTF-8 file, plain or compressed, with ``\\n`` for each line end."""
    return check_text(content(path, limit), path.name).decode().replace("\r\n", "\n")


def check_text(data: bytes, name: str) -> bytes:
    """Refuse a table that is not UTF-8, where a misread letter could merge two names."""
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name} is not UTF-8 text (see line {line:,}). {_SAVE_AS}") from error
    return data


def _chunks(path: Path, limit: int, size: int) -> Generator[bytes, None, None]:
    """The bytes after decompression, `size` at a time; with -1, as many as is safe."""
    try:
        limits.check(path.stat().st_size, limit, "bytes", path.name)
        with path.open("rb", buffering=0) as file:
            magic = file.read(8)
            file.seek(0)
            if opener := next(
                (opener for start, opener in _OPENERS.items() if magic.startswith(start)), None
            ):
                yield from _expand(file, opener, limit, _CHUNK if size < 0 else size, path.name)
            else:
                yield from iter(lambda: file.read(size), b"")
    except OSError as error:
        raise InputError(f"Could not read {path}: {error.strerror}. Check the file's permissions.") from error


def _expand(file: BinaryIO, opener: Any, limit: int, size: int, name: str) -> Iterator[bytes]:
    total = 0
    try:
        with opener(file) as stream:
            while chunk := stream.read(size):
                total += len(chunk)
                limits.check(total, limit, "bytes", name)
                limits.check_expansion(total, file.tell(), name)
                yield chunk
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{name} is truncated or damaged ({error}). Copy or download it again.") from error
