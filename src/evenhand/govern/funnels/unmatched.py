"""Statuses that were named and that no row has. They may be in another column, which would then go unread."""

import math
from collections.abc import Sequence

from evenhand.data.source import Source
from evenhand.data.value_search import columns_holding
from evenhand.data.values import fold, number_of
from evenhand.errors import InputError, option, quoted
from evenhand.govern.funnels.progress import Progress, stage_of
from evenhand.govern.funnels.stages import Stages


def checked_unmatched(source: Source, progress: Progress, stages: Stages, status: str) -> list[str]:
    """Refuse a status that only another column holds, and give a note on an undecided one that is nowhere."""
    furthest = stage_of(progress.applications.cells).max()
    # A stage's own name need not be a status. It is missed only if nobody got that far.
    named = dict.fromkeys([*stages.statuses, *stages.names[furthest + 1 :]])
    found = set(map(fold, [*progress.statuses, *progress.dispositions]))
    unmatched = [word for word in named if fold(word) not in found]
    read = [status, *filter(None, [stages.disposition])]
    # Any column of numbers would hold a code such as 3.
    if words := [word for word in unmatched if not math.isfinite(number_of(word))]:
        everyone = source.selection.before_missing if source.selection else source
        for word, holders in columns_holding(everyone, words).items():
            if set(map(fold, holders)) & set(map(fold, read)):
                unmatched.remove(word)  # Its rows were left out.
            elif holders:
                raise _in_another_column(word, holders, read)
    undecided = [word for word in unmatched if stages.places[fold(word)].undecided]
    if not undecided:
        return []
    return [f"undecided names {quoted(undecided)}, but no row of {quoted(read)} has that status. Check its spelling."]


def _in_another_column(word: str, holders: Sequence[str], read: Sequence[str]) -> InputError:
    fix = option("disposition", holders[0])
    if len(read) > 1:
        fix += f' in place of "{read[1]}"'
    return InputError(
        f'"{word}" is in no row of {quoted(read)}, but it is in {quoted(holders)}. If "{holders[0]}" says how each '
        f'application ended, give {fix}. Otherwise leave "{word}" out.'
    )
