"""Putting batches into a store, so that nobody is counted twice and nobody is lost."""

from dataclasses import replace

from evenhand.errors import InputError
from evenhand.govern.policy import Policy
from evenhand.monitor.placing import refuse_overlap
from evenhand.monitor.repeats import CONFLICTS, Repeat, repeat_of
from evenhand.monitor.rereading import as_read_today
from evenhand.monitor.status import BatchOutcome
from evenhand.monitor.store import Batch, Store


def write_batch(store: Store, policy: Policy, batch: Batch, position: str, overwrite: bool) -> BatchOutcome:
    """Store a batch, and say what became of it."""
    old = store.batch(batch.name)
    if old is None:
        refuse_overlap(store, batch.name)
        store.write_batch(replace(batch, version=batch.version or policy.model.version), position)
        return "added"

    repeat = _repeat(policy, old, batch, overwrite)
    if repeat in CONFLICTS and not overwrite:
        raise InputError(f'Nothing was changed. Under the name "{batch.name}" the store has {CONFLICTS[repeat]}.')
    if repeat is Repeat.SAME and not overwrite:
        return "unchanged"
    store.write_batch(replace(batch, version=batch.version or old.version), position)
    return "labels updated" if repeat is Repeat.MORE_LABELS else "replaced"


def _repeat(policy: Policy, old: Batch, new: Batch, overwrite: bool) -> Repeat:
    try:
        return repeat_of(as_read_today(old, policy.columns), new)
    except InputError:
        if overwrite:  # Replacing is how a batch that no longer fits the policy is mended.
            return Repeat.OTHER_DATA
        raise
