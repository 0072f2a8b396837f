"""The last two tables of `all_speed.py`: jobs of lenders' and hiring reviews, at a usual size and at ten times that.

The applications have skewed amounts, heaped and missing values, a sharp cut, and people who apply again.
"""

import contextlib
import datetime
import functools
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import SplineTransformer, scale
from timing import EVENHAND, counted, headed, process, quickly, row

import evenhand
from evenhand import mitigate

RACES = {"White": 0.62, "Black or African American": 0.2, "Asian": 0.13, "Two or More Races": 0.05}
CHANCES = [f"p{i}" for i in range(len(RACES))]
FACTORS = ["income", "debt", "credit", "ltv"]
BETTER = {"income": "higher", "debt": "lower", "credit": "higher", "ltv": "lower"}
STAGES = ["Applied", "Screened", "Interviewed", "Hired"]
TEXT = ["race", "sex", "product", "status", "races"]
ABOUT = """tool = "Timed"
auditor = "Timed"
audit_date = "2026-03-31"
in_use_since = "2024-09-03"
data_source = "Made up."
data_explanation = "Made up."
"""
DECIDED = {"decision": "ok", "favorable": "positive"}
DECIDED_FLAGS = "--decision ok --favorable positive"


@functools.cache
def applications(rows):
    rng = np.random.default_rng(2)
    chances = rng.dirichlet(3 * np.array(list(RACES.values())), rows)
    race = (rng.random((rows, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    names = np.array(list(RACES), dtype=object)
    income = np.round(rng.lognormal(11.2 - 0.2 * (race == 1), 0.6), -2)
    debt = np.round(rng.gamma(9, 4, rows), 1)
    credit = np.round(850 - rng.gamma(4, 32, rows))
    ltv = np.where(rng.random(rows) < 0.25, 80, np.round(100 * rng.beta(7, 2, rows), 2))
    score = expit(2 + np.log(income / 7e4) + (credit - 720) / 50 - (ltv - 80) / 30 - 1.5 * (debt > 43))
    columns = {
        "race": names[race],
        "sex": rng.choice(["Female", "Male"], rows),
        "product": rng.choice(["Conventional", "FHA", "VA", "Jumbo"], rows, p=[0.7, 0.18, 0.09, 0.03]),
        "status": rng.choice(STAGES, rows, p=[0.6, 0.25, 0.1, 0.05]),
        "races": np.where(rng.random(rows) < 0.1, names[race] + ";" + rng.choice(names, rows), names[race]),
        "person": rng.integers(rows // 2, size=rows),
        "income": np.where(rng.random(rows) < 0.03, np.nan, income),
        "debt": debt,
        "credit": credit,
        "ltv": ltv,
        "score": score,
        "ok": (rng.random(rows) < score).astype(int),
    }
    frame = pd.DataFrame(columns | dict(zip(CHANCES, chances.T, strict=True)))
    frame.to_parquet(f"applications{rows}.parquet")
    return frame.astype(dict.fromkeys(TEXT, object))


class Job(NamedTuple):
    usual: int
    """Rows, or for the overview models."""
    call: Callable
    line: str | None
    floor_name: str
    floor: Callable
    make: Callable | None = None
    """From a size to the path or address of the input, if that is not the applications themselves."""


def repeated(flag, values):
    return " ".join(f"--{flag} {value}" for value in values)


def standardised(frame):
    return scale(frame[FACTORS].fillna(0).to_numpy())


def spline_fit(frame):
    curves = SplineTransformer(12, knots="quantile").fit_transform(standardised(frame))
    LogisticRegression(solver="newton-cholesky").fit(curves, frame.ok)


def neighbours(frame):
    points = standardised(frame)
    KDTree(points[frame.ok == 1]).query(points[frame.ok == 0], 3, workers=-1)


def table_jobs():
    against = {"reference": {"race": "White"}, "factors": [*FACTORS, "product"], **DECIDED}
    against_flags = f"--group race --reference race=White {repeated('factor', against['factors'])} {DECIDED_FLAGS}"
    better_flags = repeated("better", map("=".join, BETTER.items()))
    scored = {"score": "score", "label": "ok", "favorable": "positive"}
    scored_flags = "--group race --score score --label ok --favorable positive"
    sorting = "sorting the scores", lambda t: np.argsort(t.score.to_numpy())
    return {
        "adjusted": Job(
            30_000,
            lambda t: evenhand.adjusted(t, "race", **against),
            f"adjusted {{}} {against_flags}",
            "one logistic fit on splines",
            spline_fit,
        ),
        "matched_files": Job(
            30_000,
            lambda t: evenhand.matched_files(t, "race", better=BETTER, out="pairs.csv", **against),
            f"match {{}} {against_flags} {better_flags} --out pairs.csv",
            "a k-d tree's neighbours",
            neighbours,
        ),
        "funnel": Job(
            100_000,
            lambda t: evenhand.funnel(t, ["race", "sex"], status="status", stages=STAGES, rows="furthest"),
            f"funnel {{}} --group race --group sex --status status {repeated('stage', STAGES)} --rows furthest",
            *counted("race", "sex", "status"),
        ),
        "law144": Job(
            100_000,
            lambda t: evenhand.law144(
                t, sex="sex", race="race", score="score", favorable="positive", about="about.toml"
            ),
            "law144 {} --sex sex --race race --score score --favorable positive --about about.toml",
            "a median and a group-by",
            lambda t: t.groupby(["race", "sex", t.score > t.score.median()]).size(),
        ),
        "tags": Job(
            100_000,
            lambda t: evenhand.audit(t, tags="races", **DECIDED).findings,
            f"audit {{}} --tags races {DECIDED_FLAGS}",
            *counted("races", "ok"),
        ),
        "probabilities": Job(
            100_000,
            lambda t: evenhand.audit(t, probabilities=CHANCES, **DECIDED).to_dict(),
            f"audit {{}} {repeated('probability', CHANCES)} {DECIDED_FLAGS}",
            "sums of products, by decision",
            lambda t: [part.T @ part for _, part in t[CHANCES].groupby(t.ok)],
        ),
        "top": Job(
            100_000,
            lambda t: evenhand.audit(t, "race", top=0.25, **scored).findings,
            f"audit {{}} {scored_flags} --top 0.25",
            *sorting,
        ),
        "cut-offs": Job(
            100_000,
            lambda t: evenhand.audit(t, "race", tops=[0.1, 0.25], thresholds=[0.5], quantiles=10, **scored).to_dict(),
            f"audit {{}} {scored_flags} --tops 0.1 --tops 0.25 --thresholds 0.5 --quantiles 10",
            *sorting,
        ),
        "id": Job(
            100_000,
            lambda t: evenhand.audit(t, "race", id="person", **DECIDED).findings,
            f"audit {{}} --group race --id person {DECIDED_FLAGS}",
            *counted("person", "race", "ok"),
        ),
    }


def audited(data, **options):
    return evenhand.audit(data, ["race", "sex"], **DECIDED, **options).findings


def workbook(rows):
    applications(rows)[["race", "sex", "ok", *FACTORS]].to_excel(f"{rows}.xlsx", index=False)
    return f"{rows}.xlsx"


def many_groups(groups):
    """A saved audit, from which to write a workbook."""
    data = applications(100_000)
    evenhand.audit(data.assign(branch=data.person % groups), "branch", **DECIDED).to_json(f"{groups}.json")
    return f"{groups}.json"


@functools.cache
def sheets_of(saved):
    evenhand.load_result(saved).to_xlsx("result.xlsx")
    return pd.read_excel("result.xlsx", sheet_name=None, engine="calamine")


def write_sheets(saved):
    with pd.ExcelWriter("floor.xlsx", engine="xlsxwriter") as writer:
        for name, sheet in sheets_of(saved).items():
            sheet.to_excel(writer, sheet_name=name)


CONNECT = {"sqlite": sqlite3.connect, "duckdb": functools.partial(duckdb.connect, read_only=True)}


def database(kind, rows):
    frame, path = applications(rows)[["race", "sex", "ok", *FACTORS]], f"loans{rows}.{kind}"
    with contextlib.closing(sqlite3.connect(path) if kind == "sqlite" else duckdb.connect(path)) as connection:
        if kind == "sqlite":
            frame.to_sql("loans", connection, index=False)
        else:
            connection.from_df(frame).create("loans")
    return f"{kind}:///{path}"


def grouped_query(address):
    kind, path = address.split(":///")
    with contextlib.closing(CONNECT[kind](path)) as connection:
        connection.execute("SELECT race, sex, ok, count(*) FROM loans GROUP BY 1, 2, 3").fetchall()


def store(models):
    batch = {"sex": list("ffmm"), "ok": [1, 0, 1, 0], "n": [900, 1100, 1000, 1000]}
    for number in range(models):
        policy = {
            "format": 1,
            "model": {"name": f"model {number}"},
            "data": {"groups": "sex", "count": "n", **DECIDED},
            "limit": [{"criterion": "four_fifths"}],
        }
        evenhand.Monitor(policy, f"models{models}.db").add(batch, str(datetime.date.today()))
    return f"models{models}.db"


def read_store(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("SELECT * FROM meta").fetchall()


def booster():
    from lightgbm import LGBMClassifier

    return LGBMClassifier(verbose=-1)


def constrained(frame):
    mitigate.ConstrainedModel(booster(), favorable="positive").fit(frame[FACTORS], frame.ok, frame.race == "White")


def other_jobs():
    """Jobs whose input is of one kind."""
    audit_line = f"audit {{}} --group race --group sex {DECIDED_FLAGS}"
    databases = {
        kind: Job(
            100_000,
            functools.partial(audited, table="loans"),
            f"{audit_line} --table loans",
            "one grouped query",
            grouped_query,
            functools.partial(database, kind),
        )
        for kind in CONNECT
    }
    return {
        "ConstrainedModel": Job(
            20_000, constrained, None, "one fit of LightGBM", lambda t: booster().fit(t[FACTORS], t.ok), applications
        ),
        "overview": Job(
            10, evenhand.monitor_overview, "monitor overview --store {}", "reading the summaries", read_store, store
        ),
        "read-workbook": Job(
            5000, audited, audit_line, "pandas with calamine", lambda x: pd.read_excel(x, engine="calamine"), workbook
        ),
        "write-workbook": Job(
            30,
            lambda saved: evenhand.load_result(saved).to_xlsx("result.xlsx"),
            "report {} --xlsx result.xlsx",
            "pandas with XlsxWriter",
            write_sheets,
            many_groups,
        ),
    } | databases


def command(line, data):
    return "" if line is None else process([EVENHAND, *line.format(data).split()], 1, (0, 1, 3))[0]


def timed(call, data):
    return quickly(functools.partial(call, data))


def main(chosen):
    """`chosen` takes a dict of jobs to the wanted names and jobs."""
    Path("about.toml").write_text(ABOUT)
    ends = "Command", "Floor", "Its time", "Ours over it"
    for name, job in headed(
        chosen(table_jobs()), "Job", "Rows", "Frame, object", "Frame, categorical", "Parquet", *ends
    ):
        for rows in (job.usual, 10 * job.usual):
            frame, path = applications(rows), f"applications{rows}.parquet"
            times = [timed(job.call, data) for data in (frame, frame.astype(dict.fromkeys(TEXT, "category")), path)]
            floor = timed(job.floor, frame)
            row(name, f"{rows:,}", *times, command(job.line, path), job.floor_name, floor, f"{times[0] / floor:.1f}x")
    for name, job in headed(chosen(other_jobs()), "Job", "Rows, models or groups", "Python", *ends):
        for size in (job.usual, 10 * job.usual):
            data = job.make(size)
            ours, floor = timed(job.call, data), timed(job.floor, data)
            row(name, f"{size:,}", ours, command(job.line, data), job.floor_name, floor, f"{ours / floor:.1f}x")
