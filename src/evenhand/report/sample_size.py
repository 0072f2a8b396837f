"""The layout of a sample size."""

from evenhand.parts import Json
from evenhand.report.blocks import Document, Text


def layout(data: Json) -> Document:
    """One or two sentences."""
    given = data["settings"]
    goal = {
        "detect": "detect the gap",
        "pass": "confirm that the limit is met",
        "fail": "show that the limit is broken",
    }[data["goal"]]
    where = "in each group" if given["allocation"] == 1 else "in the first group"
    text = (
        f"It takes {data['per_group']:,} people {where} ({data['total']:,} in all) to {goal}, {given['power']:.0%} of "
        f"the time."
    )
    if data["per_group_in_audit"] != data["per_group"]:
        text += f" That is for a z test. An audit's interval keeps a margin, and needs {data['per_group_in_audit']:,}."
    subtitle = f"True rates of {given['rate']:g} and {given['other']:g}, at {100 * given['confidence']:g}% confidence."
    return Document("Sample size", subtitle, [Text(text)])
