"""`evenhand mitigate`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

import evenhand
from evenhand.cli.options import JOBS, Files, shared, taken
from evenhand.cli.printing import check_outputs, progress, say
from evenhand.errors import InputError

if TYPE_CHECKING:
    from evenhand.govern.policy import Policy
    from evenhand.parts import Group

RefusedProbabilities = Annotated[list[str] | None, typer.Option(hidden=True)]
"""Taken only to say what to do instead."""


@shared(*JOBS["mitigate"], "favorable", "reference", "min_ratio", "confidence", "seed")
def command(
    files: Files,
    out: Annotated[str, typer.Option(metavar="RULE.json", help="Where to save the rule.")],
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="Take the columns and the limit from a policy.")
    ] = None,
    limit: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which of the policy's limits, if several bind.")
    ] = None,
    constraint: Annotated[
        str | None,
        typer.Option(help="demographic_parity (default), equal_opportunity, false_positive_rate or equalized_odds."),
    ] = None,
    tolerance: Annotated[float | None, typer.Option(help="The largest gap between two groups (0.05).")] = None,
    certify: Annotated[bool, typer.Option(help="Hold rows out, to promise the limit for unseen people.")] = True,
    false_positive_cost: Annotated[float | None, typer.Option(help="1, or what --threshold implies.")] = None,
    false_negative_cost: float | None = None,
    min_accuracy: float | None = None,
    budget: Annotated[float | None, typer.Option(help="The share of people who get the positive decision.")] = None,
    never_lower: Annotated[
        bool, typer.Option("--never-lower", help="No group's favourable rate may fall below its rate at --threshold.")
    ] = False,
    randomize: Annotated[bool, typer.Option(help="Allow draws between two thresholds.")] = True,
    probability: RefusedProbabilities = None,
    **settings: Any,
) -> None:
    """Fit a threshold for each group from a file of scores that the model was not trained on."""
    from evenhand.data.columns import Columns
    from evenhand.mitigate.files import fit_rule
    from evenhand.mitigate.threshold_fit import ScoreThresholds

    refuse_probabilities(probability)
    check_outputs([*files, policy, settings["join"]], [out], policy, models=[out])
    rules = None if policy is None else evenhand.Policy.load(policy)
    options = taken(settings, *JOBS["mitigate"])
    if rules is not None:
        options = with_policy_columns(options, rules)
    columns = Columns.for_job("mitigate", **options)
    if rules is not None and rules.columns.top is not None and columns.threshold is None:
        raise InputError(
            "A rule starts from the present threshold, and the policy gives top. Add --threshold, with the score "
            "that the gate or an audit reports for that share."
        )
    wishes = {
        "constraint": constraint,
        "tolerance": tolerance,
        "min_ratio": settings["min_ratio"],
        "favorable": settings["favorable"],
        "reference": settings["reference"] or None,
        "threshold": columns.threshold,
        "min_accuracy": min_accuracy,
        "budget": budget,
        "false_positive_cost": false_positive_cost,
        "false_negative_cost": false_negative_cost,
        "never_lower": never_lower,
        "randomize": randomize,
        "random_state": settings["seed"],
    }
    given = {name: value for name, value in wishes.items() if value is not None}
    if not certify:
        given["confidence"] = None
    if rules is not None:
        mitigator = rules.mitigator(method=ScoreThresholds, limit=limit, pos_label=None, **given)
        if "reference" not in given:
            mitigator.reference = _reference_of(rules, limit, columns.groups, mitigator)
    elif limit is not None:
        raise InputError("--limit chooses among the limits of a policy. Give --policy too, or leave it out.")
    else:
        mitigator = ScoreThresholds(**{"confidence": settings["confidence"]} | given)
    max_missing_share = 0.0 if rules is None else rules.gate.max_missing_share
    with progress("Fitting"):
        # The present threshold guides the mitigator. It decides nothing in these rows.
        fitted = fit_rule(files, replace(columns, threshold=None), mitigator, max_missing_share=max_missing_share)
        fitted.rule.save(out)
    say("\n".join(fitted.reading) + "\n")
    say(f"{fitted.rule}\n{fitted.rule.about.certificate}")
    for line in fitted.beside_present:
        say(line)
    say(f"The rule is in {out}. It uses the attribute at decision time, which some laws forbid.")


def _reference_of(policy: "Policy", limit: str | None, attributes: Sequence[str], mitigator: Any) -> "Group | None":
    """The policy's reference, where a rule that is held against it meets the limit as the gate judges it.

    Intersections that are each near the reference do not bound the gap in one attribute alone. Without a reference
    every pair is bounded, which meets the limit in any reading.
    """
    limits = [one for one in policy.limit if limit in (None, one.key)]
    if any(set(by) != set(attributes) for one in limits for by in policy.comparisons(one)):
        return None
    if mitigator.min_ratio is not None and mitigator.constraint not in ("demographic_parity", "equal_opportunity"):
        return None  # A mitigator's ratio to a reference is a floor, which suits only favourable rates.
    return policy.reference_for(tuple(attributes))


def refuse_probabilities(probabilities: Sequence[str] | None) -> None:
    """Rules and searches need each person's group."""
    if probabilities:
        raise InputError(
            "This command needs each person's group, which probabilities do not give. To train under a limit with "
            "them, use evenhand.mitigate.ConstrainedModel(estimator, probabilities=[...]) in Python."
        )


def with_policy_columns(given: Mapping[str, Any], policy: "Policy") -> dict[str, Any]:
    """The policy's options, and over them those of the command line."""
    from evenhand.data.values import fold

    own = policy.columns
    refuse_probabilities(own.probabilities)
    if own.count:
        raise InputError("Fitting a rule needs one row for each person, but the policy has a count column.")
    stated = own.to_dict() | own.reading.stated()
    options = {name: stated.get(name) for name in given}
    for name, value in given.items():
        if isinstance(value, dict):
            replaced = set(map(fold, value))
            kept = {column: values for column, values in stated.get(name, {}).items() if fold(column) not in replaced}
            options[name] = kept | value
        elif value not in (None, [], ()) and value is not False:
            options[name] = value
    # The policy also describes columns that a rule does not read: the present decision, and any controls.
    unread = {fold(name) for name in [own.decision, *own.control]}
    unread -= {fold(name) for name in [options["label"], *(options["groups"] or ())]}
    for name in ("positive", "negative", "bins", "same", "missing"):
        by_column = options[name] or {}
        options[name] = {column: values for column, values in by_column.items() if fold(column) not in unread}
    return options
