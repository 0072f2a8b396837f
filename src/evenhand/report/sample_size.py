"""The layout of a sample size."""

from evenhand.assess.auditing.sample_size import SampleSize
from evenhand.report.blocks import Banner, Document
from evenhand.report.phrasing import points, ratio

_GOALS = {
    "detect": "detect the gap",
    "pass": "confirm that the limit is met",
    "fail": "show that the limit is broken",
}


def layout(result: SampleSize) -> Document:
    """The number of people, and what it rests on."""
    given = result.settings
    where = "in each group" if given.allocation == 1 else "in the first group"
    text = (
        f"It takes {result.per_group:,} people {where} ({result.total:,} in all) to {_GOALS[result.goal]}, "
        f"{given.power:.0%} of the time."
    )
    conditions = []
    if given.min_ratio is not None:
        conditions.append(f"The limit is a ratio of at least {ratio(given.min_ratio)} between the two rates.")
    if given.max_difference is not None:
        conditions.append(f"The limit is a gap of at most {points(given.max_difference)} points.")
    if result.per_group_in_audit != result.per_group:
        conditions.append(
            f"That is for a z test. An audit's interval keeps a margin, and needs {result.per_group_in_audit:,}."
        )
    subtitle = (
        f"If the true rates are {100 * given.rate:g}% and {100 * given.other:g}%, at {100 * given.confidence:g}% "
        "confidence."
    )
    return Document("Sample size", subtitle, [], opening=[Banner("", text, conditions)])
