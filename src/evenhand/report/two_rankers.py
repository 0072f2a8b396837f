"""Each group's figure under a candidate recommender and under the one in use."""

from collections.abc import Sequence

from evenhand.errors import listing
from evenhand.govern.checks import LimitCheck
from evenhand.govern.measures import MEASURES, Side
from evenhand.metrics.catalogue import title_of
from evenhand.report.blocks import Block, Section, Table
from evenhand.report.phrasing import Style, percent, points, with_interval
from evenhand.report.vocabulary import Vocabulary

_CAPTION = "The change is the candidate's figure less that of the one in use. Its interval pairs users who are in both."
_MOST_NAMED = 4


def ranker_sections(check: LimitCheck, title: str, words: Vocabulary) -> list[Block]:
    """A section for a recommender's check against its incumbent, and nothing for any other."""
    if check.incumbent is None or not check.incumbent.groups:
        return []
    in_points = check.incumbent.in_points
    number: Style = "{:z.3f}".format
    rows = [
        [
            words.row(one.group),
            *(with_interval(own, percent if in_points else number) for own in (one.incumbent, one.candidate)),
            with_interval(one.change, points if in_points else number),
        ]
        for one in check.incumbent.groups
    ]
    header = ["Group", "In use", "Candidate", "Change, in points" if in_points else "Change"]
    return [Section(f"{title}, under each recommender", [Table(header, rows, _CAPTION)])]


def worse_served(checks: Sequence[LimitCheck], words: Vocabulary) -> list[str]:
    """A line for each measure in which users surely lose, since a gap can narrow by everyone faring worse."""
    lines: dict[str, str] = {}
    for check in sorted(checks, key=lambda check: len(check.by)):
        measure = MEASURES.get(check.criterion)
        if check.incumbent is None or measure is None or measure.side is not Side.USERS:
            continue
        fallen = [one for one in check.incumbent.groups if (one.change.high or 0) < 0]
        fallen.sort(key=lambda one: one.change.value or 0)
        style: Style = percent if check.incumbent.in_points else "{:.3f}".format
        falls = [
            f"{words.group(one.group)} (from {style(one.incumbent.value or 0)} to {style(one.candidate.value or 0)})"
            for one in fallen
        ]
        if falls:
            lines.setdefault(
                check.criterion,
                f"The {title_of(check.criterion)} is lower than under the model in use for "
                f"{listing(falls, _MOST_NAMED)}. The limit is on the gap between groups, and not on that fall.",
            )
    return list(lines.values())
