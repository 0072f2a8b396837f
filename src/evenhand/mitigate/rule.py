"""A threshold for each group, in a form that can be read, saved and applied without the model."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from evenhand.data.arrays import attribute_columns
from evenhand.data.memory import MemorySource
from evenhand.data.sentinels import Sentinel, sentinel_at_end
from evenhand.data.values import at_precision, fold, number_of
from evenhand.errors import InputError
from evenhand.metrics.table import Group, group_name
from evenhand.mitigate.about import About
from evenhand.mitigate.batch_checks import check_scores, refuse_blank_attributes
from evenhand.mitigate.containers import check_rows
from evenhand.mitigate.draws import decide
from evenhand.mitigate.fitted_scores import NewScores
from evenhand.mitigate.groups import known_groups
from evenhand.output import PathLike, json_text, stored, write_text
from evenhand.parts import Json, finite
from evenhand.stats.bounds import Bools, Floats, Ints

FORMAT = 2
"""Only a rule that selects low scores is saved as format 2, so that a reader of format 1 cannot turn it round."""
Steps = tuple[tuple[float, float], ...]
"""Rising (score, chance) pairs: from that score up, that chance of a positive decision. Below the first, none."""


@dataclass(frozen=True)
class ThresholdRule:
    """Each group's thresholds.

    Attributes
    ----------
    keyed_on : {"score", "row", "id"}
        What fixes a person's draw between two thresholds.
    score_direction : {"same", "opposite"}
        With "opposite", low scores get the positive decision, and `steps` are on the negated score.
    about : About
        The `certificate`, the values that mean `missing`, and for a rule from the command line its columns. It can
        be given and read as a dict too.

    Examples
    --------
    >>> print(ThresholdRule([{"sex": "f"}], [((0.4, 0.3), (0.6, 1.0))]))
    f: accept above 0.6, reject below 0.4, accept 30% between
    """

    groups: Sequence[Group]
    steps: Sequence[Steps]
    seed: int = 0
    keyed_on: str = "score"
    about: About = field(default_factory=About)
    score_direction: str = "same"

    def __post_init__(self) -> None:
        if isinstance(self.about, Mapping):
            object.__setattr__(self, "about", About.from_json(self.about))

    def __setstate__(self, state: Mapping[str, object]) -> None:
        vars(self).update(state)
        self.__post_init__()  # An older pickle holds `about` as a dict.

    @property
    def randomised(self) -> bool:
        """Whether anyone's decision can depend on a draw."""
        return any(chance < 1 for steps in self.steps for _, chance in steps)

    def _rising(self, scores: Floats) -> Floats:
        """Scores that rise with the positive decision."""
        return -scores if self.score_direction == "opposite" else scores

    def chances(self, inputs: Floats, group: Ints) -> Floats:
        """The chance of a positive decision, for scores and places in `groups`."""
        rising = self._rising(inputs)
        found = np.zeros(len(inputs))
        for start, chance in self.layers():
            found = np.where(rising >= start[group], chance[group], found)
        return found

    def layers(self) -> Floats:
        """The starts and chances, as (steps, 2, groups). A step that a group lacks is never reached."""
        layers = list(itertools.zip_longest(*self.steps, fillvalue=(np.inf, 0.0)))
        return np.array(layers, dtype=float).reshape(len(layers), len(self.steps), 2).transpose(0, 2, 1)

    def missing_in(self, columns: Sequence[str]) -> dict[str, list[str]]:
        """The values that meant "not known" in some columns when the rule was fitted."""
        remembered = {fold(name): values for name, values in (self.about.missing or {}).items()}
        return {name: list(remembered[fold(name)]) for name in columns if fold(name) in remembered}

    def for_dtype(self, dtype: str) -> "ThresholdRule":
        """The rule in the precision of a column of scores, so that a float32 0.7 meets a threshold of 0.7."""
        steps = [tuple((at_precision(start, dtype), chance) for start, chance in own) for own in self.steps]
        return replace(self, steps=steps)

    def decide(
        self, scores: Any, sensitive_features: Any, *, ids: Any = None, X: Any = None, as_is: bool = False
    ) -> Bools:
        """True for each positive decision. Pass `ids` or the model's `X` if the rule is keyed on them.

        It refuses scores or groups that are plainly unlike those of the fit, unless they are to be taken `as_is`.
        """
        attributes = attribute_columns(sensitive_features)
        check_rows(scores, attributes | {"ids": ids})
        group = known_groups(attributes, self.groups, self.missing_in(list(self.groups[0])))
        numbers = np.asarray(scores, dtype=float)
        if numbers.shape != group.shape or not np.isfinite(numbers).all():
            raise InputError("Every person needs one finite score and one group.")
        if not as_is:
            self.check_scores(numbers)
            self.check_groups(group)
        dtype = MemorySource.of({"scores": scores}).dtype("scores")
        chances = self.for_dtype(dtype).chances(numbers, group)
        return self.draw(chances, numbers, ids=ids, X=X)

    def check_scores(self, scores: Floats) -> None:
        """Refuse codes such as -999, and scores that are reversed or on another scale."""
        if not len(scores):
            return
        column = self.about.score or "score"
        for code in self.missing_in([column]).get(column, ()):
            if (scores == number_of(code)).any():
                raise InputError(f'Some scores are {code}, which meant "not known" in the fit. Leave those people out.')

        def find_sentinel(end: float) -> Sentinel | None:
            return sentinel_at_end(MemorySource.of({column: scores}), column, end)

        check_scores(column, self.about, NewScores.of(scores, self.about.fitted_scores), find_sentinel)

    def check_groups(self, group: Ints) -> None:
        """Refuse people, given by their places in `groups`, for most of whom an attribute has gone blank."""
        refuse_blank_attributes(self.groups, np.bincount(group, minlength=len(self.groups)), self.about.blank_shares)

    def draw(self, chances: Floats, scores: Floats, *, ids: Any = None, X: Any = None) -> Bools:
        """Turn chances into decisions, by the draw that belongs to each person."""
        self.check_key(has_ids=ids is not None, has_rows=X is not None)
        return decide(chances, X if self.keyed_on == "row" else self._rising(scores), ids, self.seed)

    def check_key(self, *, has_ids: bool, has_rows: bool) -> None:
        """Refuse to draw without what fixes each person's draw."""
        lacks_key = self.keyed_on == "id" or (self.keyed_on == "row" and not has_rows)
        if self.randomised and not has_ids and lacks_key:
            raise InputError(
                f"This rule's draws are keyed on each person's {self.keyed_on}. Give their ids: --id (in Python, ids=)."
            )

    def __str__(self) -> str:
        yes, no = ("flag", "clear") if self.about.favorable == "negative" else ("accept", "reject")
        return "\n".join(
            f"{group_name(group)}: {_in_words(steps, yes, no, self.score_direction)}"
            for group, steps in zip(self.groups, self.steps, strict=True)
        )

    def to_dict(self) -> Json:
        """The stored form."""
        opposite = self.score_direction == "opposite"
        groups = [
            {"group": dict(group), "steps": [_stored_step(start, chance, opposite=opposite) for start, chance in steps]}
            for group, steps in zip(self.groups, self.steps, strict=True)
        ]
        heading = {"format": 2, "score_direction": "opposite"} if opposite else {"format": 1}
        return {
            **heading,
            "kind": "threshold_rule",
            "groups": groups,
            "seed": self.seed,
            "keyed_on": self.keyed_on,
            "about": self.about.to_dict(),
        }

    def save(self, path: PathLike) -> None:
        """Write the rule as versioned JSON."""
        write_text(path, json_text(self.to_dict(), indent=1))

    @classmethod
    def load(cls, path: PathLike) -> "ThresholdRule":
        """Read a rule that `save` wrote."""
        with stored(path, ["threshold_rule"], FORMAT, "threshold rule") as saved:
            direction = saved.get("score_direction", "same")
            opposite = direction == "opposite"
            steps = [tuple(_read_step(step, opposite=opposite) for step in one["steps"]) for one in saved["groups"]]
            if not steps or not all(map(_are_valid, steps)):
                raise ValueError("its steps must rise, with chances from 0 to 1")
            groups = [dict(group["group"]) for group in saved["groups"]]
            about = About.from_json(saved["about"])
            return cls(groups, steps, int(saved["seed"]), saved["keyed_on"], about, direction)


def _are_valid(steps: Steps) -> bool:
    return list(steps) == sorted(steps) and all(0 <= chance <= 1 for _, chance in steps)


def _stored_step(start: float, chance: float, *, opposite: bool) -> Json:
    """A step in the score's own units."""
    if opposite:
        return {"up_to": finite(-start), "chance": chance}
    return {"from": finite(start), "chance": chance}


def _read_step(step: Json, *, opposite: bool) -> tuple[float, float]:
    edge = step["up_to" if opposite else "from"]
    chance = float(step["chance"])
    if edge is None:
        return -math.inf, chance
    return -float(edge) if opposite else float(edge), chance


def _in_words(steps: Steps, yes: str, no: str, score_direction: str) -> str:
    if not steps:
        return f"{no} everyone"
    share = [f"{yes} {100 * chance:.3g}%" if chance < 1 else yes for _, chance in steps]
    if steps[0][0] == -math.inf and len(steps) == 1:
        return f"{share[0]} of everyone" if steps[0][1] < 1 else f"{yes} everyone"
    sign, better, worse = (-1, "below", "above") if score_direction == "opposite" else (1, "above", "below")
    starts = [f"{sign * start:.10g}" for start, _ in steps]
    words = [f"{share[-1]} {better} {starts[-1]}"]
    if steps[0][0] > -math.inf:
        words.append(f"{no} {worse} {starts[0]}")
    for i, (start, _) in enumerate(steps[:-1]):
        if start == -math.inf:
            place = f"{worse} {starts[i + 1]}"
        elif len(steps) == 2:
            place = "between"
        else:
            place = f"from {starts[i]} to {starts[i + 1]}"
        words.append(f"{share[i]} {place}")
    return ", ".join(words)
