"""`evenhand init`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from evenhand.cli.options import JOBS, Files, shared, taken
from evenhand.cli.printing import say
from evenhand.data.addresses import address_in
from evenhand.data.join_option import join_flags
from evenhand.data.options import Reading
from evenhand.errors import InputError, flags
from evenhand.output import write_text

_HARMS = "denied-benefit, uneven-errors, under-representation, score-meaning, adverse-impact or individual-treatment"


@shared(*JOBS["init"], "favorable", "reference", "features")
def command(
    files: Files,
    harm: Annotated[list[str] | None, typer.Option(help=f"The main harm: {_HARMS}. Repeat it for more.")] = None,
    name: Annotated[str | None, typer.Option(help="The model's name.")] = None,
    out: Annotated[str, typer.Option(metavar="PATH", help="Where to write the policy.")] = "evenhand.toml",
    **settings: Any,
) -> None:
    """Write a commented policy from a data file and the main harm. On a terminal, it asks for what is missing."""
    from evenhand.data.columns import Columns
    from evenhand.govern.drafting import HARMS, draft_policy

    if Path(out).exists():
        raise InputError(f'"{out}" already exists. Edit it, or choose another path with --out.')
    if sys.stdin.isatty():
        if not settings["groups"]:
            answer = typer.prompt("Which columns are protected attributes (with commas)?")
            settings["groups"] = [part.strip() for part in answer.split(",")]
        if not settings["decision"] and not settings["score"]:
            settings["decision"] = typer.prompt("Which column is the model's decision?")
        if not settings["favorable"]:
            is_good = typer.confirm("Is the positive decision good for the person?", default=None)
            settings["favorable"] = "positive" if is_good else "negative"
        if not harm:
            by_number = {str(number): key for number, key in enumerate(HARMS, 1)}
            for number, key in by_number.items():
                say(f"{number}. {HARMS[key].words}")
            answer = typer.prompt("Which is the main harm?")
            harm = [by_number.get(answer.strip(), answer)]
        if not settings["id"]:
            settings["id"] = _column_if_any("If one person can have several rows, which column identifies them?")
        if not settings["count"]:
            settings["count"] = _column_if_any("If one row can stand for several people, which column counts them?")
    columns = Columns.for_job("init", **taken(settings, *JOBS["init"]))
    text, warnings = draft_policy(
        files,
        columns,
        harms=harm or [],
        name=name or _name_of(files[0], settings["table"]),
        **taken(settings, "favorable", "reference", "features"),
    )
    write_text(out, text)
    for warning in warnings:
        say(warning)
    say(f"Wrote {out}. Read it, set the limits, then run: {_gate_command(columns.reading, out)}")


def _gate_command(reading: Reading, policy: str) -> str:
    """The next step, with the options that name data, which a policy cannot hold."""
    data = ["FILE"] if reading.table is None else ["ADDRESS", flags("table", reading.table)]
    return " ".join(["evenhand gate", *data, *join_flags(reading.joins), flags("policy", policy)])


def _column_if_any(question: str) -> str | None:
    answer: str = typer.prompt(f"{question} (Enter if not)", default="", show_default=False)
    return answer.strip() or None


def _name_of(data: str, table: str | None) -> str:
    """A name for the model: that of its table or its file."""
    if address := address_in(data):
        return address.table_named(table) or "model"
    return Path(data).name.partition(".")[0]
