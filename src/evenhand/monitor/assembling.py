"""From pieces to a batch, and back."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.assess.change.periods import counted_alike
from evenhand.data.columns import Columns
from evenhand.data.tally import Tally
from evenhand.monitor.pieces import Piece, files_of, version_of
from evenhand.monitor.rereading import as_read_today
from evenhand.monitor.store import Batch, BatchTally


def pieces_of(batch: Batch) -> Sequence[Piece]:
    """A batch's pieces. One that was stored before pieces were kept is a single one, of no known days."""
    return batch.pieces or [Piece(batch.tally, batch.extras, batch.version, files=batch.tally.files)]


def with_pieces(batch: Batch, pieces: Sequence[Piece]) -> Batch:
    """A batch that records its pieces, given that its tallies are already their sum."""
    days = tuple(sorted({day for piece in pieces for day in piece.days}))
    is_dated = all(piece.days for piece in pieces)
    return replace(
        batch, version=version_of(pieces), files=files_of(pieces), pieces=tuple(pieces), days=days if is_dated else ()
    )


def assembled(like: Batch, pieces: Sequence[Piece], columns: Columns) -> Batch:
    """The batch of another's name and day that holds just these pieces, as they are read today."""
    each = [as_read_today(Batch(like.name, like.day, one.version, one.tally, one.extras), columns) for one in pieces]
    # The sum takes the settings of the last, which must not hide that some have labels, or were read otherwise.
    each.sort(key=lambda one: (one.read_otherwise, one.tally.columns.label is not None))
    last = each[-1]
    extras = {
        name: _summed([one.extras[name] for one in each])
        for name, extra in last.extras.items()
        if all(name in one.extras and one.extras[name].columns.bins == extra.columns.bins for one in each)
    }
    return with_pieces(replace(last, tally=_summed([one.tally for one in each]), extras=extras), pieces)


def _summed(tallies: Sequence[BatchTally]) -> BatchTally:
    """Tallies as one, though a column's name or the threshold may have changed between them."""
    if len(tallies) == 1:  # Pooling would forget how many different ids it has.
        return tallies[0]
    decisions = [tally for tally in tallies if isinstance(tally, Tally)]
    alike: Sequence[BatchTally] = counted_alike(decisions) if decisions else tallies
    return alike[-1].pool([replace(tally, columns=alike[-1].columns) for tally in alike])  # type: ignore[misc]
