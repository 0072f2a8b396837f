"""What the size of some batches counts: rows, or for a recommender its users or impressions."""

from evenhand.errors import plural
from evenhand.monitor.store import BatchTally
from evenhand.ranking.tallies import CreatorTally, Side, UserTally


def side_of(tally: BatchTally) -> Side | None:
    """The side of a recommender that a tally counts, or None for a tally of decisions."""
    if isinstance(tally, UserTally):
        return "users"
    return "creators" if isinstance(tally, CreatorTally) else None


def size_in_words(n: int, side: Side | None) -> str:
    """A size with its unit."""
    if side == "users":
        return f"{plural(n, 'user')} (each counted once a period)"
    return plural(n, "impression" if side == "creators" else "row")
