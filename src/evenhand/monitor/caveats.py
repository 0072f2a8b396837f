"""The notes on what the alarms leave out."""

from evenhand.errors import listing, plural
from evenhand.metrics.inferred import NEITHER_NEED_BE_RIGHT
from evenhand.monitor.alarms import Alarms
from evenhand.monitor.log_meaning import counted_otherwise_note


def caveats_of(alarms: Alarms) -> list[str]:
    """What the alarms cannot vouch for."""
    followed = {check.limit.key for check in alarms.checks}
    notes = [
        f"{limit.key} cannot be followed batch by batch, so only the gate checks it."
        for limit in alarms.policy.limit
        if limit.key not in followed
    ]
    if alarms.policy.data.probabilities:
        notes.append(
            "An alert needs both estimators, so a gap that only one of them shows raises none. It gets a warning "
            f"once that one is surely outside the limit. {NEITHER_NEED_BE_RIGHT}"
        )
    if alarms.state.read_otherwise and alarms.policy.ranking:
        notes.append(counted_otherwise_note(alarms.state.read_otherwise))
    elif alarms.state.read_otherwise:
        notes.append(
            "These batches were counted before the policy named some of its missing or excluded values, and may hold "
            f"such rows: {listing(alarms.state.read_otherwise, 4)}. If they do, add them again with --replace."
        )
    if alarms.state.batches_without_ids:
        notes.append(
            f"The id was not counted in {plural(alarms.state.batches_without_ids, 'batch', 'batches')}. There, and in "
            "any figure that pools such a batch, each row was taken as a different person. To allow for repeats, add "
            "them again with the id column and --replace."
        )
    return notes
