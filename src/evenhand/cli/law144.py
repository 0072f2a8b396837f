"""`evenhand law144`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli import categories
from evenhand.cli.options import JOBS, OUTPUT, Files, shared, single_pairs
from evenhand.cli.printing import deliver


def _stated(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="What the summary states")


@shared(*JOBS["law144"], "favorable", *OUTPUT)
def command(
    files: Files,
    sex: categories.Sex = None,
    race: categories.Race = None,
    ethnicity: categories.Ethnicity = None,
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
    about: Annotated[str | None, _stated("FILE", "A TOML file that holds any of the entries below.")] = None,
    tool: Annotated[str | None, _stated("NAME", "The tool that was audited.")] = None,
    employer: Annotated[str | None, _stated("NAME", "Who uses it. Optional.")] = None,
    auditor: Annotated[str | None, _stated("NAME", "Who did the audit.")] = None,
    audit_date: Annotated[str | None, _stated("DATE", "The date of the audit, such as 2026-03-31.")] = None,
    in_use_since: Annotated[str | None, _stated("DATE", "The distribution date: when the tool came into use.")] = None,
    data_source: Annotated[str | None, _stated("TEXT", "Where the data came from.")] = None,
    data_explanation: Annotated[str | None, _stated("TEXT", "Who is in it, and what being selected means.")] = None,
    small_category_reason: Annotated[str | None, _stated("TEXT", "Why categories under --min-share are out.")] = None,
    reason: Annotated[list[str] | None, _stated("COLUMN=TEXT", "Why rows were left out by this column.")] = None,
    markdown: Annotated[
        str | None, typer.Option(metavar="PATH", help="Write the summary as Markdown.", rich_help_panel="Output")
    ] = None,
    **settings: Any,
) -> None:
    """Write the summary of a bias audit under NYC Local Law 144, ready to publish."""
    from evenhand.govern.law144_about import entries_of

    stated = {
        "tool": tool,
        "employer": employer,
        "auditor": auditor,
        "audit_date": audit_date,
        "in_use_since": in_use_since,
        "data_source": data_source,
        "data_explanation": data_explanation,
        "small_category_reason": small_category_reason,
        "reasons": single_pairs("reason", reason),
    }
    own = {
        "data": files,
        "sex": sex,
        "race": race,
        "ethnicity": ethnicity,
        "min_share": min_share,
        "application": application,
        "rows": rows,
        "retest": retest,
        "retest_date": retest_date,
        "about": entries_of(about, stated),
        **categories.lists(top_count, top_within),
        **categories.meanings(sex_value, race_value, ethnicity_value),
    }
    deliver(evenhand.law144, [*files, about], own | settings, "Counting", to_markdown=markdown)
