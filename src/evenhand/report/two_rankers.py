"""Each group's figure under a candidate recommender and under the one in use."""

from evenhand.govern.checks import LimitCheck
from evenhand.report.blocks import Block, Section, Table
from evenhand.report.phrasing import Style, percent, points, with_interval
from evenhand.report.vocabulary import Vocabulary

_CAPTION = "The change is the candidate's figure less that of the one in use. Its interval pairs users who are in both."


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
