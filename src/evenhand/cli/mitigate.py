"""`evenhand mitigate`."""

from typing import Annotated, Any

import typer

from evenhand.cli.options import READING, Files, shared, taken
from evenhand.cli.printing import check_outputs, progress, say

_COLUMNS = ("groups", "score", "label", "positive", "negative", "weight", "bins", "drop_missing")


@shared(*_COLUMNS, "id", "favorable", "threshold", "min_ratio", "confidence", "seed", *READING)
def command(
    files: Files,
    out: Annotated[str, typer.Option(metavar="RULE.json", help="Where to save the rule.")],
    constraint: Annotated[
        str, typer.Option(help="demographic_parity, equal_opportunity, false_positive_rate or equalized_odds.")
    ] = "demographic_parity",
    tolerance: Annotated[float, typer.Option(help="The largest gap between two groups.")] = 0.05,
    certify: Annotated[bool, typer.Option(help="Hold rows out, to promise the limit for unseen people.")] = True,
    false_positive_cost: float = 1.0,
    false_negative_cost: float = 1.0,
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

    check_outputs([*files, settings["join"]], [out])
    mitigator = GroupThresholds(
        None,
        constraint,
        tolerance,
        settings["confidence"] if certify else None,
        settings["seed"],
        false_positive_cost=false_positive_cost,
        false_negative_cost=false_negative_cost,
        min_accuracy=min_accuracy,
        budget=budget,
        never_lower=never_lower,
        randomize=randomize,
        **taken(settings, "favorable", "threshold", "min_ratio"),
    )
    with progress("Fitting"):
        fit_rule(files, Columns.of(**taken(settings, *_COLUMNS)), mitigator, **taken(settings, "id", *READING)).save(
            out
        )
    say(f"{mitigator}\nThe rule is in {out}. It uses the attribute at decision time, which some laws forbid.")
