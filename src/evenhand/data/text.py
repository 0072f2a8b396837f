"""Files of encoded text, perhaps gzipped, read a line at a time."""

import codecs
import functools
import gzip
import itertools
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from evenhand.data.layouts import HEAD_LINES, MAX_LINE, Layout
from evenhand.data.paths import File, writing_scratch
from evenhand.errors import InputError, option

_CHUNK = 1 << 18
_USUAL_COMPRESSION = 5


class TextFile(Layout):
    """What delimited text and JSON Lines share. Text that is not UTF-8 is read from a copy that is, at `recoded`."""

    def __init__(self, file: File, wanted: Sequence[str], encoding: str | None, recoded: Path) -> None:
        super().__init__(file, wanted)
        try:
            self._codec = codecs.lookup(encoding or "utf-8").name
            "".encode(self._codec)  # Some codecs, such as hex, are not for text.
        except LookupError:
            raise InputError(f'"{encoding}" is not an encoding. Try cp1252, latin-1 or utf-16.') from None
        self.path = file.path
        """Where its text is, as UTF-8."""
        self.gzipped = file.is_gzip()
        if self._codec not in ("utf-8", "utf-8-sig"):
            self._recode(recoded)

    def _recode(self, target: Path) -> None:
        with writing_scratch(self.name), self._open("rb") as stream, target.open("wb") as out:
            chunks = iter(functools.partial(stream.read, _CHUNK), b"")
            out.writelines(text.encode() for text in codecs.iterdecode(chunks, self._codec))
        self.path = target
        self.gzipped = False

    def lines(self) -> Iterator[str]:
        """Every line, with its line end."""
        with self._open("rt", encoding="utf-8-sig", newline="") as stream:
            for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise InputError(
                        f"Line {number} of {self.name} is over the limit of {MAX_LINE:,} characters. "
                        "Check that the file is a table, with one row on each line."
                    )
                yield line

    def rough_size(self) -> int:
        head = list(itertools.islice(self.lines(), HEAD_LINES))
        if len(head) < HEAD_LINES:
            return len(head)
        characters = self.path.stat().st_size * (_USUAL_COMPRESSION if self.gzipped else 1)
        return characters * len(head) // sum(map(len, head))

    @contextmanager
    def _open(self, mode: str, **settings: str) -> Iterator[IO[Any]]:
        opener: Any = gzip.open if self.gzipped else open
        try:
            with opener(self.path, mode, **settings) as stream:
                yield stream
        except UnicodeError as error:
            raise self._undecodable() from error
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.name} is not a whole gzip file ({error}). Copy or compress it again.") from error

    def _undecodable(self) -> InputError:
        return InputError(
            f"{self.name} is not {self._codec.removesuffix('-sig').upper()} text. Name its encoding, "
            f"as in {option('encoding', 'cp1252')}, or utf-16 for Excel's Unicode text."
        )
