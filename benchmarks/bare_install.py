"""Check that, with no extras installed, every command runs or names the extra that it needs: `make installs`.

Run it with the Python of the environment to check. It runs each command's example from `--help` on invented data.
"""

import csv
import datetime
import importlib.util
import os
import random
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

import evenhand
from evenhand.cli.help import EXAMPLES

SOURCE = Path(__file__).parent.parent / "src" / "evenhand"
OPTIONAL = ["pandas", "pyarrow", "polars", "pytz", "ibis", "psycopg", "prometheus_client", "torch"]
VERDICTS = {0, 1, 3}
BAD_INPUT = 2

DECIDED = "--group sex --decision approved --favorable positive"
WATCHED = "--policy policy.toml --store credit.db"
FIRST = [
    "demo --applicants applicants.xlsx",
    f"audit decisions.csv {DECIDED} --json audit.json --xlsx audit.xlsx",
    "gate holdout.csv --policy policy.toml --json gate.json --junit gate.xml",
    "monitor add history.csv --batch first --policy former.toml --store renamed.db",
    "monitor add history.csv --time day --period week --version-column region --policy policy.toml --store two.db",
]
OTHER_INPUT = [
    'audit applicants.xlsx --group Gender --score "Assessment score" --threshold 60 --totals skip --drop-missing',
    f"audit zoned.parquet {DECIDED} --where day=2026-03-01..2026-03-20 --time-zone America/New_York",
    f"audit zoned.jsonl {DECIDED} --id id --metric matthews_corrcoef --label repaid",
    f"audit decisions.csv {DECIDED} --encoding cp1252",
    "apply zoned.parquet --rule rule.json --out from_parquet.csv",
    "apply scores.csv --rule rule.json --out decided.parquet",
    f"match zoned.parquet --reference sex=male {DECIDED} --factor dti --better dti=lower --out pairs.csv",
    "monitor add zoned.parquet --time day --period week --policy policy.toml --store zoned.db",
    "proxies decisions.csv --group sex --model my_model:model --feature income --feature tenure",
    "individual decisions.csv --group sex --model my_model:rule --feature income --feature tenure",
    "counterfactual people.csv --group sex --graph graph.toml --model my_model:rule --feature income --feature tenure",
]
NEEDING_EXTRAS = {
    f"compare {' '.join(EXAMPLES['compare'])}": "pandas",
    f"monitor status {WATCHED} --prometheus gauges.prom": "prometheus",
    "monitor overview --store credit.db --prometheus gauges.prom": "prometheus",
    # With no host, and a socket folder that is this run's own.
    "monitor status --policy policy.toml --store postgresql:///team?host={folder}": "postgres",
    f"audit sqlite:///credit.db --table batches {DECIDED}": "sqlite",
    f"audit duckdb:///people.duckdb --table people {DECIDED}": "duckdb",
}
# Where an example's names are not those of the files here, or of what an earlier example left.
IN_THESE_FILES = {
    "impact": {"applicants.xlsx": "decisions.csv", "hired": "approved", "race": "Race"},
    "funnel": {"applicants.xlsx": "decisions.csv"},
    "law144": {"applicants.xlsx": "decisions.csv", "Gender": "sex", "Advanced": "approved"},
    "monitor overview": {"team.db": "credit.db"},
    "monitor remove": {"2026-W10": "2026-W11"},
    "monitor versions": {"credit.db": "two.db"},
    "monitor adopt": {"credit.db": "renamed.db"},
}

POLICY = """format = 1
model = { name = "credit", files = ["my_model.py"] }
data = { groups = ["sex"], decision = "approved", favorable = "positive" }
limit = [{ criterion = "demographic_parity", min_ratio = 0.9 }]
review = { roles = ["legal"] }
"""
ABOUT = """tool = "Tool"
employer = "Employer"
auditor = "Auditor"
audit_date = 2026-03-31
in_use_since = 2024-09-03
data_source = "Invented."
data_explanation = "Invented."
"""
MODEL = """import numpy as np
from sklearn.linear_model import LogisticRegression

table = np.genfromtxt("loans.csv", delimiter=",", names=True)
model = LogisticRegression().fit(np.column_stack([table["income"], table["tenure"]]), table["repaid"])

def rule(people):
    return people["income"] + people["tenure"] > 10
"""


def person(number, rng):
    sex = rng.choice(["female", "male"])
    income = rng.gauss(5.5 if sex == "male" else 5, 1)
    score = min(max(income / 5 - 0.5, 0.01), 0.99)
    return {
        "id": number,
        "sex": sex,
        "Race": rng.choice(["White", "Asian"]),
        "Ethnicity": rng.choice(["Hispanic or Latino", "Not Hispanic or Latino"]),
        "age": rng.randint(20, 70),
        "region": rng.choice(["north", "south"]),
        "requisition": rng.choice("ABC"),
        "status": rng.choice(["Applied", "Interviewed", "Hired"]),
        "day": datetime.date(2026, 3, rng.randint(2, 22)),
        "income": round(income, 2),
        **{factor: round(rng.uniform(1, 9), 2) for factor in ("tenure", "dti", "ltv")},
        "score": round(score, 3),
        "approved": int(score + rng.gauss(0, 0.1) > 0.5),
        "repaid": int(rng.random() < score),
    }


def write_table(name, rows):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def write_inputs():
    rng = random.Random(0)
    for name in ("decisions", "north", "people", "march", "april", "loans", "scores", "holdout", "history"):
        write_table(f"{name}.csv", [person(number, rng) for number in range(8000)])
    zoned = "SELECT * REPLACE ((day || ' 12:00:00+02')::TIMESTAMPTZ AS day) FROM 'scores.csv'"
    duckdb.sql(f"COPY ({zoned}) TO 'zoned.parquet'; COPY ({zoned}) TO 'zoned.jsonl' (FORMAT json)")
    duckdb.sql("ATTACH 'people.duckdb' AS saved; CREATE TABLE saved.people AS FROM 'people.csv'; DETACH saved")
    write_table("items.csv", [{"item": item, "label": "major" if item < 15 else "indie"} for item in range(30)])
    lists = [(user, place, item) for user in range(99) for place, item in enumerate(rng.sample(range(30), 25), 1)]
    write_table("candidates.csv", [{"user": user, "item": item, "score": 1 / place} for user, place, item in lists])
    shown = [
        {"user": user, "item": item, "rank": place, "country": "fr" if user % 2 else "de", "liked": item % 2}
        for user, place, item in lists
    ]
    write_table("log.csv", shown)
    Path("policy.toml").write_text(POLICY)
    Path("former.toml").write_text(POLICY.replace("credit", "former-name"))
    Path("audit.toml").write_text(ABOUT)
    Path("my_model.py").write_text(MODEL)
    Path("graph.toml").write_text('[graphs.income]\nedges = ["sex -> income"]\n')


def examples():
    for command, lines in EXAMPLES.items():
        arguments = " ".join(lines)
        for name, name_here in IN_THESE_FILES.get(command, {}).items():
            arguments = arguments.replace(name, name_here)
        if f"{command} {arguments}" not in NEEDING_EXTRAS:
            yield f"{command} {arguments}"


def behaves(command, extra=None):
    """Run a command, and print whether it gave a verdict or, if it needs one, named its extra."""
    program = Path(sys.executable).with_name("evenhand")
    done = subprocess.run([program, *shlex.split(command)], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if extra:
        good = done.returncode == BAD_INPUT and f'"{extra}" extra' in done.stderr
    else:
        good = done.returncode in VERDICTS and "Traceback" not in done.stderr
    print("ok    " if good else f"FAILED\n{done.stderr[-1500:]}", command, flush=True)
    return good


def files_not_installed():
    installed = Path(evenhand.__file__).parent
    files = [path.relative_to(SOURCE) for path in SOURCE.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    return [str(file) for file in files if not (installed / file).exists()]


def main():
    if Path(evenhand.__file__).is_relative_to(SOURCE):
        sys.exit("This is the source tree's Evenhand, not an installed one. Unset PYTHONPATH.")
    if present := [name for name in OPTIONAL if importlib.util.find_spec(name)]:
        sys.exit(f"This environment is not bare: it has {present}.")
    if absent := files_not_installed():
        sys.exit(f"Not installed: {absent}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs()
        outcomes = [behaves(command) for command in [*FIRST, *examples(), *OTHER_INPUT]]
        outcomes += [behaves(command.format(folder=folder), extra) for command, extra in NEEDING_EXTRAS.items()]
    print(f"{sum(outcomes)} of {len(outcomes)} commands ran or named their extra.")
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
