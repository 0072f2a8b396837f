"""What `--help` says beyond each command's own options: the jobs that group the commands, and an example of each."""

from collections.abc import Iterable
from typing import Any

COMMANDS_BY_JOB = {
    "Audit a model": ("demo", "audit", "tally", "scan", "sample-size", "ranking"),
    "Find out why": ("proxies", "individual", "counterfactual", "explain"),
    "File a lending or hiring analysis": ("adjusted", "match", "impact", "funnel", "law144"),
    "Narrow a gap": ("compare", "mitigate", "apply"),
    "Release and watch": ("init", "gate", "review", "monitor"),
    "Pass results on": ("report", "schema"),
}

_DECIDED = "--group sex --decision approved --favorable positive"
_WATCHED = "--policy policy.toml --store credit.db"
_FEATURES = "--feature income --feature tenure"

EXAMPLES = {
    "demo": [""],
    "audit": [f"decisions.csv {_DECIDED}", "--label repaid --html report.html"],
    "tally": ["north.csv --group sex --decision approved --out north.json"],
    "scan": ["decisions.csv --decision approved --label repaid", "--feature age --feature region"],
    "sample-size": ["0.5 0.4"],
    "ranking audit": ["log.csv --k 10 --items items.csv", "--item-group label --user-group country --relevant liked"],
    "ranking rerank": [
        "candidates.csv --k 10 --items items.csv",
        "--item-group label --min-exposure-ratio 0.9 --out lists.csv",
    ],
    "proxies": ["decisions.csv --group sex --decision approved", _FEATURES],
    "individual": ["decisions.csv --group sex --decision approved", _FEATURES],
    "counterfactual": ["people.csv --group sex --graph graph.toml", f"--model my_model:model {_FEATURES}"],
    "explain": ["march.csv april.csv", f"{_DECIDED} --segment region"],
    "adjusted": ["loans.csv --reference sex=male", _DECIDED, "--factor dti --factor ltv --html adjusted.html"],
    "match": ["loans.csv --reference sex=male", _DECIDED, "--factor dti --better dti=lower --out files.xlsx"],
    "impact": ["applicants.xlsx --group race --decision hired", "--favorable positive --control requisition"],
    "funnel": ["applicants.xlsx --group sex --status status", "--stage Applied --stage Interviewed --stage Hired"],
    "law144": [
        "applicants.xlsx --sex Gender --race Race",
        "--ethnicity Ethnicity --decision Advanced --favorable positive",
        "--about audit.toml --html summary.html",
    ],
    "compare": [
        "loans.csv --model my_model:model --group sex",
        "--label repaid --favorable positive --top 0.75",
        _FEATURES,
    ],
    "mitigate": [
        "scores.csv --group sex --score score --label repaid",
        "--favorable positive --min-ratio 0.8 --out rule.json",
    ],
    "apply": ["scores.csv --rule rule.json --out decided.csv"],
    "init": ["holdout.csv --name credit --harm adverse-impact", _DECIDED],
    "gate": ["holdout.csv --policy policy.toml --html gate.html"],
    "review packet": ["holdout.csv --policy policy.toml --html packet.html"],
    "review record": ["holdout.csv --policy policy.toml", "--role legal --by Counsel --decision approve"],
    "monitor add": ["history.csv --time day --period week", _WATCHED],
    "monitor status": [_WATCHED],
    "monitor report": [_WATCHED, "--html dashboard.html"],
    "monitor acknowledge": ['1 --note "Retraining"', _WATCHED],
    "monitor remove": [f"2026-W10 {_WATCHED}"],
    "monitor adopt": [f"former-name {_WATCHED}"],
    "monitor overview": ["--store team.db"],
    "monitor versions": [f"2026-W10 {_WATCHED}"],
    "report": ["audit.json gate.json --html both.html"],
    "schema": ["audit"],
}
"""The arguments of an example, line by line."""


def example_of(command: str) -> str:
    """A command's example, ready to paste into a shell."""
    arguments = " \\\n      ".join(EXAMPLES[command])
    return f"Example:\n  evenhand {command} {arguments}".rstrip()


def name_values(parameters: Iterable[Any]) -> None:
    """Show what an option takes as a user would say it. Typer would show its Python type, even for a flag."""
    for parameter in parameters:
        if parameter.metavar is None and parameter.param_type_name == "option":
            parameter.metavar = "" if parameter.is_flag else "VALUE"
