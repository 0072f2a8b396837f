"""A recommender's stored batches, kept to the policy's kind of relevance.

Hit rate, NDCG and recall mean one thing with a table of relevant pairs and another with a column of the log, where a
list with nothing relevant is a miss. Earlier releases left such lists out. A store may hold all three.
"""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.errors import flags, listing
from evenhand.govern.measures import Side
from evenhand.govern.policy import Policy
from evenhand.monitor.store import Batch
from evenhand.ranking.tallies import UserTally

_MOST_NOTES = 8


def with_policys_relevance(batch: Batch, policy: Policy) -> Batch:
    """A stored batch in which users who were counted in another way are not measured on relevance."""
    users = batch.tally_for(Side.USERS)
    if not isinstance(users, UserTally) or not (policy.ranking and policy.ranking.relevant):
        return batch
    if not users.counted_otherwise(logged=policy.relevance_is_logged):
        return batch
    users = users.only(logged=policy.relevance_is_logged)
    return replace(batch, tally=users, extras={**batch.extras, Side.USERS.value: users}, read_otherwise=True)


def counted_otherwise_note(batches: Sequence[str]) -> str:
    """The note on batches that `with_policys_relevance` changed."""
    return (
        "These batches were counted with another kind of relevance, or by a release that left out lists with nothing "
        f"relevant: {listing(batches, 4)}. They take no part in hit rate, NDCG and recall until they are added again "
        f"with {flags('replace', True)}."
    )


def notes_of_added(batches: Sequence[Batch]) -> list[str]:
    """The notes from counting some new batches. A log is counted period by period, so its counts are summed here."""
    tallies = [batch.tally for batch in batches if isinstance(batch.tally, UserTally)]
    if len(tallies) < 2:
        return list(batches[0].tally.notes)
    own = [
        (batch.name, note)
        for batch, tally in zip(batches, tallies, strict=True)
        for note in tally.notes
        if note not in tally.left_out_notes()
    ]
    batches_with: dict[str, list[str]] = {}
    for name, note in own:
        batches_with.setdefault(note, []).append(name)
    notes = [
        note if len(names) == len(batches) else f"In {listing(names, 3)}: {note}"
        for note, names in batches_with.items()
    ]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"The batches have {len(notes) - _MOST_NOTES:,} more such notes."]
    totals = UserTally.pool(tallies).left_out_notes()
    return [*(f"Over the {len(batches):,} batches, with a user counted once in each: {one}" for one in totals), *notes]
