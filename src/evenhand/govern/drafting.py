"""`evenhand init`: a first policy, from the data and the main harm."""

import json
import textwrap
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evenhand.assess.auditing.audit import Audit, audit, reference_groups
from evenhand.data.columns import Columns
from evenhand.data.counting import tally_of
from evenhand.data.options import OPTIONS, Form
from evenhand.data.table import open_table
from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, closest, option
from evenhand.govern.coverage import unknown_doubts
from evenhand.govern.doubts import dropped_unevenly
from evenhand.govern.policy import Policy
from evenhand.govern.policy_tables import ROLES, Limit
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.criteria import CRITERIA, Criterion
from evenhand.metrics.table import Grouping, by_name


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


_MOST_EXPECTED = 30
"""An attribute with more values than this gets no list of expected groups."""
_MODEL_HINTS = """\
# owner = "who answers for it"
# purpose = "what it decides, and for whom"
# files = ["model.bin"]  # approvals are bound to these
"""
_DATA_HINTS = {
    "id": '# id = "COLUMN"  # set it if a person can have several rows: each row is now taken as a different person\n',
    "reference": '# reference = { COLUMN = "VALUE" }  # hold each group against this one, not against every other\n',
}
_GATE_DEFAULTS = """\
max_missing_share = 0.05
max_dropped_gap = 0.05
# min_group_size = 30  # smaller groups are then listed, not judged
# random_labels = true  # only if those with a label are a random sample within each group and decision
"""


def draft_policy(
    data: object,
    columns: Columns,
    *,
    harms: Sequence[str],
    favorable: str | None,
    name: str,
    features: Sequence[str] | None = None,
    reference: Mapping[str, object] | None = None,
) -> tuple[str, list[str]]:
    """The text of a commented policy, and warnings: on limits that conflict, and on data that could not pass it."""
    unknown = [key for key in harms if key not in HARMS]
    if unknown:
        raise InputError(f'There is no harm "{unknown[0]}". {closest(unknown[0], HARMS)}')
    if not harms or favorable is None:
        raise InputError(
            f"A policy needs the main harm and the good decision, as in --harm adverse-impact "
            f"{option('favorable', 'positive')}. {closest('', HARMS)}"
        )
    source = open_table(data, columns)
    tally = tally_of(source, columns)
    chosen = reference_groups(tally, reference)
    audited = audit(tally, favorable=favorable, reference=chosen)
    limits = [_limit_against(HARMS[key], audited) for key in dict.fromkeys(harms)]
    conflicts = [f"Conflict: {conflict}" for conflict in _conflicts(audited, limits)]
    on_individuals = "individual-treatment" in harms

    layout = {key: value for key, value in columns.reading.stated().items() if OPTIONS[key].form is not Form.TABLE}
    table = columns.to_dict() | {"favorable": favorable} | layout
    if chosen:
        table["reference"] = chosen
    if features:
        table["features"] = list(features)
    elif on_individuals:
        in_use = {fold(column) for column in [*columns.named, *columns.reading.keys, *columns.reading.latest_columns]}
        table["features"] = [column for column in source.columns if column and fold(column) not in in_use]

    parts = [
        _comment(
            "The gate, the mitigators and the monitor all read this file. Its numbers are starting points: choose "
            "and defend your own."
        ),
        "format = 1\n",
        f"[model]\n{_pairs({'name': name})}{_MODEL_HINTS}",
        f"[data]\n{_pairs(table)}{_data_hints(table)}",
    ]
    parts += [_comment(conflict) for conflict in conflicts]
    for limit in limits:
        parts.append(f"[[limit]]\n{_pairs(limit.model_dump(exclude_unset=True))}# binding = false  # only watch it\n")
    parts.append(
        _comment(
            "A limit applies to each attribute alone. To add intersections, list the comparisons: "
            'by = [["sex"], ["sex", "race"]]'
        )
    )
    if on_individuals:
        parts.append(
            _comment(
                'With a causal graph, add a limit on "counterfactual_fairness" too. Check that features holds only '
                "what should make two people alike."
            )
        )
    parts += [
        '# [[given_up]]\n# criterion = "equalized_odds"\n# reason = "why the team accepts this gap"\n',
        f"[gate]\n{_pairs({'expected_groups': _groups_seen(tally)})}{_GATE_DEFAULTS}",
        f"[review]\nrequired = false\n{_pairs({'roles': list(ROLES)})}every_days = 91\n",
    ]
    text = "\n".join(parts)
    shortfalls = _shortfalls(Policy.load(tomllib.loads(text)), tally)
    text = text.replace(_GATE_DEFAULTS, "".join(map(_comment, shortfalls)) + _GATE_DEFAULTS)
    return text, [*conflicts, *shortfalls]


def _shortfalls(policy: Policy, tally: Tally) -> list[str]:
    """Where this data lacks more than the drafted policy allows. How much to allow is for its owner to choose."""
    found = []
    for attribute in tally.columns.groups:
        grouping = Grouping.of(tally.cells, [attribute])
        doubts = unknown_doubts(policy, tally, grouping, grouping.tabulate(tally.totals.unclustered()))
        doubts += dropped_unevenly(policy.gate, tally, [attribute])
        found += [
            f"No limit by {attribute} can pass on this data. {doubt} Complete the data, or raise that key under [gate] "
            "if you can defend it."
            for doubt in doubts
        ]
    return found


def _data_hints(table: Mapping[str, object]) -> str:
    """Comments on the keys that change what a verdict means, where they are not set."""
    return "".join(hint for key, hint in _DATA_HINTS.items() if key not in table)


def _limit_against(harm: Harm, audited: Audit) -> Limit:
    """The limit for a harm. Where scores are probabilities, what they mean is a matter of calibration."""
    criterion = harm.criterion
    if criterion == "predictive_parity" and any(scores.probabilities for scores in audited.scores):
        criterion = "calibration"
    rationale = f"{harm.words}: that is the harm we guard against."
    return Limit.model_validate({"criterion": criterion, **harm.bound, "rationale": rationale})


def _groups_seen(tally: Tally) -> dict[str, list[str]]:
    seen = {}
    for attribute in tally.columns.groups:
        levels = tally.cells.keys[attribute].levels
        if len(levels) <= _MOST_EXPECTED:
            seen[attribute] = [level for level in levels if level]
    return seen


def _conflicts(audited: Audit, limits: Sequence[Limit]) -> list[str]:
    """Where meeting one chosen criterion exactly would push another past its limit."""
    chosen: list[tuple[Criterion, Limit]] = []
    for limit in limits:
        name = "sufficiency" if limit.criterion == "calibration" else limit.criterion
        if name in CRITERIA:
            chosen.append((CRITERIA[name], limit))
    found: dict[frozenset[str], str] = {}
    for tradeoff in audited.tradeoffs:
        if not tradeoff.base_rates_differ:
            continue
        rates = " and ".join(f"{group.base_rate.value:.0%}" for group in tradeoff.groups)
        for conflict in tradeoff.conflicts:
            met = [limit.criterion for criterion, limit in chosen if criterion.family == conflict.meeting]
            if not met:
                continue
            gap = conflict.difference.value or 0
            for criterion, limit in chosen:
                if conflict.metric in criterion.rates and gap > _allowed_difference(limit, audited):
                    found.setdefault(
                        frozenset([met[0], limit.criterion, *tradeoff.by]),
                        f"By {by_name(tradeoff.by)}, the base rates are {rates}. Meeting {conflict.meeting} "
                        f"({met[0]}) exactly would force a gap of {100 * gap:.0f} points in the "
                        f"{title_of(conflict.metric)}, past the limit on {limit.criterion}. Loosen one, or only "
                        "watch it.",
                    )
    return list(found.values())


def _allowed_difference(limit: Limit, audited: Audit) -> float:
    """A limit's bound as a difference. A ratio is taken at the overall favourable rate."""
    bound = limit.bound
    if bound.kind == "max_difference":
        return bound.value
    return (1 - bound.value) * (audited.overall.metrics["favorable_rate"].value or 0)


def _comment(text: str) -> str:
    printable = "".join(filter(str.isprintable, text))
    return textwrap.fill(printable, 110, initial_indent="# ", subsequent_indent="# ") + "\n"


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_value(key)} = {_value(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _pairs(table: Mapping[str, object]) -> str:
    return "".join(f"{key} = {_value(value)}\n" for key, value in table.items())
