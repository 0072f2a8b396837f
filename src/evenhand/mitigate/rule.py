"""A threshold for each group, in a form that can be read, saved and applied without the model."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evenhand.data.arrays import attribute_columns
from evenhand.errors import InputError
from evenhand.metrics.table import Group, group_name
from evenhand.mitigate.base import check_rows, known_groups
from evenhand.mitigate.draws import decide
from evenhand.output import PathLike, json_text, stored, write_text
from evenhand.result import Json, finite
from evenhand.stats.bounds import Bools, Floats, Ints

FORMAT = 1
Steps = tuple[tuple[float, float], ...]
"""Rising (score, chance) pairs: from that score up, that chance of a positive decision. Below the first, none."""


@dataclass(frozen=True)
class ThresholdRule:
    """Each group's thresholds.

    Attributes
    ----------
    keyed_on : {"score", "row", "id"}
        What fixes a person's draw between two thresholds.
    about : dict
        The certificate, and for a rule from the command line its columns.

    Examples
    --------
    >>> print(ThresholdRule([{"sex": "f"}], [((0.4, 0.3), (0.6, 1.0))]))
    f: accept above 0.6, reject below 0.4, accept 30% between
    """

    groups: Sequence[Group]
    steps: Sequence[Steps]
    seed: int = 0
    keyed_on: str = "score"
    about: Mapping[str, Any] = field(default_factory=dict)

    @property
    def randomised(self) -> bool:
        """Whether anyone's decision can depend on a draw."""
        return any(chance < 1 for steps in self.steps for _, chance in steps)

    def chances(self, inputs: Floats, group: Ints) -> Floats:
        """The chance of a positive decision, for scores and places in `groups`."""
        found = np.zeros(len(inputs))
        for layer in itertools.zip_longest(*self.steps, fillvalue=(np.inf, 0.0)):
            start, chance = np.array(layer).T
            found = np.where(inputs >= start[group], chance[group], found)
        return found

    def decide(self, scores: Any, sensitive_features: Any, *, ids: Any = None, X: Any = None) -> Bools:
        """True for each positive decision. Pass `ids` or the model's `X` if the rule is keyed on them."""
        check_rows(scores, attribute_columns(sensitive_features) | {"ids": ids})
        scores, group = (
            np.asarray(scores, dtype=float),
            known_groups(attribute_columns(sensitive_features), self.groups),
        )
        if scores.shape != group.shape or not np.isfinite(scores).all():
            raise InputError("Every person needs one finite score and one group.")
        if self.randomised and ids is None and (self.keyed_on == "id" or (self.keyed_on == "row" and X is None)):
            raise InputError(
                f"This rule's draws are keyed on each person's {self.keyed_on}. Give their ids: --id (in Python, ids=)."
            )
        return decide(self.chances(scores, group), X if self.keyed_on == "row" else scores, ids, self.seed)

    def __str__(self) -> str:
        yes, no = ("flag", "clear") if self.about.get("favorable") == "negative" else ("accept", "reject")
        return "\n".join(
            f"{group_name(group)}: {_in_words(steps, yes, no)}"
            for group, steps in zip(self.groups, self.steps, strict=True)
        )

    def to_dict(self) -> Json:
        """The stored form."""
        groups = [
            {"group": dict(group), "steps": [{"from": finite(start), "chance": chance} for start, chance in steps]}
            for group, steps in zip(self.groups, self.steps, strict=True)
        ]
        return {
            "format": FORMAT,
            "kind": "threshold_rule",
            "groups": groups,
            "seed": self.seed,
            "keyed_on": self.keyed_on,
            "about": dict(self.about),
        }

    def save(self, path: PathLike) -> None:
        """Write the rule as versioned JSON."""
        write_text(path, json_text(self.to_dict(), indent=1))

    @classmethod
    def load(cls, path: PathLike) -> "ThresholdRule":
        """Read a rule that `save` wrote."""
        with stored(path, ["threshold_rule"], FORMAT, "threshold rule") as saved:
            steps = [
                tuple(
                    (-math.inf if s["from"] is None else float(s["from"]), float(s["chance"])) for s in group["steps"]
                )
                for group in saved["groups"]
            ]
            if not steps or any(list(own) != sorted(own) or not all(0 <= p <= 1 for _, p in own) for own in steps):
                raise ValueError("its steps must rise, with chances from 0 to 1")
            groups = [dict(group["group"]) for group in saved["groups"]]
            return cls(groups, steps, int(saved["seed"]), saved["keyed_on"], saved["about"])


def _in_words(steps: Steps, yes: str, no: str) -> str:
    if not steps:
        return f"{no} everyone"
    share = [f"{yes} {100 * chance:.3g}%" if chance < 1 else yes for _, chance in steps]
    starts = [f"{start:.10g}" for start, _ in steps]
    if steps[0][0] == -math.inf and len(steps) == 1:
        return f"{share[0]} {'of ' * (steps[0][1] < 1)}everyone"
    words = [f"{share[-1]} above {starts[-1]}"]
    if steps[0][0] > -math.inf:
        words.append(f"{no} below {starts[0]}")
    for i, (start, _) in enumerate(steps[:-1]):
        place = (
            f"below {starts[i + 1]}"
            if start == -math.inf
            else "between"
            if len(steps) == 2
            else f"from {starts[i]} to {starts[i + 1]}"
        )
        words.append(f"{share[i]} {place}")
    return ", ".join(words)
