"""The layout of a sample size."""

from evenhand.assess.auditing.sample_size import SampleSize
from evenhand.report.blocks import Document, Text

_GOALS = {
    "detect": "detect the gap",
    "pass": "confirm that the limit is met",
    "fail": "show that the limit is broken",
}


def layout(result: SampleSize) -> Document:
    """One or two sentences."""
    given = result.settings
    where = "in each group" if given.allocation == 1 else "in the first group"
    text = (
        f"It takes {result.per_group:,} people {where} ({result.total:,} in all) to {_GOALS[result.goal]}, "
        f"{given.power:.0%} of the time."
    )
    if result.per_group_in_audit != result.per_group:
        text += f" That is for a z test. An audit's interval keeps a margin, and needs {result.per_group_in_audit:,}."
    subtitle = f"True rates of {given.rate:g} and {given.other:g}, at {100 * given.confidence:g}% confidence."
    return Document("Sample size", subtitle, [Text(text)])
