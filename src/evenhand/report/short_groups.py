"""Who falls short of four-fifths, in the words that every banner shares.

A banner gives the rule's own answer for every such group, and says how sure each is. One that named only the surest
would be read as clearing the others.
"""

from collections.abc import Iterable, Sequence

from evenhand.metrics.criteria import FOUR_FIFTHS
from evenhand.report.phrasing import ratio

MOST_NAMED = 10
_ROUNDING = 1e-12


def is_under(impact_ratio: float | None) -> bool:
    """Whether a ratio is under four-fifths. One of just 0.8 is not, however its division was rounded."""
    return impact_ratio is not None and impact_ratio < FOUR_FIFTHS - _ROUNDING


def with_ratio(name: str, impact_ratio: float | None, remark: str = "") -> str:
    """As in "Black (0.75)". The remark follows the figure."""
    return f"{name} ({ratio(impact_ratio or 0)}{remark})"


def some_groups(names: Sequence[str], most: int = 3) -> str:
    """Some groups in a sentence, each once, as in "A, B and 4 other groups"."""
    names = list(dict.fromkeys(names))
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} other groups"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def every_group(names: Iterable[str]) -> str:
    """All of some groups, unless they are too many to read."""
    return some_groups(list(names), MOST_NAMED)
