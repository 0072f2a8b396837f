"""A limit that needs labels looks back for them, perhaps to a version of the model that no longer runs."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evenhand.data.tally import Tally
from evenhand.errors import listing
from evenhand.monitor.assembling import pieces_of
from evenhand.monitor.status import RecentReading
from evenhand.monitor.store import Batch
from evenhand.parts import changed

_FEWEST_LABELS = 100
"""With fewer of its own among another version's, a version has no real part in a figure."""


def held_to_running_versions(reading: RecentReading, pooled: Sequence[Batch], latest: Batch) -> RecentReading:
    """A reading of the `pooled` batches, which is no pass if a version of the `latest` has hardly a label in them."""
    if not reading.labelled or latest.version is None or reading.estimate.value is None:
        return reading
    labels: Counter[str | None] = Counter()
    for batch in pooled:
        for version, rows in _labelled_rows(batch):
            labels[version] += rows
    running = {version for version, _ in _labelled_rows(latest) if version}
    unmeasured = sorted(version for version in running if labels[version] < _FEWEST_LABELS)
    others = [version for version, rows in labels.items() if rows and version not in unmeasured]
    if not unmeasured or not others:
        return reading
    doubt = (
        f"It is unmeasured for the running {_named(unmeasured)}, for want of labels. "
        f"The figure is that of {_named(others)}."
    )
    return changed(
        reading,
        verdict="inconclusive" if reading.verdict == "pass" else reading.verdict,
        text=f"{reading.text} {doubt}",
        is_partly_measured=True,
        doubts=(doubt, *reading.doubts),
    )


def _labelled_rows(batch: Batch) -> Iterator[tuple[str | None, int]]:
    """Each version of a batch with its labelled rows. Pieces are decoded only where several versions decided."""
    is_mixed = " + " in (batch.version or "")
    for part in pieces_of(batch) if is_mixed else [batch]:
        if isinstance(part.tally, Tally):
            yield part.version, int(part.tally.cells.sums["n"][part.tally.has_label()].sum())


def _named(versions: Sequence[str | None]) -> str:
    return listing(f"version {version}" if version else "an unnamed version" for version in versions)
