"""A batch's content as bytes: a signature with a version, a checksum, and MessagePack that holds plain arrays.

A long history is read whole whenever its past changes, so this form is made to be read fast. Settings that batches
share are parsed once, and a batch's pieces only if they are asked for.
"""

import functools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload

import msgspec
import numpy as np

from evenhand.data.account import Account, Meanings
from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns
from evenhand.data.hashing import HASH
from evenhand.data.tally import Span, Tally
from evenhand.monitor.pieces import Piece
from evenhand.monitor.store import Batch, BatchTally
from evenhand.parts import Json
from evenhand.ranking.tallies import CreatorTally, UserTally
from evenhand.result import InputFile

SIGNATURE = b"EH\x02"
"""It cannot begin a zlib stream, which is what the first form of content is."""
_CHECKSUM_BYTES = 4
_LOGS = {sort.side: sort for sort in (UserTally, CreatorTally)}
_TYPES = {size: np.dtype(name) for size, name in {1: "u1", 2: "<u2", 4: "<u4", 8: "<f8"}.items()}
"""An array's type by its width: whole numbers take the narrowest that holds them."""


class _Counts(msgspec.Struct, array_like=True):
    side: str | None
    settings: bytes
    values: bytes
    cells: int
    keys: dict[str, tuple[list[Any], bytes]]
    sums: dict[str, bytes]
    notes: tuple[str, ...]
    files: tuple[InputFile, ...]
    account: Json | None
    """The account less its `values`, unless it has no more."""
    span: Span | None
    coarse: bool
    id_hash: str | None


class _Tallies(msgspec.Struct, array_like=True):
    tally: _Counts
    extras: dict[str, _Counts]


class _Piece(msgspec.Struct, array_like=True):
    tallies: _Tallies | None
    """None for a batch's only piece, whose tallies are the batch's."""
    version: str | None
    part: str | None
    days: tuple[str, ...]
    zone: str | None
    files: tuple[InputFile, ...]
    merged_parts: tuple[str, ...]
    fingerprint: str | None = None


class _Content(msgspec.Struct, array_like=True):
    tallies: _Tallies
    days: tuple[str, ...]
    pieces: bytes


_encode = msgspec.msgpack.Encoder(enc_hook=lambda number: number.item()).encode
_decode_content = msgspec.msgpack.Decoder(_Content).decode
_decode_pieces = msgspec.msgpack.Decoder(list[_Piece]).decode


def packed(batch: Batch) -> bytes:
    """A batch's tallies and pieces."""
    pieces = [
        _Piece(
            tallies=_packed_tallies(piece) if len(batch.pieces) > 1 else None,
            version=piece.version,
            part=piece.part,
            days=piece.days,
            zone=piece.zone,
            files=tuple(piece.files),
            merged_parts=piece.merged_parts,
            fingerprint=piece.fingerprint,
        )
        for piece in batch.pieces
    ]
    body = _encode(_Content(_packed_tallies(batch), batch.days, _encode(pieces)))
    return SIGNATURE + _checksum(body) + body


def unpacked(name: str, day: str, version: str | None, content: bytes) -> Batch:
    """The batch whose content `packed` gave. Damage raises a `ValueError`."""
    start = len(SIGNATURE) + _CHECKSUM_BYTES
    body = memoryview(content)[start:]
    if content[len(SIGNATURE) : start] != _checksum(body):
        raise ValueError("its checksum differs")
    stored = _decode_content(body)
    tally, extras = _unpacked_tallies(stored.tallies)
    pieces = _StoredPieces(stored.pieces, stored.tallies)
    return Batch(name, day, version, tally, extras, pieces=pieces, days=stored.days)


class _StoredPieces(Sequence[Piece]):
    """A batch's pieces, decoded when they are first used."""

    def __init__(self, content: bytes, whole: _Tallies) -> None:
        self._content, self._whole = content, whole

    @functools.cached_property
    def _pieces(self) -> list[Piece]:
        return [
            Piece(
                *_unpacked_tallies(stored.tallies or self._whole),
                version=stored.version,
                part=stored.part,
                days=stored.days,
                zone=stored.zone,
                files=stored.files,
                merged_parts=stored.merged_parts,
                fingerprint=stored.fingerprint,
            )
            for stored in _decode_pieces(self._content)
        ]

    def __len__(self) -> int:
        return len(self._pieces)

    def __iter__(self) -> Iterator[Piece]:
        return iter(self._pieces)

    @overload
    def __getitem__(self, index: int) -> Piece: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Piece]: ...
    def __getitem__(self, index: int | slice) -> Piece | Sequence[Piece]:
        return self._pieces[index]


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES, "little")


def _packed_tallies(counted: Batch | Piece) -> _Tallies:
    return _Tallies(_packed_counts(counted.tally), {name: _packed_counts(one) for name, one in counted.extras.items()})


def _unpacked_tallies(stored: _Tallies) -> tuple[BatchTally, dict[str, BatchTally]]:
    return _unpacked_counts(stored.tally), {name: _unpacked_counts(one) for name, one in stored.extras.items()}


def _packed_counts(tally: BatchTally) -> _Counts:
    account = tally.account.to_dict()
    values = account.pop("values")
    return _Counts(
        side=None if isinstance(tally, Tally) else tally.side,
        settings=_encode(tally.columns.to_dict()),
        values=_encode(values),
        cells=len(tally.cells),
        keys={name: (list(key.levels), _narrowest(key.codes)) for name, key in tally.cells.keys.items()},
        sums={name: _narrowest(amounts) for name, amounts in tally.cells.sums.items()},
        notes=tally.notes,
        files=tuple(tally.files),
        account=account if any(account.values()) else None,
        span=tally.span if isinstance(tally, Tally) else None,
        coarse=isinstance(tally, Tally) and tally.coarse,
        id_hash=HASH if tally.columns.id else None,
    )


def _unpacked_counts(stored: _Counts) -> BatchTally:
    if stored.id_hash not in (None, HASH):
        raise ValueError("its ids were hashed in another way")
    size = stored.cells
    cells = Cells(
        {name: Factor(_array(codes, size, np.intp), levels) for name, (levels, codes) in stored.keys.items()},
        {name: _array(amounts, size, np.float64) for name, amounts in stored.sums.items()},
    )
    account = Account(_values(stored.values))
    if stored.account is not None:
        rest = Account.from_dict(stored.account | {"values": {}})
        account = Account(account.values, rest.left_out, rest.census, rest.cut_offs)
    columns = _columns(stored.settings)
    if stored.side is not None:
        return _LOGS[stored.side](columns, cells, stored.notes, stored.files, account)  # type: ignore[index]
    return Tally(columns, cells, stored.span, stored.notes, stored.files, account, stored.coarse)


@functools.lru_cache(maxsize=256)
def _columns(settings: bytes) -> Columns:
    return Columns.restored(msgspec.msgpack.decode(settings))


@functools.lru_cache(maxsize=256)
def _values(values: bytes) -> Mapping[str, Meanings]:
    return msgspec.msgpack.decode(values, type=dict[str, dict[str, tuple[str, ...]]])


def _narrowest(numbers: np.ndarray) -> bytes:
    most = numbers.max()
    width = 1 if most < 1 << 8 else 2 if most < 1 << 16 else 4
    with np.errstate(invalid="ignore"):
        narrow = numbers.astype(_TYPES[width])
    is_exact = (narrow == numbers).all()
    return narrow.tobytes() if is_exact else numbers.astype(_TYPES[8]).tobytes()


def _array(content: bytes, size: int, dtype: type[np.generic]) -> np.ndarray:
    return np.frombuffer(content, _TYPES[len(content) // size]).astype(dtype)
