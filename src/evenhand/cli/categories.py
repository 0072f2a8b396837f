"""The options by which `impact` and `law144` find the EEO-1 categories, the applications and the lists."""

from typing import Annotated, Any

import typer

from evenhand.cli.options import single_pairs
from evenhand.errors import InputError

_PANEL = "Categories of Local Law 144"


def _column(help: str) -> Any:
    return typer.Option(metavar="COLUMN", help=help, rich_help_panel=_PANEL)


def _meaning(help: str) -> Any:
    return typer.Option(metavar="VALUE=CATEGORY", help=help, rich_help_panel=_PANEL)


Sex = Annotated[str | None, _column("Each person's sex.")]
Race = Annotated[
    list[str] | None,
    _column("Race, with or without ethnicity. Repeat it for several columns, such as one for each race."),
]
Ethnicity = Annotated[str | None, _column("Hispanic or Latino or not, if that has its own column.")]
Eeo1 = Annotated[
    bool, typer.Option("--eeo1", help="Make EEO-1 categories even without --ethnicity.", rich_help_panel=_PANEL)
]
SexValues = Annotated[list[str] | None, _meaning("What a value of sex stands for: Male, Female or Unknown.")]
RaceValues = Annotated[list[str] | None, _meaning("Which race a value, or a yes-or-no column, stands for; or Unknown.")]
EthnicityValues = Annotated[list[str] | None, _meaning("What a value stands for: Hispanic, Not Hispanic or Unknown.")]
MinShare = Annotated[
    float,
    typer.Option(help="A category under this share of the data has no ratio. Up to 0.02.", rich_help_panel=_PANEL),
]


def meanings(sex: list[str] | None, race: list[str] | None, ethnicity: list[str] | None) -> dict[str, dict[str, str]]:
    """The VALUE=CATEGORY options as Python takes them."""
    given = {"sex": sex, "race": race, "ethnicity": ethnicity}
    for role, pairs in given.items():
        for pair in pairs or ():
            if "=" not in pair:
                raise InputError(f'--{role}-value "{pair}" must name a category too, as in "{pair}=Unknown".')
    return {f"{role}_values": single_pairs(f"{role}-value", pairs) for role, pairs in given.items()}


Application = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN", help="Merge rows that share it into one application. Repeat it.", rich_help_panel="Columns"
    ),
]
Rows = Annotated[
    str | None,
    typer.Option(
        metavar="applications|reached",
        help="Each row is an application, though an id repeats; or a history, positive if any of its rows is.",
        rich_help_panel="Columns",
    ),
]
Retest = Annotated[
    str | None,
    typer.Option(
        metavar="RULE",
        help="Which of an application's scores counts: highest, lowest, latest or earliest.",
        rich_help_panel="Columns",
    ),
]
RetestDate = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The dates that latest and earliest go by.", rich_help_panel="Columns"),
]
TopCount = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[JOB=]NUMBER",
        help="In place of a threshold: this many people, with the best scores, are positive.",
        rich_help_panel="Columns",
    ),
]
TopWithin = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Each job in it has its own --top-count or --top.", rich_help_panel="Columns"),
]


def lists(top_count: list[str] | None, top_within: list[str] | None) -> dict[str, Any]:
    """The options of a top list as Python takes them."""
    given = top_count or []
    if len(given) > 1 and not all("=" in words for words in given):
        raise InputError("Give --top-count once, or once for each job, as in --top-count Clerk=10 --top-count Driver=5")
    names_jobs = any("=" in words for words in given)
    places = single_pairs("top-count", given) if names_jobs else next(iter(given), None)
    return {"top_count": places, "top_within": top_within}
