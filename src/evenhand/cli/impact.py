"""`evenhand impact`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import JOBS, OUTPUT, Files, shared
from evenhand.cli.printing import deliver


@shared(*JOBS["impact"], "favorable", "reference", "confidence", *OUTPUT)
def command(
    files: Files,
    sex: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="With --race, adds the tables of NYC Local Law 144.")
    ] = None,
    race: Annotated[str | None, typer.Option(metavar="COLUMN", help="The EEO-1 race and ethnicity category.")] = None,
    min_share: Annotated[float, typer.Option(help="In those tables, a smaller category has no ratio. Up to 0.02.")] = 0,
    probability: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Each person's chance of being in a group.")
    ] = None,
    csv: Annotated[str | None, typer.Option(metavar="PATH", help="Write the tables as CSV.")] = None,
    **settings: Any,
) -> None:
    """Make adverse-impact tables from decisions or scores: four-fifths, Local Law 144 and inferred groups."""
    own = {"data": files, "sex": sex, "race": race, "min_share": min_share, "probabilities": probability}
    deliver(evenhand.impact, files, own | settings, "Counting", to_csv=csv)
