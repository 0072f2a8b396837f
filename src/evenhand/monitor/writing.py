"""Putting batches into a store, so that nobody is counted twice and nobody is lost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evenhand.errors import InputError, closest
from evenhand.govern.policy import Policy
from evenhand.monitor.assembling import assembled, pieces_of, with_pieces
from evenhand.monitor.merging import Export, Merge
from evenhand.monitor.placing import position_of, refuse_other_zone, refuse_overlap, refuse_same_bytes
from evenhand.monitor.status import BatchOutcome, Replacement
from evenhand.monitor.store import Batch, Store


@dataclass(frozen=True)
class Written:
    """What became of the batches that were given."""

    outcomes: Mapping[str, BatchOutcome]
    appended: Sequence[Batch] | None
    """The batches that now follow the earlier history, in order. None if that history itself has changed."""
    replaced: tuple[Replacement, ...]


def write_batches(store: Store, policy: Policy, batches: Sequence[Batch], overwrite: bool) -> Written:
    """Store batches. One whose name is taken is merged with the stored one, or refused."""
    refuse_same_bytes(store, batches)
    if not overwrite:
        refuse_other_zone(store, batches)
    stored = {batch.name: store.batch(batch.name) for batch in batches}
    refuse_overlap(store, [name for name, old in stored.items() if old is None])
    merges = {new.name: Merge(policy, old, new, overwrite) for new in batches if (old := stored[new.name])}
    export = Export.of(batches, merges.values())

    outcomes: dict[str, BatchOutcome] = {}
    appended: list[Batch] = []
    replaced: list[Replacement] = []
    past_has_changed = False
    last = store.last_position()
    for batch in batches:
        position = position_of(batch.name, last)
        if batch.name in merges:
            outcomes[batch.name], merged = merges[batch.name].result(export)
            if outcomes[batch.name] != "unchanged":
                store.write_batch(merged, position)
                past_has_changed = True
            if outcomes[batch.name] == "replaced":
                replaced.append(merges[batch.name].replacement(merged))
            continue
        outcomes[batch.name] = "added"
        new = _with_version(batch, policy.model.version)
        store.write_batch(new, position)
        appended.append(new)
        past_has_changed |= position < last
        last = max(last, position)
    return Written(outcomes, None if past_has_changed else appended, tuple(replaced))


def remove_part(store: Store, policy: Policy, name: str, part: str) -> bool:
    """Take a part or a day out of a stored batch. If it is all that the batch holds, do nothing and return False."""
    batch = store.batch(name)
    assert batch is not None
    pieces = pieces_of(batch)
    kept = [piece for piece in pieces if piece.part != part]
    if len(kept) == len(pieces):
        kept = [piece for piece in pieces if piece.days != (part,)]
    if len(kept) == len(pieces):
        days = [piece.days[0] for piece in pieces if len(piece.days) == 1]
        known = list(dict.fromkeys([*filter(None, (piece.part for piece in pieces)), *days]))
        advice = closest(part, known) if known else "It was added whole, so it can only be removed or replaced whole."
        raise InputError(f'The batch "{name}" has no part or day "{part}". {advice}')
    if kept:
        store.write_batch(assembled(batch, kept, policy.columns), position_of(name, store.last_position()))
    return bool(kept)


def _with_version(batch: Batch, version: str | None) -> Batch:
    if version is None or batch.version is not None:
        return batch
    return with_pieces(batch, [replace(piece, version=version) for piece in batch.pieces])
