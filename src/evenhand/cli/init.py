"""`evenhand init`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from evenhand.cli.options import JOBS, Files, shared, taken
from evenhand.cli.printing import say
from evenhand.errors import InputError
from evenhand.output import write_text

_HARMS = "denied-benefit, uneven-errors, under-representation, score-meaning, adverse-impact or individual-treatment"


@shared(*JOBS["init"], "favorable", "features")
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
            settings["groups"] = [
                part.strip()
                for part in typer.prompt("Which columns are protected attributes (with commas)?").split(",")
            ]
        if not settings["decision"] and not settings["score"]:
            settings["decision"] = typer.prompt("Which column is the model's decision?")
        if not settings["favorable"]:
            settings["favorable"] = (
                "positive"
                if typer.confirm("Is the positive decision good for the person?", default=None)
                else "negative"
            )
        if not harm:
            say("\n".join(f"{i}. {one.words}" for i, one in enumerate(HARMS.values(), 1)))
            answer = typer.prompt("Which is the main harm?")
            harm = [{str(i): key for i, key in enumerate(HARMS, 1)}.get(answer.strip(), answer)]
    columns = Columns.for_job("init", **taken(settings, *JOBS["init"]))
    text, conflicts = draft_policy(
        files,
        columns,
        harms=harm or [],
        name=name or Path(files[0]).name.partition(".")[0],
        **taken(settings, "favorable", "features"),
    )
    write_text(out, text)
    say(
        "\n".join(
            [
                *(f"Conflict: {conflict}" for conflict in conflicts),
                f"Wrote {out}. Read it, set the limits, then run: evenhand gate FILE --policy {out}",
            ]
        )
    )
