import shlex

import pytest
import typer

from evenhand.cli import COMMANDS, application
from evenhand.cli.help import COMMANDS_BY_JOB, EXAMPLES


def leaves(command, words=()):
    if not hasattr(command, "commands"):
        return {" ".join(words): command}
    return {name: leaf for word, own in command.commands.items() for name, leaf in leaves(own, (*words, word)).items()}


LEAVES = leaves(typer.main.get_command(application()))


def test_the_examples_are_of_the_commands_that_exist():
    assert set(EXAMPLES) == set(LEAVES)


@pytest.mark.parametrize("name", LEAVES)
def test_help_ends_with_an_example_that_the_command_accepts(cli, name):
    shown = cli(*name.split(), "--help").out
    assert "<bool>" not in shown
    words = shlex.split(shown.partition("Example:")[2].replace("\\\n", " "))
    command = ["evenhand", *name.split()]
    assert words[: len(command)] == command
    LEAVES[name].make_context(name, words[len(command) :])


def test_the_commands_are_listed_under_their_jobs(cli):
    shown = cli("--help").out
    assert "<bool>" not in shown
    places = [shown.index(text) for job, names in COMMANDS_BY_JOB.items() for text in (job, f"│ {names[0]} ")]
    assert places == sorted(places)
    assert all(f"│ {name} " in shown for name in COMMANDS)
