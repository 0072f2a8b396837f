"""Words for a change of model: how the new one uses a protected attribute, and how sure a difference is."""

from evenhand.parts import Estimate
from evenhand.report.phrasing import span

_USES = {
    "only to compare models": "does not use {}, in training or to decide",
    "in training only": "uses {} in training, but not to decide",
    "inferred from the features": "estimates each person's {} from their other data, and uses that estimate to decide",
    "at decision time": "uses each person's {} to decide",
}


def use_of(attribute_use: str, attribute: str) -> str:
    """What follows "the model", as in "uses age in training, but not to decide"."""
    if attribute_use not in _USES:
        return f"uses {attribute} {attribute_use}"
    return _USES[attribute_use].format(attribute)


def how_sure(subject: str, change: Estimate) -> str:
    """The interval of a change in a rate, and whether it rules out no change."""
    may_be_chance = (change.low or 0) <= 0 <= (change.high or 0)
    verdict = "so it may be none" if may_be_chance else "so chance does not explain it"
    return f"{subject} is {span(change, _signed_points)} points, {verdict}."


def _signed_points(value: float) -> str:
    return f"{100 * value:+z.1f}"
