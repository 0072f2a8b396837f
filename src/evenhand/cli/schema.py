"""`evenhand schema`."""

from typing import Annotated

import typer

import evenhand
from evenhand.cli.streams import to_stdout
from evenhand.output import json_text


def command(kind: Annotated[str, typer.Argument(help='The "kind" of a result, such as audit or gate.')]) -> None:
    """Print the JSON Schema of what --json writes."""
    to_stdout([json_text(evenhand.result_schema(kind), indent=2)])
