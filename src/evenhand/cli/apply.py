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
    rule: Annotated[str, typer.Option(metavar="RULE.json", help="What `evenhand mitigate` or `compare --save` saved.")],
    out: Annotated[
        str, typer.Option(metavar="FILE", help="Where to write the table with its decisions: .csv or .parquet.")
    ],
    name: Annotated[str, typer.Option("--as", metavar="COLUMN", help="The name of the new column.")] = "decision",
    drop_missing: Annotated[
        bool, typer.Option("--drop-missing", help="Leave the decision empty where there is no score, or no rule.")
    ] = False,
    allow_empty: Annotated[bool, typer.Option("--allow-empty", help="Accept a table with no rows.")] = False,
    as_is: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Accept a column although it is unlike that of the fit.")
    ] = None,
    **settings: Any,
) -> None:
    """Decide by a saved threshold rule, or by a saved model and its cut-off."""
    from evenhand.mitigate.applying import apply_rule
    from evenhand.mitigate.cut_off_file import cut_off_path, saved_model_of
    from evenhand.mitigate.rule import ThresholdRule

    model = saved_model_of(rule)
    saved = [rule] if model is None else [str(model), str(cut_off_path(model))]
    check_outputs([*files, *saved, settings["join"]], [out])
    settings |= {"name": name, "drop_missing": drop_missing, "allow_empty": allow_empty, "as_is": as_is or ()}
    with progress("Deciding"):
        if model is None:
            applied = apply_rule(files, ThresholdRule.load(rule), out, **settings)
        else:
            from evenhand.mitigate.saved_model import apply_model

            applied = apply_model(files, model, out, **settings)
    say(f"{applied.positive:,} of {applied.rows:,} decisions are positive. They are in {out}")
    for note in applied.notes:
        say(f"Note: {note}")
