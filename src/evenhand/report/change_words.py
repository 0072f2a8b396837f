"""Words for a change of model: how the new one uses a protected attribute, and how sure a difference is."""

import re

from evenhand.errors import percentage_points
from evenhand.parts import Estimate
from evenhand.report.phrasing import span

_USES = {
    "only to compare models": "does not use {}, in training or to decide",
    "in training only": "uses {} in training, but not to decide",
    "inferred from the features": "estimates each person's {} from their other data, and uses that estimate to decide",
    "at decision time": "uses each person's {} to decide",
}
_METHODS = {
    "constrained": "trained again, with a limit on the gap between groups",
    "group_thresholds": "given a threshold for each group",
    "blind_thresholds": "given thresholds that rest on an estimate of each person's group",
    "exponentiated_gradient": "trained several times, and each decision is drawn from that mix",
    "reject_option": "changed so that its close decisions favour the group that is worse off",
}
_METHOD_AT_LIMIT = re.compile(r"(\w+) at (ratio )?(\d*\.?\d+)")


def meaning_of(candidate: str) -> str:
    """A sentence on the name that a search gave to one of its own methods. It is empty for any other name."""
    found = _METHOD_AT_LIMIT.fullmatch(candidate)
    if found is None or found[1] not in _METHODS:
        return ""
    method, is_ratio, limit = found.groups()
    aim = f"a ratio of at least {limit}" if is_ratio else f"a gap of at most {percentage_points(float(limit))}"
    return f'"{candidate}" means that the model was {_METHODS[method]}. Its aim was {aim}.'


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
