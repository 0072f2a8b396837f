"""`evenhand mitigate`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import READING, Files, shared, taken
from evenhand.cli.printing import check_outputs, progress, say
from evenhand.errors import InputError

_COLUMNS = ("groups", "score", "label", "positive", "negative", "weight", "bins", "drop_missing")


@shared(*_COLUMNS, "id", "favorable", "threshold", "min_ratio", "confidence", "seed", *READING)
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
    **settings: Any,
) -> None:
    """Fit a threshold for each group from a file of scores that the model was not trained on."""
    from evenhand.data.columns import Columns
    from evenhand.mitigate import GroupThresholds
    from evenhand.mitigate.files import fit_rule

    check_outputs([*files, policy, settings["join"]], [out])
    given: dict[str, Any] = {
        "constraint": constraint,
        "tolerance": tolerance,
        "min_accuracy": min_accuracy,
        "budget": budget,
    } | taken(settings, "favorable", "threshold", "min_ratio")
    given = {name: value for name, value in given.items() if value is not None}
    given |= {
        "false_positive_cost": false_positive_cost,
        "false_negative_cost": false_negative_cost,
        "never_lower": never_lower,
    }
    given |= {"randomize": randomize, "random_state": settings["seed"]} | ({} if certify else {"confidence": None})
    if policy is None:
        mitigator = GroupThresholds(**{"confidence": settings["confidence"]} | given)
    else:
        rules = evenhand.Policy.load(policy)
        mitigator = rules.mitigator(limit=limit, **{"pos_label": None, "threshold": rules.data.threshold} | given)
        own = rules.data.model_dump() | rules.columns.meaning_of(rules.data.label)
        own["bins"] = {name: edges for name, edges in rules.columns.bins.items() if name in rules.columns.groups}
        settings = {name: value or own.get(name) for name, value in settings.items()}
        if rules.data.count:
            raise InputError("Fitting a rule needs one row for each person, but the policy has a count column.")
    with progress("Fitting"):
        fit_rule(files, Columns.of(**taken(settings, *_COLUMNS)), mitigator, **taken(settings, "id", *READING)).save(
            out
        )
    say(f"{mitigator}\nThe rule is in {out}. It uses the attribute at decision time, which some laws forbid.")
