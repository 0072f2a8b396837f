"""A file or a sheet that holds the rows of others."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.data import overlap_samples


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"sex": rng.choice(["f", "m"], 200), "hired": rng.integers(0, 2, 200), "score": rng.random(200)}
    )


@pytest.fixture
def total(tmp_path):
    def people_counted(sheets, **options):
        with pd.ExcelWriter(tmp_path / "jobs.xlsx", engine="xlsxwriter") as book:
            for title, table in sheets.items():
                table.to_excel(book, sheet_name=title, index=False)
        options = {"sheet": list(sheets), "decision": "hired", "favorable": "positive"} | options
        return evenhand.impact(tmp_path / "jobs.xlsx", "sex", **options).total

    return people_counted


@pytest.mark.parametrize("kept", [["sex", "hired"], ["sex", "hired", "score"]])
def test_a_master_list_is_refused_with_the_sheets_to_read(people, total, kept):
    sheets = {"Combined": people.sample(frac=1, random_state=0), "Clerk": people[:80], "Driver": people[80:]}
    sheets = {title: table[kept].assign(line=range(len(table))) for title, table in sheets.items()}
    with pytest.raises(InputError, match=r'"Combined" .* Read only --sheet Clerk --sheet Driver\. '):
        total(sheets)
    assert total(sheets, sheet=["Clerk", "Driver"]) == 200
    assert total(sheets, totals="keep") == 400


def test_a_master_list_with_more_people_is_the_one_to_read(people, total):
    edited = people[:80].assign(hired=people.hired[:80].mask(people.index[:80] == 3, 1 - people.hired[3]))
    with pytest.raises(InputError, match=r'rows of "Clerk",.* Read only --sheet Combined\. '):
        total({"Clerk": edited, "Combined": people})


def test_a_copy_of_a_sheet_is_refused(people, total):
    plain = people[["sex", "hired"]]
    with pytest.raises(InputError, match=r"Read only --sheet Clerk\. "):
        total({"Clerk": plain, "Clerk (2)": plain})


def test_rows_that_every_sheet_has_are_not_repeats(people, total):
    plain = people[["sex", "hired"]]
    assert total({"Clerk": plain[:30], "Driver": plain[30:100], "Cook": plain[100:]}) == 200


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False, date_format="%m/%d/%Y"),
    "parquet": lambda table, path: table.to_parquet(path, index=False),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True, date_format="iso"),
    "xlsx": lambda table, path: table.to_excel(path, index=False, engine="xlsxwriter"),
}


def applicants(n=600, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "ref": [f"A{seed}-{i}" for i in range(n)],
            "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 300, n)), "D"),
            "sex": rng.choice(["f", "m"], n),
            "score": np.where(rng.random(n) < 0.1, np.nan, rng.integers(0, 1000, n) / 10),
            "hired": rng.binomial(1, 0.3, n),
        }
    )


def updated(table):
    changed = np.random.default_rng(1).random(len(table)) < 0.1
    return table.assign(hired=table.hired ^ changed, notes="x").sample(frac=1, random_state=0)


@pytest.fixture
def counted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def people_counted(files, **options):
        for name, table in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            WRITERS[name.rpartition(".")[2]](table, name)
        return evenhand.tally(list(files), "sex", **(options or {"decision": "hired"})).n

    return people_counted


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    """Large tables are screened and sampled."""
    if request.param == "large":
        monkeypatch.setattr(overlap_samples, "FEW_ROWS", 400)
        monkeypatch.setattr(overlap_samples, "SAMPLED_ROWS", 300)
        monkeypatch.setattr(overlap_samples, "_HEAD_ROWS", 100)


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize(
    ("master", "part"), [*zip(WRITERS, WRITERS, strict=True), ("parquet", "csv"), ("xlsx", "csv"), ("csv", "jsonl")]
)
@pytest.mark.parametrize("dropped", [[], ["ref"]], ids=["with ids", "without"])
def test_a_newer_master_file_is_refused_with_the_file_to_read(counted, master, part, dropped):
    everyone = applicants().drop(columns=dropped)
    files = {f"1.{part}": everyone[:250], f"2.{part}": everyone[250:], f"ytd.{master}": updated(everyone)}
    with pytest.raises(InputError, match=rf'"ytd\.{master}" repeats the rows of "1.* Read only ytd\.{master}\. '):
        counted(files)
    assert counted(files, decision="hired", totals="keep") == 1200


@pytest.mark.usefixtures("either_size")
def test_the_files_to_read_hold_everyone_once(counted):
    everyone = applicants(1200)
    months = {f"{i}.csv": everyone[i * 200 : (i + 1) * 200] for i in range(6)}
    with pytest.raises(InputError, match=r"Read only 3\.csv 4\.csv 5\.csv ytd\.csv\. "):
        counted(months | {"ytd.csv": everyone[:600]})
    with pytest.raises(InputError, match=r"Read only 0\.csv 1\.csv 2\.csv 3\.csv 4\.csv 5\.csv\. "):
        counted(months | {"ytd.csv": everyone[:700]})


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("dropped", [[], ["ref"]], ids=["with ids", "without"])
def test_overlapping_windows_are_refused(counted, dropped):
    everyone = applicants(2400).drop(columns=dropped)
    with pytest.raises(InputError, match=r"repeats some rows of .* Export them again"):
        counted({f"{i}.csv": everyone[start : start + 900] for i, start in enumerate(range(0, 1600, 500))})


def test_a_narrow_master_file_is_known_by_its_counts(counted):
    everyone = applicants()[["sex", "hired"]]
    with pytest.raises(InputError, match=r"Read only all\.csv\. "):
        counted({"1.csv": everyone[:250], "2.csv": everyone[250:], "all.csv": everyone})


def test_a_narrow_master_file_of_only_some_parts_is_known_too(counted):
    everyone = applicants(3000)[["sex", "hired"]].assign(age=np.random.default_rng(0).integers(0, 100, 3000))
    files = {f"{i}.csv": everyone[i * 1000 : (i + 1) * 1000] for i in range(3)}
    with pytest.raises(InputError, match=r"Read only 2\.csv ytd\.csv\. "):
        counted(files | {"ytd.csv": everyone[:2000]})


def test_exports_whose_ids_are_row_numbers_are_compared(counted):
    everyone = applicants()[["sex", "hired"]].assign(number=range(1, 601))
    with pytest.raises(InputError, match=r"Read only may\.csv\. "):
        counted({"april.csv": everyone[:400], "may.csv": everyone})


def _narrow(seed):
    return applicants(seed=seed)[["sex", "hired"]]


def _next_year(seed):
    return applicants().assign(hired=applicants(seed=seed).hired)


DIFFERENT_RECORDS = {
    "narrow": _narrow,
    "numbered": lambda seed: _narrow(seed).assign(number=range(600)),
    "sorted and numbered": lambda seed: _narrow(seed).sort_values(["sex", "hired"]).assign(number=range(600)),
    "agreeing by chance": lambda seed: _narrow(seed).assign(age=np.random.default_rng(seed).integers(0, 400, 600)),
    "a panel with dates": lambda seed: applicants().assign(day=pd.Timestamp(f"{2020 + seed}-01-01")),
    "a panel dated by its files": _next_year,
    "a history": lambda seed: applicants().assign(step=f"step {seed}"),
}


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("kind", DIFFERENT_RECORDS)
def test_different_records_are_not_refused(counted, kind):
    assert counted({f"{seed}.csv": DIFFERENT_RECORDS[kind](seed) for seed in range(1, 9)}) == 4800


def test_a_panel_may_be_dated_by_its_folders(counted, tmp_path):
    staff = applicants()
    assert counted({"year=2025/a.parquet": staff, "year=2026/a.parquet": staff[:500]}) == 1100


@pytest.mark.parametrize("names", [["job"], ["job", "site"]])
def test_sparse_tables_of_counts_are_not_refused(counted, names):
    rng = np.random.default_rng(0)
    cells = pd.DataFrame({"job": [f"J{i}" for i in range(400)], "sex": ["f", "m"] * 200})
    if "site" in names:
        cells = cells.assign(job=np.arange(400) // 20, site=np.arange(400) // 2 % 10)
    usual = rng.exponential(3, 400) * (rng.random(400) < 0.3)
    sizes = rng.poisson(usual, (6, 400))
    files = {f"{i}.csv": cells.assign(n=n, hires=rng.binomial(n, 0.2)) for i, n in enumerate(sizes)}
    assert counted(files, count="n", selected="hires") == sizes.sum()


def test_one_file_is_not_sampled(counted, monkeypatch):
    monkeypatch.setattr(overlap_samples.Sampler, "suspects", lambda _: pytest.fail("It was sampled."))
    assert counted({"all.csv": applicants()}) == 600


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("written", [lambda number: f"{number:.2E}", lambda number: str(number).replace(".", ",")])
def test_a_part_is_known_however_it_writes_its_numbers(counted, written):
    master = applicants().drop(columns="day").assign(years=lambda table: table.index % 40 * 1.0)
    part = master[:250].assign(**{name: master[name].map(written, na_action="ignore") for name in ("score", "years")})
    with pytest.raises(InputError, match="counted twice"):
        counted({"master.csv": master, "part.csv": part})


@pytest.mark.parametrize("form", ["%d-%b-%Y", "%B %d, %Y", "serial"])
def test_a_part_is_known_however_it_writes_its_dates(counted, form):
    master = applicants()
    serial = (master.day - pd.Timestamp("1899-12-30")).dt.days
    part = master.assign(day=serial if form == "serial" else master.day.dt.strftime(form))[:250]
    with pytest.raises(InputError, match="counted twice"):
        counted({"master.parquet": master, "part.csv": part})
