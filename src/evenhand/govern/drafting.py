"""`evenhand init`: a first policy, from the data and the main harm."""

import json
import textwrap
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evenhand.assess.auditing.audit import audit
from evenhand.data.columns import Columns
from evenhand.data.counting import tally_of
from evenhand.data.options import OPTIONS, Form
from evenhand.data.table import open_table
from evenhand.data.values import fold
from evenhand.errors import InputError, closest, option
from evenhand.govern.policy import ROLES, Policy
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.criteria import CRITERIA
from evenhand.metrics.table import by_name
from evenhand.parts import Json


@dataclass(frozen=True)
class Harm:
    """A harm in the user's terms, and the limit that guards against it."""

    words: str
    criterion: str
    bound: Mapping[str, float]


HARMS = {
    "denied-benefit": Harm("Qualified people are denied a benefit", "equal_opportunity", {"max_difference": 0.05}),
    "uneven-errors": Harm("Errors of either kind fall unevenly", "equalized_odds", {"max_difference": 0.05}),
    "under-representation": Harm("A group is under-represented", "demographic_parity", {"max_difference": 0.05}),
    "score-meaning": Harm(
        "A score or decision means different things in different groups", "predictive_parity", {"max_difference": 0.05}
    ),
    "adverse-impact": Harm("Selection has an adverse impact on a group", "four_fifths", {"min_ratio": 0.8}),
    "individual-treatment": Harm("Like individuals are treated differently", "individual_fairness", {"min_value": 0.9}),
}


def draft_policy(
    data: Any,
    columns: Columns,
    *,
    harms: Sequence[str],
    favorable: str | None,
    name: str,
    features: Sequence[str] | None = None,
) -> tuple[str, list[str]]:
    """The text of a commented policy, and sentences on the limits that conflict at this data's base rates."""
    if unknown := [key for key in harms if key not in HARMS]:
        raise InputError(f'There is no harm "{unknown[0]}". {closest(unknown[0], HARMS)}')
    if not harms or favorable is None:
        raise InputError(
            f"A policy needs the main harm and the good decision, as in --harm adverse-impact "
            f"{option('favorable', 'positive')}. {closest('', HARMS)}"
        )
    source = open_table(data, columns)
    tally = tally_of(source, columns)
    result = audit(tally, favorable=favorable).to_dict()
    limits: list[Json] = []
    for harm in map(HARMS.__getitem__, dict.fromkeys(harms)):
        calibrated = harm.criterion == "predictive_parity" and any(
            scores["probabilities"] for scores in result["scores"]
        )
        limits.append(
            {
                "criterion": "calibration" if calibrated else harm.criterion,
                **harm.bound,
                "rationale": f"{harm.words}: that is the harm we guard against.",
            }
        )
    layout = {key: value for key, value in columns.reading.stated().items() if OPTIONS[key].form is not Form.TABLE}
    table = columns.to_dict() | {"favorable": favorable} | layout
    if "individual-treatment" in harms or features:
        table["features"] = list(
            features
            or [c for c in source.columns if c and fold(c) not in map(fold, [*columns.named, columns.reading.on])]
        )
    expected = {
        group: list(filter(None, levels))
        for group in columns.groups
        if len(levels := tally.cells.keys[group].levels) <= 30
    }
    conflicts = _conflicts(result, limits)
    parts = [
        _comment(
            "The gate, the mitigators and the monitor all read this file. Its numbers are starting points: choose "
            "and defend your own."
        ),
        "format = 1\n",
        f"[model]\n{_pairs({'name': name})}"
        + (
            '# owner = "who answers for it"\n# purpose = "what it decides, and for whom"\n# files = ["model.bin"]  # '
            "approvals are bound to these\n"
        ),
        f"[data]\n{_pairs(table)}",
        *(_comment(f"Conflict: {conflict}") for conflict in conflicts),
        *(f"[[limit]]\n{_pairs(limit)}" + "# binding = false  # only watch it\n" for limit in limits),
        _comment(
            'A limit applies to each attribute alone. To add intersections, list the comparisons: by = [["sex"], '
            '["sex", "race"]]'
        ),
        *[
            _comment(
                'With a causal graph, add a limit on "counterfactual_fairness" too. Check that features holds only '
                "what should make two people alike."
            )
        ]
        * ("individual-treatment" in harms),
        '# [[given_up]]\n# criterion = "equalized_odds"\n# reason = "why the team accepts this gap"\n',
        f"[gate]\n{_pairs({'expected_groups': expected})}max_missing_share = 0.05\nmax_dropped_gap = 0.05\n"
        "# min_group_size = 30  # smaller groups are then listed, not judged\n",
        f"[review]\nrequired = false\n{_pairs({'roles': list(ROLES)})}every_days = 91\n",
    ]
    text = "\n".join(parts)
    Policy.load(tomllib.loads(text))
    return text, conflicts


def _conflicts(result: Json, limits: Sequence[Json]) -> list[str]:
    """Where meeting one chosen criterion exactly would push another past its limit."""
    chosen = [
        (CRITERIA[key], limit)
        for limit in limits
        if (key := limit["criterion"].replace("calibration", "sufficiency")) in CRITERIA
    ]
    found: dict[frozenset[str], str] = {}
    for tradeoff in (one for one in result["tradeoffs"] if one["base_rates_differ"]):
        rates = " and ".join(f"{group['base_rate']['value']:.0%}" for group in tradeoff["groups"])
        for conflict in tradeoff["conflicts"]:
            met = [limit["criterion"] for criterion, limit in chosen if criterion.family == conflict["meeting"]]
            for criterion, limit in chosen if met else ():
                allowed = limit.get(
                    "max_difference",
                    (1 - limit.get("min_ratio", 0)) * result["overall"]["metrics"]["favorable_rate"]["value"],
                )
                if conflict["metric"] in criterion.rates and (gap := conflict["difference"]["value"] or 0) > allowed:
                    found.setdefault(
                        frozenset([met[0], limit["criterion"], *tradeoff["by"]]),
                        f"By {by_name(tradeoff['by'])}, the base rates are {rates}. Meeting {conflict['meeting']} "
                        f"({met[0]}) exactly would force a gap of "
                        f"{100 * gap:.0f} points in the {title_of(conflict['metric'])}, past the limit on "
                        f"{limit['criterion']}. Loosen one, or only watch it.",
                    )
    return list(found.values())


def _comment(text: str) -> str:
    return (
        textwrap.fill("".join(filter(str.isprintable, text)), 110, initial_indent="# ", subsequent_indent="# ") + "\n"
    )


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_value(key)} = {_value(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _pairs(table: Mapping[str, Any]) -> str:
    return "".join(f"{key} = {_value(value)}\n" for key, value in table.items())
