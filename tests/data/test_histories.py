"""A history of statuses is refused, and `latest_of` reads it as the table of final statuses."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import evenhand
from evenhand.data.name_order import misplaced
from evenhand.errors import InputError

READ = {"decision": "action", "positive": {"action": ["Approved", "Originated"]}, "favorable": "positive"}
MATCH = {"factors": "dti", "reference": {"race": "a"}}
LATEST = {"latest_of": "App ID", "latest_by": "Action Date"}


def final_statuses(size=400):
    rng = np.random.default_rng(0)
    dti = rng.normal(36, 7, size).round(1)
    action = np.where(rng.normal(dti, 5) > 40, "Denied", rng.choice(["Approved", "Originated"], size, p=[0.2, 0.8]))
    table = {"App ID": 5000 + np.arange(size), "race": rng.choice(["a", "b"], size), "dti": dti, "action": action}
    return pd.DataFrame(table).assign(**{"Action Date": "2026-02-03"})


def history():
    """The newest rows come first. A loan that was originated had been approved, on another ratio."""
    final = final_statuses()
    earlier = final[final.action == "Originated"].assign(action="Approved", dti=20.5, **{"Action Date": "2026-01-20"})
    return pd.concat([final, earlier], ignore_index=True)


def exports(folder, table=None, **writing):
    paths = []
    for day, rows in (history() if table is None else table).groupby("Action Date"):
        paths.append(folder / f"{day}.csv")
        rows.to_csv(paths[-1], index=False, **writing)
    return paths


def policy(**more):
    limit = {"criterion": "demographic_parity", "max_difference": 0.1}
    return {"format": 1, "model": {"name": "m"}, "data": {"groups": "race", **READ, **more}, "limit": [limit]}


def without_favorable(options):
    return {name: value for name, value in (READ | options).items() if name != "favorable"}


JOBS = {
    "audit": lambda data, **more: evenhand.audit(data, "race", **READ, **more).to_dict()["groups"],
    "adjusted": lambda data, **more: evenhand.adjusted(data, "race", factors="dti", **READ, **more).effects,
    "match": lambda data, **more: evenhand.matched_files(data, "race", **MATCH, **READ, **more).groups,
    "proxies": lambda data, **more: evenhand.proxies(data, "race", features="dti", **without_favorable(more)).proxies,
    "scan": lambda data, **more: evenhand.scan(data, features="dti", metric="selection_rate", **READ, **more).overall,
    "gate": lambda data, **more: evenhand.gate(data, policy(**more)).to_dict()["limits"],
}


@pytest.mark.parametrize("job", JOBS)
def test_a_history_is_refused_with_a_fix_that_gives_the_final_statuses(job, tmp_path):
    files = exports(tmp_path)
    with pytest.raises(InputError, match='--latest-of "App ID" --latest-by "Action Date"'):
        JOBS[job](files)
    assert JOBS[job](files[::-1], **LATEST) == JOBS[job](final_statuses())


@pytest.mark.parametrize("engine", [pd.DataFrame, pl.from_pandas, lambda t: pl.from_pandas(t).lazy(), duckdb.from_df])
def test_every_engine_refuses_and_reads_a_history(engine):
    table = history().assign(action=lambda t: t.action != "Denied")
    with pytest.raises(InputError, match="400 different values"):
        evenhand.audit(engine(table), "race", decision="action")
    found = evenhand.audit(engine(table), "race", decision="action", **LATEST)
    assert found.overall.n == 400
    assert found.overall.selected == (final_statuses().action != "Denied").sum()


def test_an_id_does_not_hide_a_history():
    with pytest.raises(InputError, match="--totals keep"):
        evenhand.audit(history(), "race", id="App ID", **READ)
    assert evenhand.audit(history(), "race", id="App ID", totals="keep", **READ).overall.n == len(history())


def test_statuses_show_a_history_under_a_plain_id():
    with pytest.raises(InputError, match="--latest-of id"):
        evenhand.audit(history().rename(columns={"App ID": "id"}), "race", **READ)


def test_people_who_apply_again_are_no_history():
    table = (
        final_statuses().drop(columns="App ID").assign(applicant=np.arange(400) // 2, race=np.repeat(["a", "b"], 200))
    )
    assert evenhand.audit(table, "race", **READ).overall.n == 400


def test_co_applicants_need_only_the_id():
    table = pd.concat([final_statuses()] * 2)
    with pytest.raises(InputError, match=r'give --id "App ID" \(in Python, id=.App ID.\)\.$'):
        evenhand.audit(table, "race", **READ)
    assert evenhand.audit(table, "race", id="App ID", **READ).overall.n == 800


def test_exclusions_apply_to_the_latest_status():
    withdrawn = final_statuses().head(30).assign(action="Withdrawn", **{"Action Date": "2026-03-01"})
    found = evenhand.audit(pd.concat([withdrawn, history()]), "race", exclude={"action": "Withdrawn"}, **READ, **LATEST)
    assert found.overall.n == 370


def test_without_a_date_the_last_row_counts_and_files_may_overlap(tmp_path):
    final = final_statuses().drop(columns="Action Date")
    final.assign(action=final.action.mask(final.index < 20, "Denied")).to_csv(tmp_path / "1.csv", index=False)
    final.to_csv(tmp_path / "2.csv", index=False)
    found = evenhand.audit(str(tmp_path / "*.csv"), "race", latest_of="App ID", **READ)
    assert found.overall.selected == (final.action != "Denied").sum()
    assert [file.name for file in found.input.files] == ["1.csv", "2.csv"]


@pytest.mark.parametrize(
    ("times", "date_format"),
    [
        (["2026-01-05 16:00", "2026-01-05 09:30"], None),
        (["01/02/2026", "12/30/2025"], "%m/%d/%Y"),
        (["01/05/2026 1:00 PM", "01/05/2026 9:00 AM"], "%m/%d/%Y %I:%M %p"),
        (["10", "9"], None),
    ],
)
def test_rows_are_ordered_by_dates_times_or_numbers(times, date_format):
    table = {"loan": [1, 1, 2, 2], "race": list("aabb"), "ok": [1, 0, 1, 0], "at": times * 2}
    found = evenhand.audit(table, "race", decision="ok", latest_of="loan", latest_by="at", date_format=date_format)
    assert found.overall.selected == 2


def test_rows_of_one_day_must_agree_on_what_is_used():
    one_day = history().assign(**{"Action Date": "2026-02-03"})
    assert JOBS["audit"](one_day, **LATEST) == JOBS["audit"](final_statuses())
    with pytest.raises(InputError, match='disagree on "dti"'):
        JOBS["adjusted"](one_day, **LATEST)


def test_a_row_with_no_date_is_refused():
    table = history()
    table.loc[len(table) - 1, "Action Date"] = None
    with pytest.raises(InputError, match="missing in 1 row"):
        JOBS["audit"](table, **LATEST)


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("status", ["In Process", None])
def test_an_undecided_row_with_no_date_comes_first(job, status):
    waiting = final_statuses().assign(action=status, dti=1.0, **{"Action Date": None})
    assert JOBS[job](pd.concat([history(), waiting]), **LATEST) == JOBS[job](final_statuses())


def test_a_withdrawal_with_no_date_is_refused():
    withdrawn = final_statuses().head(30).assign(action="Withdrawn", **{"Action Date": None})
    with pytest.raises(InputError, match="missing in 30 rows"):
        JOBS["audit"](pd.concat([history(), withdrawn]), exclude={"action": "Withdrawn"}, **LATEST)


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y"])
def test_an_order_that_the_dates_contradict_is_refused(date_format):
    table = history()
    table["Action Date"] = pd.to_datetime(table["Action Date"]).dt.strftime(date_format)
    with pytest.raises(InputError, match=f'For {len(table) - 400} applications.*--latest-by "Action Date"'):
        JOBS["adjusted"](table, latest_of="App ID")
    oldest_first = pd.concat([table[400:], table[:400]])
    assert JOBS["adjusted"](oldest_first, latest_of="App ID") == JOBS["adjusted"](final_statuses())
    assert JOBS["audit"](table, latest_of="App ID", totals="keep")


def test_an_order_that_the_names_contradict_is_refused(tmp_path):
    table = history().drop(columns="Action Date")
    files = [tmp_path / "apps_Jan2026.csv", tmp_path / "apps_Feb2026.csv"]
    table[400:].to_csv(files[0], index=False)
    table[:400].to_csv(files[1], index=False)
    with pytest.raises(InputError, match=r'"apps_Feb2026\.csv" is read before "apps_Jan2026\.csv"'):
        JOBS["adjusted"](str(tmp_path / "*.csv"), latest_of="App ID")
    assert JOBS["adjusted"](files, latest_of="App ID") == JOBS["adjusted"](final_statuses())


def test_sheets_are_held_to_their_names_too(tmp_path):
    table = history().drop(columns="Action Date")
    with pd.ExcelWriter(tmp_path / "apps.xlsx") as book:
        table[:400].to_excel(book, sheet_name="Feb", index=False)
        table[400:].to_excel(book, sheet_name="Jan", index=False)
    with pytest.raises(InputError, match='sheet=Feb" is read before'):
        JOBS["adjusted"](tmp_path / "apps.xlsx", sheet=["Feb", "Jan"], latest_of="App ID")
    found = JOBS["adjusted"](tmp_path / "apps.xlsx", sheet=["Jan", "Feb"], latest_of="App ID")
    assert found == JOBS["adjusted"](final_statuses())


@pytest.mark.parametrize(
    "oldest_first",
    [
        "AppsNovember AppsDecember AppsJanuary",
        "Dec25 Jan26 Feb26",
        "Dec2025 Jan2026 Feb2026",
        "12-31-2025 01-31-2026",
        "12312025 01312026",
        "31.01.2026 28.02.2026",
        "Q4_2025 Q1_2026",
        "export9 export10",
        "2026-9-30 2026-10-1",
        "Jan/apps Feb/apps",
        "east_Jan east_Feb west_Jan west_Feb",
    ],
)
def test_names_in_order_pass_and_in_the_alphabets_do_not(oldest_first):
    assert misplaced(oldest_first.split()) is None
    assert misplaced(sorted(oldest_first.split())) is not None


def test_decimal_commas_are_still_read(tmp_path):
    files = exports(tmp_path, sep=";", decimal=",")
    assert JOBS["adjusted"](files, decimal=",", **LATEST) == JOBS["adjusted"](final_statuses())


def test_pairs_point_to_the_records_of_the_export(tmp_path):
    table = history().iloc[::-1].reset_index(drop=True)
    out = tmp_path / "pairs.csv"
    JOBS["match"](table, out=out, show="App ID", where={"dti": "30..60"}, **LATEST)
    pairs = pd.read_csv(out).dropna(subset="match")
    accepted = table.iloc[pairs["record (accepted)"].astype(int) - 1]
    assert accepted["App ID"].tolist() == pairs["App ID (accepted)"].tolist()
    assert accepted.dti.tolist() == pairs["dti (accepted)"].tolist()
