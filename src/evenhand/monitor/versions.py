"""Which stored people to put side by side: those of two versions, or a recommender's in two periods."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from evenhand.data.values import fold
from evenhand.errors import InputError, closest, listing, option, plural, quoted
from evenhand.govern.policy import Policy
from evenhand.monitor.assembling import pieces_of
from evenhand.monitor.pieces import Piece
from evenhand.monitor.rereading import as_read_today
from evenhand.monitor.side_by_side import SideBySide, side_by_side
from evenhand.monitor.store import Batch

_HOW_TO_RECORD = (
    f"Add batches with {option('version_column', 'COLUMN')}, or each version's rows with its own --version and --part."
)
_HOW_TO_COMPARE = "To compare their periods, use `evenhand explain` with --store."


def versions_side_by_side(
    policy: Policy, batches: Iterable[Batch], champion: str | None, canary: str | None
) -> SideBySide:
    """Two versions, on the days on which both decided, so that neither is judged on other days' applicants."""
    occasions = [occasion for batch in batches for occasion in _occasions(batch)]
    is_recorded = policy.monitor.version_column is not None
    champion, canary = _chosen([pieces for _, pieces in occasions], champion, canary, is_recorded=is_recorded)
    sides: dict[str, list[Batch]] = {champion: [], canary: []}
    alone = 0
    for batch, pieces in occasions:
        own = [(piece.version, piece) for piece in pieces if piece.version is not None and piece.version in sides]
        if {version for version, _ in own} != sides.keys():
            alone += sum(piece.tally.n for _, piece in own)
            continue
        for version, piece in own:
            counted = Batch(batch.name, batch.day, version, piece.tally, piece.extras)
            sides[version].append(as_read_today(counted, policy.columns))
    if not sides[champion]:
        raise InputError(f'"{champion}" and "{canary}" never decided at the same time here. {_HOW_TO_COMPARE}')
    notes = ["A difference is due to the version only if people were sent to each at random."]
    if alone:
        notes.append(f"Days or batches on which only one of them decided are left out, with {plural(alone, 'row')}.")
    return side_by_side(policy, "versions", (champion, sides[champion]), (canary, sides[canary]), notes)


def periods_side_by_side(policy: Policy, before: Sequence[Batch], after: Sequence[Batch]) -> SideBySide:
    """Which of a recommender's groups fared otherwise in a later period."""
    notes = ["The intervals allow for which users came, and not for how much one period usually differs from the next."]
    earlier, later = (sorted({batch.version for batch in run if batch.version}) for run in (before, after))
    if earlier and later and earlier != later:
        notes.insert(0, f"The model's version changed from {listing(earlier)} to {listing(later)}.")
    return side_by_side(policy, "periods", (_name_of(before), before), (_name_of(after), after), notes)


def _name_of(batches: Sequence[Batch]) -> str:
    return " to ".join(dict.fromkeys([batches[0].name, batches[-1].name]))


def _occasions(batch: Batch) -> list[tuple[Batch, list[Piece]]]:
    """A batch's pieces by day, or all together if their days are not known one by one."""
    pieces = pieces_of(batch)
    has_single_days = all(len(piece.days) == 1 for piece in pieces)
    by_day: dict[tuple[str, ...], list[Piece]] = defaultdict(list)
    for piece in pieces:
        by_day[piece.days if has_single_days else ()].append(piece)
    return [(batch, together) for together in by_day.values()]


def _without_overlap(versions: Sequence[str], *, is_recorded: bool) -> str:
    """What to do if no versions ran together. `is_recorded` says that the policy names a column for them."""
    if len(versions) > 1:
        return f"It has {quoted(versions)}. {_HOW_TO_COMPARE}"
    if versions and is_recorded:
        return f"It has only {quoted(versions)}."
    return _HOW_TO_RECORD


def _chosen(
    occasions: Sequence[Sequence[Piece]], champion: str | None, canary: str | None, *, is_recorded: bool
) -> tuple[str, str]:
    """The versions as stored. Those that are not named come from the latest time that several ran together."""
    stored = {fold(piece.version): piece.version for pieces in occasions for piece in pieces if piece.version}
    for name in filter(None, (champion, canary)):
        if fold(name) not in stored:
            advice = closest(name, stored.values()) if stored else _HOW_TO_RECORD
            raise InputError(f'No batch of this period has the version "{name}". {advice}')
    champion, canary = stored.get(fold(champion)), stored.get(fold(canary))
    if champion and canary:
        if champion == canary:
            raise InputError(f'The champion and the canary are both "{champion}". Name two versions.')
        return champion, canary

    named = {champion, canary} - {None}
    running = [{piece.version for piece in pieces if piece.version} for pieces in occasions]
    together = [versions for versions in running if len(versions) > 1 and named <= versions]
    if not together:
        advice = _without_overlap(list(stored.values()), is_recorded=is_recorded)
        raise InputError(f"No two versions decided at the same time in this period. {advice}")
    if len(together[-1]) > 2:
        raise InputError(
            f"The versions {listing(sorted(together[-1]))} ran together. Name two: --champion and --canary."
        )
    # The champion is the one that was there first, or else the one that had more people when the other came.
    arrival = next(pieces for pieces, versions in zip(occasions, running, strict=True) if versions & together[-1])
    people: Counter[str | None] = Counter()
    for piece in arrival:
        people[piece.version] += piece.tally.n
    older, newer = sorted(together[-1], key=lambda version: (-people[version], version))
    return (newer, older) if champion == newer or canary == older else (older, newer)
