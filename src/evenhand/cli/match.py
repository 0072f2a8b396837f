"""`evenhand match`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import JOBS, OUTPUT, OUTPUT_FILES, Files, numbers, shared, single_pairs, taken
from evenhand.cli.printing import check_outputs, deliver, say


def _columns(meaning: str) -> Any:
    return typer.Option(metavar="COLUMN", help=meaning)


@shared(*JOBS["match"], "favorable", "reference", "categorical", "confidence", *OUTPUT)
def command(
    files: Files,
    factor: Annotated[list[str] | None, _columns("What the decision should rest on. Repeat it for more.")] = None,
    exact: Annotated[list[str] | None, _columns("A column in which matches must be the same.")] = None,
    max_distance: Annotated[
        float, typer.Option(help="The greatest difference on a factor with no tolerance, in standard deviations.")
    ] = 0.5,
    tolerance: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=NUMBER", help="The greatest difference on a factor, in its own units."),
    ] = None,
    better: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=higher|lower", help="Which way a factor makes a file stronger.")
    ] = None,
    keep_missing: Annotated[list[str] | None, _columns("A column in which a blank matches a blank.")] = None,
    matches: Annotated[int, typer.Option(help="The most matches to write for each person.")] = 3,
    show: Annotated[list[str] | None, _columns("One more column to write, such as the application's number.")] = None,
    out: Annotated[
        str | None, typer.Option(metavar="PATH", help="Write the pairs, which are people's rows, as .csv or .xlsx.")
    ] = None,
    **settings: Any,
) -> None:
    """Set people who were turned down beside the accepted people most like them, for file review."""
    check_outputs([*files, settings["join"]], [out, *taken(settings, *OUTPUT_FILES).values()])
    own = {
        "data": files,
        "factors": factor,
        "exact": exact,
        "max_distance": max_distance,
        "tolerance": numbers("tolerance", tolerance),
        "better": single_pairs("better", better),
        "keep_missing": keep_missing,
        "matches": matches,
        "show": show,
        "out": out,
    }
    deliver(evenhand.matched_files, files, own | settings, "Matching")
    if out and settings["json"] != "-":
        say(f"\nThe pairs are in {out}")
