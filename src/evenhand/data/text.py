"""Files of encoded text, perhaps gzipped, read a line at a time."""

import codecs
import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from evenhand.data.layouts import MAX_LINE, Layout
from evenhand.data.paths import File
from evenhand.errors import InputError, option


class TextFile(Layout):
    """What delimited text and JSON Lines share."""

    def __init__(self, file: File, wanted: Sequence[str], encoding: str | None) -> None:
        super().__init__(file, wanted)
        try:
            codec = codecs.lookup(encoding or "utf-8").name
        except LookupError:
            raise InputError(f'"{encoding}" is not an encoding. Try cp1252, latin-1 or utf-16.') from None
        self.utf8 = codec in ("utf-8", "utf-8-sig")
        self.encoding = "utf-8-sig" if self.utf8 else codec
        self.gzipped = file.is_gzip()

    def lines(self) -> Iterator[str]:
        """Every line, with its line end."""
        with self._open("rt", encoding=self.encoding, newline="") as stream:
            for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise InputError(
                        f"Line {number} of {self.name} is over the limit of {MAX_LINE:,} characters. "
                        "Check that the file is a table, with one row on each line."
                    )
                yield line

    @contextmanager
    def _open(self, mode: str, **settings: str) -> Iterator[IO[Any]]:
        opener: Any = gzip.open if self.gzipped else open
        try:
            with opener(self.file.path, mode, **settings) as stream:
                yield stream
        except UnicodeError as error:
            raise self._undecodable() from error
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.name} is not a whole gzip file ({error}). Copy or compress it again.") from error

    def _undecodable(self) -> InputError:
        return InputError(
            f"{self.name} is not {self.encoding.removesuffix('-sig').upper()} text. Name its encoding, "
            f"as in {option('encoding', 'cp1252')}, or utf-16 for Excel's Unicode text."
        )
