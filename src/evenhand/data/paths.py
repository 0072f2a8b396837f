"""From paths, globs, folders and streams to the files that they name."""

import contextlib
import glob
import hashlib
import io
import os
import re
import sys
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast
from urllib.parse import unquote

from evenhand.errors import InputError, closest, listing, option
from evenhand.output import PathLike
from evenhand.passwords import is_address, redacted

_GZIP = b"\x1f\x8b"
_SUFFIXES = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "sheet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
}
_TABLES = (*_SUFFIXES, ".csv", ".tsv", ".gz")
_SIGNATURES = {rb"PAR1[\0-\x1f]": "parquet", rb"PK\x03\x04": "sheet", rb'(\xef\xbb\xbf)?\s*\{\s*"': "json"}
_DATABASES = {rb"SQLite format 3\0": "sqlite", rb".{8}DUCK.{4}\0": "duckdb"}
_NULL_PARTITIONS = ("", "NULL", "__HIVE_DEFAULT_PARTITION__")
_SHARED_MEMORY = "/dev/shm"


class File(NamedTuple):
    """A local file, with the name that messages give it."""

    path: Path
    name: str

    def is_gzip(self) -> bool:
        """Whether the file is compressed, whatever it is called."""
        return self._start().startswith(_GZIP)

    def format(self) -> str:
        """The format that the extension names. Streams and warehouse exports have none, so their first bytes do."""
        if kind := _SUFFIXES.get(Path(self.name.lower().removesuffix(".gz")).suffix):
            return kind
        start = self._start()
        for mark, engine in _DATABASES.items():
            if re.match(mark, start, re.DOTALL):
                raise InputError(f'"{self.name}" is a database. Give its address, {engine}:///PATH, and --table NAME.')
        if start.startswith(_GZIP):
            with contextlib.suppress(zlib.error):  # The reader explains a damaged file.
                start = zlib.decompressobj(wbits=31).decompress(start, 100)
        return next((kind for mark, kind in _SIGNATURES.items() if re.match(mark, start)), "delimited")

    def sha256(self) -> str:
        """The hash of the file's bytes."""
        with self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def partitions(self) -> dict[str, str | None]:
        """The columns that Hive-style folders such as year=2024 give to every row."""
        found: dict[str, str | None] = {}
        for folder in self.path.parent.parts:
            column, equals, value = folder.partition("=")
            if column and equals:
                found[unquote(column)] = None if value in _NULL_PARTITIONS else unquote(value)
        return found

    def _start(self) -> bytes:
        with self.path.open("rb") as stream:
            return stream.read(4096)


def gather(places: Sequence[PathLike], pattern: str | None, scratch: Path) -> list[File]:
    """Each file once, in the order given. A stream is copied to `scratch`, since it is read more than once."""
    files: dict[Path, str] = {}
    for place in places:
        path = Path(place).expanduser()
        if place == "-" or path.is_fifo():
            copy = scratch / f"stream{len(files)}"
            opened = contextlib.nullcontext(sys.stdin.buffer) if place == "-" else path.open("rb")
            with opened as stream, writing_scratch("standard input"), copy.open("wb") as out:
                _copy_stream(cast(io.BufferedIOBase, stream), out)
            files[copy] = "standard input"
        else:
            files |= {file.resolve(): file.name for file in matching(place, pattern)}
    if not files:
        raise InputError("No file was given. Name at least one.")
    return [File(path, name) for path, name in files.items()]


def _copy_stream(stream: io.BufferedIOBase, out: BinaryIO) -> None:
    """Copy what comes as it comes. Waiting for a full buffer would hold a signal back until the stream ends."""
    while chunk := stream.read1(1 << 20):
        out.write(chunk)


def matching(place: PathLike, pattern: str | None = None) -> list[Path]:
    """The readable files that a path or a glob names, or those below a folder that match `pattern`."""
    if is_address(place):
        raise InputError(f'"{redacted(str(place))}" is an address, but a file is needed here. Export the table.')
    path = Path(place).expanduser()
    if path.is_dir():
        found = _in_folder(path, pattern)
    elif path.exists():
        found = [path]
    else:
        found = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not found:
        near = closest(path.name, [file.name for file in path.parent.glob("*")])
        raise InputError(f'There is no file "{place}". {near if "closest" in near else ""}'.strip())
    for file in found:
        if not os.access(file, os.R_OK):
            raise InputError(f'"{file}" cannot be read. Check its permissions.')
    return [file for file in found if not file.is_dir()]


def _in_folder(folder: Path, pattern: str | None) -> list[Path]:
    if (folder / "_delta_log").is_dir():
        raise InputError(
            f'"{folder}" is a Delta table, whose files also hold rows that were deleted. '
            "Open it with Spark or Polars and pass the frame, or export it."
        )
    if pattern and Path(pattern).is_absolute():
        raise InputError(f'The pattern "{pattern}" must be relative to the folder, as in {option("pattern", "*.csv")}')
    if pattern and (found := _data_files(folder, pattern)):
        return found
    suffixes = Counter(file.suffix.lower() for file in _data_files(folder, "*"))
    if not suffixes:
        raise InputError(f'The folder "{folder}" holds no files.')
    problem = f'No file in "{folder}" matches "{pattern}".' if pattern else f'"{folder}" is a folder.'
    commonest = suffixes.most_common(1)[0][0]
    advice = f"Say which of its files to read: {option('pattern', '*' + commonest)}"
    if others := [suffix for suffix in suffixes if suffix != commonest and suffix in _TABLES]:
        advice += (
            f". That leaves out its {listing(others)} files. To read those too, name each file, or use the pattern *"
        )
    raise InputError(f"{problem} {advice}")


def _data_files(folder: Path, pattern: str) -> list[Path]:
    files = (path for path in folder.rglob(_with_extension_in_any_case(pattern)) if path.is_file())
    return sorted(file for file in files if not any(map(_is_bookkeeping, file.relative_to(folder).parts)))


def _with_extension_in_any_case(pattern: str) -> str:
    """One site's EXPORT.CSV belongs with the others' export.csv."""
    stem, dot, extension = pattern.rpartition(".")
    if not dot or not extension.isalnum():
        return pattern
    return stem + dot + "".join(f"[{letter.lower()}{letter.upper()}]" for letter in extension)


def _is_bookkeeping(name: str) -> bool:
    """Whether this is a marker, checksum, unfinished part or lock, as Spark and Excel leave beside their data."""
    return name.startswith((".", "_", "~$")) and "=" not in name


def copies(files: Iterable[File]) -> Iterator[list[File]]:
    """Each set of files that hold the same bytes. Only files of equal size are read."""
    by_size: dict[int, list[File]] = defaultdict(list)
    for file in files:
        by_size[file.path.stat().st_size].append(file)
    by_hash: dict[str, list[File]] = defaultdict(list)
    for same_size in by_size.values():
        if len(same_size) > 1:
            for file in same_size:
                by_hash[file.sha256()].append(file)
    return (same for same in by_hash.values() if len(same) > 1)


def scratch_folder() -> Path | None:
    """A new private folder for working copies. With no writable disk it is in shared memory, or there is none."""
    for parent in (None, _SHARED_MEMORY):
        with contextlib.suppress(OSError):
            return Path(tempfile.mkdtemp(prefix="evenhand-", dir=parent))
    return None


@contextlib.contextmanager
def writing_scratch(name: str) -> Iterator[None]:
    """Explain a failure to write a working copy of the input."""
    try:
        yield
    except OSError as error:
        raise no_room(name, error.strerror or str(error)) from None


def no_room(name: str, cause: str) -> InputError:
    """The error for a temporary folder that is full or cannot be written."""
    try:
        place = f'"{tempfile.gettempdir()}"'
    except OSError:
        place = "a temporary folder"
    return InputError(
        f"Reading {name} needs a working copy in {place}, which failed: {cause}. "
        "Free some space there, or set TMPDIR to a folder with room."
    )
