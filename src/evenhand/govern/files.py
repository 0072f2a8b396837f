"""The files behind a policy's names: finding them, and keeping outputs away from them."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import msgspec

from evenhand.errors import OverwriteError
from evenhand.output import PathLike
from evenhand.parts import changed
from evenhand.result import Record


def files_under(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """A file, or a folder's files through any links, in the same order on every system.

    A broken link is among them, so that reading it fails. `above` holds the folders that led here.
    """
    if not path.is_dir():
        yield path
        return
    if path.resolve() in above:
        return
    for entry in sorted(path.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir() or entry.is_file() or not entry.exists():
            yield from files_under(entry, above | {path.resolve()})


def refuse_overwriting(output: PathLike, named: Iterable[Path]) -> None:
    """Refuse an output that is one of a policy's files, or lies in one of its folders."""
    target = Path(output).resolve()
    for path in named:
        if _same(target, path):
            raise OverwriteError(
                f'"{output}" is a file that the policy depends on, and would be lost. Choose another path.'
            )
        if any(_same(folder, path) for folder in target.parents):
            raise OverwriteError(f'"{output}" is inside "{path}", a folder that the policy names. Choose another path.')


def is_still_to_be_made(output: PathLike, named: Iterable[Path]) -> bool:
    """Whether an output does not exist, and is one of some files or lies in one of some folders."""
    target = Path(output).resolve()
    return not target.exists() and any(target.is_relative_to(path.resolve()) for path in named)


def _same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)  # Some file systems ignore case.
    except OSError:
        return one == other.resolve()


class GuardedRecord(Record, frozen=True, kw_only=True, dict=True):
    """A result that was reached under a policy, and is never written over that policy's files.

    The files are kept beside its fields, so they are no part of its JSON or its equality.
    """

    @property
    def named_files(self) -> tuple[Path, ...]:
        """What it may not be written over. A result that was loaded from JSON knows of nothing."""
        files: tuple[Path, ...] = vars(self).get("_named_files", ())
        return files

    def guarding(self, files: Iterable[Path]) -> Self:
        """A copy that refuses to be written over some files, or into some folders."""
        copy = changed(self)
        vars(copy)["_named_files"] = tuple(files)
        return copy

    def __copy__(self) -> Self:
        return self.guarding(self.named_files)

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickled, (type(self), msgspec.structs.asdict(self), self.named_files)

    def _allowed(self, path: PathLike | None) -> PathLike | None:
        if path is not None:
            refuse_overwriting(path, self.named_files)
        return path

    def to_json(self, path: PathLike | None = None) -> str:
        """The result as strict JSON, also written to `path` if that is given."""
        return super().to_json(self._allowed(path))

    def _write_json(self, path: PathLike) -> None:
        refuse_overwriting(path, self.named_files)
        super()._write_json(path)

    def to_html(self, path: PathLike | None = None) -> str:
        """The report as one offline page, also written to `path` if that is given."""
        return super().to_html(self._allowed(path))

    def to_markdown(self, path: PathLike | None = None) -> str:
        """The report without its plots, also written to `path` if that is given."""
        return super().to_markdown(self._allowed(path))


def _unpickled(kind: type[GuardedRecord], fields: Mapping[str, Any], files: Iterable[Path]) -> GuardedRecord:
    return kind(**fields).guarding(files)
