"""Stored batches under today's policy, as far as counts allow."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from evenhand.data.columns import Columns, Values
from evenhand.data.outcomes import answer_of
from evenhand.data.same import by_folded_value
from evenhand.data.saved import reread
from evenhand.data.tally import LABEL, Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, flags, quoted
from evenhand.govern.policy import Policy
from evenhand.monitor.log_meaning import with_policys_relevance
from evenhand.monitor.store import Batch, BatchTally, Store


def read_batches(store: Store, policy: Policy, start: int = 0, stop: int | None = None) -> Iterator[Batch]:
    """The stored batches from the place `start` to before `stop`, as they are read today."""
    batches = _batches_with(policy.columns, store.batches(start, stop))
    return (with_policys_relevance(batch, policy) for batch in batches) if policy.ranking else batches


def _batches_with(columns: Columns, batches: Iterable[Batch]) -> Iterator[Batch]:
    # Most batches are alike in all that their reading depends on, and need no change. One of them speaks for the rest.
    unchanged: dict[Hashable, tuple[Batch, bool]] = {}
    for batch in batches:
        likeness = tuple(map(_likeness, (batch.tally, *batch.extras.values())))
        if likeness in unchanged:
            _, read_otherwise = unchanged[likeness]
            yield replace(batch, read_otherwise=True) if read_otherwise else batch
            continue
        today = as_read_today(batch, columns)
        pairs = zip((batch.tally, *batch.extras.values()), (today.tally, *today.extras.values()), strict=True)
        if all(after.cells is before.cells and after.columns == before.columns for before, after in pairs):
            unchanged[likeness] = batch, today.read_otherwise  # The batch is kept so that its ids stay its own.
        yield today


def _likeness(tally: BatchTally) -> Hashable:
    """All that the reading of a tally depends on. Stored tallies with equal settings share the same objects."""
    keys = tally.cells.keys
    levels = tuple(tuple(keys[name].levels) for name in (*tally.columns.keys, LABEL) if name in keys)
    return id(tally.columns), id(tally.account.values), levels


def as_read_today(batch: Batch, columns: Columns) -> Batch:
    """A stored batch with today's groups and directions. One whose counts mean something else is refused."""
    tally = _reread(batch.tally, columns)
    extras = {name: _reread(extra, columns) for name, extra in batch.extras.items()}
    if not isinstance(tally, Tally):  # A recommender's log has no outcomes to read otherwise.
        return replace(batch, tally=tally, extras=extras)
    if conflict := _conflict(tally, columns):
        raise InputError(
            f'The stored batch "{batch.name}" was counted {conflict}, and its rows are not kept. Nothing was changed. '
            f"Restore the policy, add the whole history again with --time and {flags('replace', True)}, or start a "
            "new store."
        )
    return replace(batch, tally=tally, extras=extras, read_otherwise=_may_differ(tally, columns))


def is_counted_otherwise(tally: BatchTally, columns: Columns) -> bool:
    """Whether a stored tally no longer fits the policy, and can only be replaced."""
    try:
        today = _reread(tally, columns)
    except InputError:
        return True
    return isinstance(today, Tally) and _conflict(today, columns) is not None


def _folded(setting: Values) -> dict[str, set[str]]:
    return {fold(column): set(map(fold, values)) for column, values in setting.items() if values}


def _beyond(one: Values, other: Values) -> dict[str, set[str]]:
    """The values that one setting names and the other does not, by column."""
    known = _folded(other)
    extra = {column: values - known.get(column, set()) for column, values in _folded(one).items()}
    return {column: values for column, values in extra.items() if values}


def _reread(tally: BatchTally, columns: Columns) -> BatchTally:
    own = tally.columns
    # Placeholders that were kept as groups can still be merged, and more groups can still be left out.
    missing = {name: values for name, values in own.missing.items() if values}
    withdrawn = _beyond(own.exclude, columns.exclude)
    exclude = {
        name: values
        for name, values in own.exclude.items()
        if name not in own.keys or name in own.bins or fold(name) in withdrawn
    }
    # A direction is a fact about one column, so it says nothing of batches that had another label.
    direction = columns.label_direction if fold(own.label) == fold(columns.label) else None
    stored = replace(tally, columns=replace(own, missing=missing, exclude=exclude))
    return reread(stored, replace(columns, label_direction=direction, score_direction=None))


def _outcomes(columns: Columns) -> set[str]:
    return {fold(name) for name in (columns.decision, columns.selected, columns.label, columns.score) if name}


def _conflict(tally: Tally, columns: Columns) -> str | None:
    """How a tally that was read again surely differs from what the policy would count, if it does."""
    own = tally.columns
    if _folded(own.where) != _folded(columns.where):
        return "with another `where`"
    turned = (own.score_direction == "opposite") != (columns.score_direction == "opposite")
    if turned and fold(own.score) == fold(columns.score):
        return "with the other score_direction"
    if own.label_direction == "opposite" and columns.label_direction is None and fold(own.label) == fold(columns.label):
        return 'with label_direction = "opposite", where the policy now states neither direction'
    for name in own.groups:
        if own.has_placeholders(name) and not columns.has_placeholders(name):
            return f'with the placeholders of "{name}" as missing'
    for name in own.keys:
        asked = by_folded_value(columns.same_in(name))
        for value, group in (own.same_in(name) or {}).items():
            if name in columns.keys and fold(asked.get(fold(value), value)) != fold(group):
                return f'with "{value}" of "{name}" as "{group}"'
    renamed = _outcomes(own) - _outcomes(columns)
    for column, values in _beyond(own.exclude, columns.exclude).items():
        if column not in renamed:
            return f'without the rows in which "{column}" is {quoted(sorted(values))}'
    for column, values in _beyond(own.missing, columns.missing).items():
        if column in map(fold, own.named) and column not in renamed:
            return f'with {quoted(sorted(values))} in "{column}" as missing'
    for column, values in _beyond(columns.exclude, own.exclude).items():
        if column not in _outcomes(columns):
            return f'with any rows in which "{column}" is {quoted(sorted(values))}'
    for column, values in _newly_named(own, columns):
        answers = _answers_counted(tally, column) or set()
        counted = answers.intersection(map(answer_of, values))
        if counted:
            return f'with {quoted(sorted(counted))} in "{column}" as an answer'
    return None


def _newly_named(own: Columns, columns: Columns) -> list[tuple[str, set[str]]]:
    """The values that the policy calls missing or excludes, and that a tally's own columns were counted without."""
    added = [*_beyond(columns.missing, own.missing).items(), *_beyond(columns.exclude, own.exclude).items()]
    return [(column, values) for column, values in added if column in map(fold, own.named)]


def _answers_counted(tally: Tally, column: str) -> set[str] | None:
    """The values of a decision or a label that went into a tally, if it says."""
    if column == fold(tally.columns.label) and not tally.has_label().any():
        return set()
    for name, meanings in tally.account.values.items():
        if fold(name) == column and name not in tally.columns.keys:
            return {answer_of(value) for side in ("positive", "negative") for value in meanings.get(side, ())}
    return None


def _may_differ(tally: Tally, columns: Columns) -> bool:
    return any(_answers_counted(tally, column) is None for column, _ in _newly_named(tally.columns, columns))
