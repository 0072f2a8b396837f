"""`evenhand apply`."""

from typing import Annotated, Any

import typer

from evenhand.cli.options import JOBS, Files, shared
from evenhand.cli.printing import check_outputs, progress, say

# Here --drop-missing keeps the rows, so it has its own help.
_SHARED = [name for name in JOBS["apply"] if name != "drop_missing"]


@shared(*_SHARED)
def command(
    files: Files,
    rule: Annotated[str, typer.Option(metavar="RULE.json", help="What `evenhand mitigate` saved.")],
    out: Annotated[
        str, typer.Option(metavar="FILE", help="Where to write the table with its decisions: .csv or .parquet.")
    ],
    name: Annotated[str, typer.Option("--as", metavar="COLUMN", help="The name of the new column.")] = "decision",
    drop_missing: Annotated[
        bool, typer.Option("--drop-missing", help="Keep rows with no score, and leave their decision empty.")
    ] = False,
    **settings: Any,
) -> None:
    """Decide by a saved threshold rule."""
    from evenhand.mitigate.applying import apply_rule
    from evenhand.mitigate.rule import ThresholdRule

    check_outputs([*files, rule, settings["join"]], [out])
    with progress("Deciding"):
        applied = apply_rule(files, ThresholdRule.load(rule), out, name=name, drop_missing=drop_missing, **settings)
    say(f"{applied.positive:,} of {applied.rows:,} decisions are positive. They are in {out}")
    for note in applied.notes:
        say(f"Note: {note}")
