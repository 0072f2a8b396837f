"""`evenhand impact`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli import categories
from evenhand.cli.options import JOBS, OUTPUT, Files, shared
from evenhand.cli.printing import deliver


@shared(*JOBS["impact"], "favorable", "reference", "confidence", *OUTPUT)
def command(
    files: Files,
    sex: categories.Sex = None,
    race: categories.Race = None,
    ethnicity: categories.Ethnicity = None,
    eeo1: categories.Eeo1 = False,
    sex_value: categories.SexValues = None,
    race_value: categories.RaceValues = None,
    ethnicity_value: categories.EthnicityValues = None,
    min_share: categories.MinShare = 0,
    top_count: categories.TopCount = None,
    top_within: categories.TopWithin = None,
    application: categories.Application = None,
    rows: categories.Rows = None,
    retest: categories.Retest = None,
    retest_date: categories.RetestDate = None,
    probability: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Each person's chance of being in a group.")
    ] = None,
    csv: Annotated[str | None, typer.Option(metavar="PATH", help="Write the tables as CSV.")] = None,
    **settings: Any,
) -> None:
    """Make adverse-impact tables from decisions or scores: four-fifths, Local Law 144 and inferred groups."""
    own: dict[str, Any] = {
        "data": files,
        "sex": sex,
        "race": race,
        "min_share": min_share,
        "application": application,
        "rows": rows,
        "retest": retest,
        "retest_date": retest_date,
        "probabilities": probability,
    }
    own |= {"ethnicity": ethnicity, "eeo1": eeo1, **categories.meanings(sex_value, race_value, ethnicity_value)}
    own |= categories.lists(top_count, top_within)
    deliver(evenhand.impact, files, own | settings, "Counting", to_csv=csv)
