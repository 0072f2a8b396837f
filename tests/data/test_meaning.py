"""What values mean: placeholders, outcomes, directions, conditions, totals and identifiers."""

import functools
import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import matthews_corrcoef, recall_score, roc_auc_score

import evenhand
from evenhand import InputError, Tally, metrics
from evenhand.data.placeholders import is_placeholder


def counts(**columns):
    """A table from rows of counts, with one row for each person."""
    table = pd.DataFrame(columns)
    return table.loc[table.index.repeat(table.pop("n"))].reset_index(drop=True)


def groups(result):
    return {entry["group"]["sex"]: entry["n"] for entry in result["groups"]}


def opening(result):
    return " ".join(result["reading"]["text"])


SURVEY = counts(
    sex=["F", "F", "M", "M", "Decline to state", "Unknown", "NA"],
    hired=[1, 0, 1, 0, 1, 1, 0],
    n=[30, 70, 50, 50, 9, 6, 4],
)


@pytest.mark.parametrize(
    "text",
    [
        "Decline to state",
        "Declined to Self-Identify",
        "I do not wish to answer",
        "I don’t wish to answer",
        "Prefer not to say",
        "Information not provided by applicant in mail, Internet, or telephone application",
        "Race Not Available",
        "NOT_SPECIFIED",
        "(blank)",
        "Unknown/Declined",
        "Not applicable",
        "NULL",
        "N/A",
        "?",
        "\\N",
    ],
)
def test_placeholders(text):
    assert is_placeholder(text)


@pytest.mark.parametrize("text", ["NA", "None", "Other", "Not Hispanic or Latino", "No", "DK", "X", "Unmarried", "0"])
def test_answers_are_not_placeholders(text):
    assert not is_placeholder(text)


def test_a_placeholder_is_not_the_benchmark():
    result = evenhand.audit(SURVEY, "sex", decision="hired")
    assert groups(result) == {"F": 100, "M": 100, "NA": 4, None: 15}
    assert result.gap("selection_rate").highest == {"sex": "M"}
    assert '"Decline to state" and "Unknown" were read as missing' in result["notes"][0]
    assert 'sex for 15 people (any blank, and "Decline to state" and "Unknown")' in opening(result)


def test_missing_adds_to_the_placeholders_and_an_empty_list_turns_them_off(cli, tmp_path):
    assert groups(evenhand.audit(SURVEY, "sex", decision="hired", missing={"Sex": ["na"]}))[None] == 19
    SURVEY.to_csv(tmp_path / "s.csv", index=False)
    kept = cli("audit", tmp_path / "s.csv", *shlex.split("--group sex --decision hired --missing sex= --json -"))
    assert groups(kept.json())["Unknown"] == 6


def test_a_stored_tally_gets_the_same_reading_and_still_opens_whole(tmp_path):
    stored = evenhand.tally(SURVEY, "sex", decision="hired", missing={"sex": []}).to_dict()
    del stored["account"], stored["columns"]["missing"]
    (path := tmp_path / "t.json").write_text(json.dumps(stored | {"format": 1}))
    assert "Unknown" in Tally.load(path).cells.keys["sex"].levels
    assert groups(evenhand.audit(path)) == {"F": 100, "M": 100, "NA": 4, None: 15}
    assert groups(evenhand.audit(path, missing={"sex": []}))["Unknown"] == 6
    assert groups(evenhand.audit(path, exclude={"sex": "NA"})) == {"F": 100, "M": 100, None: 15}


@pytest.mark.parametrize(
    "option", [{"favourable": "positive"}, {"exclude": {"job": "x"}}, {"encoding": "cp1252"}, {"missing": {"sex": []}}]
)
def test_an_option_that_a_tally_cannot_honour_is_refused(option):
    with pytest.raises(InputError, match=next(iter(option))):
        evenhand.audit(evenhand.tally(SURVEY, "sex", decision="hired"), **option)


def test_an_option_that_a_job_cannot_honour_is_refused():
    with pytest.raises(InputError, match="scan cannot honour the option weight"):
        evenhand.scan(SURVEY, decision="hired", metric="selection_rate", weight="hired")


@pytest.mark.parametrize(
    "twice", ["--threshold 0.5 --threshold 0.6", "--reference sex=F --reference sex=M", "--bins x=1 --bins x=2"]
)
def test_a_single_option_given_twice_is_refused(cli, twice):
    done = cli("audit", "any.csv", "--group", "sex", "--score", "s", *twice.split())
    assert done.status == 2
    assert "2 times" in done.err


LOANS = counts(
    sex=["F", "F", "F", "M", "M"],
    status=["Approved", "Denied", "Declined", "Approved", "Denied"],
    n=[40, 30, 30, 70, 30],
)


def test_a_second_unnamed_value_is_refused_with_options_that_work(cli, tmp_path):
    LOANS.to_csv(tmp_path / "loans.csv", index=False)
    command = ["audit", tmp_path / "loans.csv", *shlex.split("--group sex --decision status --positive status=Denied")]
    refused = cli(*command)
    assert refused.status == 2
    assert '"Approved" (110 rows), "Denied" (60 rows) and "Declined" (30 rows)' in refused.err
    advice = re.search(r"--positive status=Declined", refused.err)[0]
    found = cli(*command, *shlex.split(advice), "--favorable", "negative", "--json", "-").json()
    assert found["gaps"][0]["ratio"]["value"] == pytest.approx(4 / 7)


def test_only_the_negative_side_may_be_named():
    result = evenhand.audit(LOANS, "sex", decision="status", negative={"status": ["Denied", "Declined"]})
    assert result.rate("selection_rate", sex="F").value == 0.4


def test_a_value_cannot_have_two_meanings():
    with pytest.raises(InputError, match="both positive and exclude"):
        evenhand.audit(LOANS, "sex", decision="status", positive={"status": "Denied"}, exclude={"status": "denied"})


@pytest.mark.parametrize("named", [{}, {"positive": {"y": 1}}])
def test_a_code_for_an_unknown_label_is_advised_as_missing(named):
    data = counts(sex=list("FFFMM"), d=[1, 0, 1, 1, 0], y=[1, 0, -1, 1, 0], n=[30, 30, 40, 50, 50])
    with pytest.raises(InputError, match="--missing y=-1 or --exclude y=-1"):
        evenhand.audit(data, "sex", decision="d", label="y", **named)
    as_missing = evenhand.audit(data, "sex", decision="d", label="y", missing={"y": [-1]}, **named)
    assert as_missing.rate("selection_rate", sex="F").value == 0.7
    assert as_missing.rate("accuracy", sex="F").value == 1
    left_out = evenhand.audit(data, "sex", decision="d", label="y", exclude={"y": [-1]}, **named)
    assert left_out.rate("selection_rate", sex="F").value == 0.5
    assert left_out["reading"]["left_out"] == [
        {"why": "exclude", "column": "y", "group": {"sex": "F"}, "n": 40, "share": 0.4}
    ]


def test_who_was_left_out_survives_saving_and_adding(tmp_path):
    data = counts(sex=list("FFMM"), d=[1, None, 1, 0], n=[10, 90, 50, 50])
    evenhand.tally(data, "sex", decision="d", drop_missing=True).save(tmp_path / "t.json")
    twice = Tally.load(tmp_path / "t.json") + Tally.load(tmp_path / "t.json")
    assert "Left out: 180 people with no d. By sex: F 180 (90.0% of them)." in opening(evenhand.audit(twice))


@pytest.mark.parametrize("view", [str, lambda result: result.to_html(), lambda result: result.to_markdown()])
def test_every_view_opens_with_the_reading(view):
    shown = view(evenhand.audit(SURVEY, "sex", decision="hired", favorable="positive"))
    assert shown.index("The good decision is to be") < shown.index("By sex, the")


def borrowers(size=4000):
    rng = np.random.default_rng(0)
    risk = rng.beta(2, 5, size).round(3)
    return pd.DataFrame(
        {
            "sex": rng.choice(["F", "M"], size),
            "risk": risk,
            "approved": risk + rng.normal(0, 0.05, size) < 0.3,
            "default": rng.random(size) < risk,
        }
    )


def test_a_label_that_points_the_other_way_is_refused_until_that_is_stated():
    data = borrowers()
    with pytest.raises(InputError, match="--label-direction opposite"):
        evenhand.audit(data, "sex", decision="approved", label="default")
    stated = evenhand.audit(data, "sex", decision="approved", label="default", label_direction="opposite")
    repaying_women = data[(data.sex == "F") & ~data.default]
    assert stated.rate("true_positive_rate", sex="F").value == pytest.approx(repaying_women.approved.mean())
    assert "default = no" in stated["definitions"]["true_positive_rate"]["meaning"]
    insisted = evenhand.audit(data, "sex", decision="approved", label="default", label_direction="same")
    assert insisted.rate("accuracy").value < 0.5


def test_all_three_directions_can_be_right_at_once():
    data = borrowers()
    columns = {"decision": "approved", "label": "default", "score": "risk", "label_direction": "opposite"}
    with pytest.raises(InputError, match="--score-direction opposite"):
        evenhand.audit(data, "sex", **columns)
    result = evenhand.audit(data, "sex", **columns, score_direction="opposite", favorable="positive")
    assert result.rate("auc").value == pytest.approx(roc_auc_score(data.default, data.risk))
    assert result.rate("calibration_bias").value == pytest.approx(data.default.mean() - data.risk.mean())
    assert result.rate("brier_score").value == pytest.approx(((data.default - data.risk) ** 2).mean())
    assert "low is good" in opening(result)
    swept = result["scores"][0]["thresholds"][5]
    rates = (data.risk < swept["threshold"] - 1e-9).groupby(data.sex).mean()
    assert swept["gaps"]["selection_rate"]["ratio"]["value"] == pytest.approx(rates.min() / rates.max())


def test_an_opposite_score_decides_below_its_threshold():
    data = borrowers()
    result = evenhand.audit(data, "sex", score="risk", threshold=0.3, score_direction="opposite")
    assert result.rate("selection_rate").value == pytest.approx((data.risk < 0.3).mean())


def test_a_stated_direction_that_the_data_contradicts_is_refused():
    with pytest.raises(InputError, match="Leave label_direction out"):
        evenhand.audit(
            borrowers(),
            "sex",
            decision="approved",
            label="default",
            positive={"default": 0},
            label_direction="opposite",
        )


def test_rows_and_saved_tallies_have_their_directions_checked_too():
    data = borrowers()
    with pytest.raises(InputError, match="opposite ways"):
        evenhand.scan(data, ["sex"], decision="approved", label="default")
    counted = evenhand.tally(data, "sex", decision="approved", label="default", label_direction="same")
    direct = evenhand.audit(data, "sex", decision="approved", label="default", label_direction="opposite")
    assert evenhand.audit(counted, label_direction="opposite")["gaps"] == direct["gaps"]


def test_columns_that_are_unrelated_within_groups_are_not_refused():
    rng = np.random.default_rng(0)
    for _ in range(200):
        woman = rng.random(500) < 0.5
        decided, label = rng.random(500) < np.where(woman, 0.2, 0.8), rng.random(500) < np.where(woman, 0.8, 0.2)
        assert evenhand.tally({"g": woman, "d": decided, "y": label}, "g", decision="d", label="y").n == 500


@pytest.mark.parametrize("total", ["Total", "All races", "Yhteensä"])
def test_totals_in_a_table_of_counts_are_refused(total):
    table = {"race": ["A", "A", "B", "B", total, total], "d": [1, 0] * 3, "n": [12, 29, 48, 33, 60, 62]}
    with pytest.raises(InputError, match="counted twice"):
        evenhand.tally(table, "race", decision="d", count="n")
    assert evenhand.tally(table, "race", decision="d", count="n", exclude={"race": total}).n == 122
    assert evenhand.tally(table, "race", decision="d", count="n", totals="keep").n == 244


def test_totals_in_a_column_that_was_not_named_are_refused():
    table = {"job": list("xxyy") + ["Total"] * 2, "sex": list("FM") * 3, "d": [1] * 6, "n": [1, 2, 3, 4, 4, 6]}
    with pytest.raises(InputError, match="--exclude job=Total"):
        evenhand.tally(table, "sex", decision="d", count="n")


def test_a_group_called_all_that_sums_nothing_is_read():
    table = {"plan": ["Dental", "Vision", "All"], "d": [1, 1, 1], "n": [12, 48, 200]}
    assert evenhand.tally(table, "plan", decision="d", count="n").n == 260


def test_whole_numbers_are_one_group_however_they_are_written(tmp_path):
    (tmp_path / "a.csv").write_text("sex,d\n1,1\n2,0\n")
    (tmp_path / "b.csv").write_text("sex,d\n1.0,0\n2.0,0\n,1\n")
    assert groups(evenhand.audit(tmp_path / "*.csv", "sex", decision="d")) == {"1": 2, "2": 2, None: 1}


def test_identifiers_are_not_groups():
    with pytest.raises(InputError, match="tells people apart") as refusal:
        evenhand.tally({"mail": [f"p{i}@example.org" for i in range(400)], "d": [0, 1] * 200}, "mail", decision="d")
    assert "example.org" not in str(refusal.value)


def test_many_small_groups_are_not_taken_for_identifiers():
    codes = np.random.default_rng(0).integers(0, 300, 900)
    assert evenhand.tally({"zip": [f"z{code}" for code in codes], "d": codes % 2}, "zip", decision="d").n == 900


def test_suggested_bins_are_quantiles_of_people():
    income = np.random.default_rng(0).lognormal(0, 1, 50_000).round(1)
    data = {"sex": ["F", "M"] * 25_000, "income": income, "d": income > 1}
    with pytest.raises(InputError, match="continuous") as refusal:
        evenhand.audit(data, "sex", decision="d", control="income")
    edges = [float(edge) for edge in re.search(r"--bins income=(\S+)", str(refusal.value))[1].split(",")]
    assert np.bincount(np.searchsorted(edges, income, side="right")).max() < 0.09 * len(income)


def with_a_stray(word, tmp_path):
    rng = np.random.default_rng(0)
    man = rng.random(2000) < 0.5
    height = (165 + 15 * man + rng.normal(0, 6, 2000)).round(2).astype(object)
    height[7] = word
    frame = pd.DataFrame({"sex": np.where(man, "M", "F"), "height": height})
    frame.to_csv(tmp_path / "h.csv", index=False)
    return frame, tmp_path / "h.csv"


def test_a_placeholder_among_numbers_is_missing(tmp_path):
    for data in with_a_stray("Not applicable", tmp_path):
        assert evenhand.proxies(data, "sex").proxies[0]["strength"]["value"] > 0.85


def test_another_word_among_numbers_is_refused_until_it_is_named(tmp_path):
    for data in with_a_stray("Exempt", tmp_path):
        with pytest.raises(InputError, match="--missing height=Exempt"):
            evenhand.proxies(data, "sex")
        assert evenhand.proxies(data, "sex", missing={"height": "Exempt"}).proxies[0]["strength"]["value"] > 0.85


def test_an_attribute_stays_out_of_the_distance_however_it_is_spelt():
    data = borrowers(300)
    found = evenhand.individual(data, ["Sex", "risk"], groups="sex", decision="approved")
    assert list(found["distance"]["weights"]) == ["risk"]


def test_pairs_are_listed_by_their_place_in_the_whole_table():
    data = {"job": list("xxyy"), "g": list("abab"), "x": [1, 2, 3, 3.1], "d": [1, 0, 1, 0]}
    found = evenhand.individual(data, ["x"], groups="g", decision="d", k=2, where={"job": "y"})
    assert sorted(found["opposite_pairs"][0]["ids"]) == [2, 3]


ZERO_IS_GOOD = counts(sex=["F"] * 4, y=[0, 0, 1, 1], d=[0, 1, 1, 0], n=[30, 10, 5, 15])
ZERO_POSITIVE = {"decision": "d", "label": "y", "positive": {"d": 0, "y": 0}}


@pytest.mark.parametrize("metric", [functools.partial(recall_score, pos_label=0), recall_score])
def test_an_own_metric_gets_the_class_that_it_names(metric):
    assert evenhand.audit(ZERO_IS_GOOD, "sex", metrics=metric, **ZERO_POSITIVE).rate("recall_score").value == 0.75


def test_an_own_metric_that_hides_its_class_is_refused_unless_that_cannot_matter():
    with pytest.raises(InputError, match="pos_label"):
        evenhand.audit(ZERO_IS_GOOD, "sex", metrics=lambda y, p: recall_score(y, p, pos_label=0), **ZERO_POSITIVE)
    found = evenhand.audit(ZERO_IS_GOOD, "sex", metrics=matthews_corrcoef, **ZERO_POSITIVE)
    assert found.rate("matthews_corrcoef").value == pytest.approx(matthews_corrcoef(ZERO_IS_GOOD.y, ZERO_IS_GOOD.d))


def test_a_one_line_metric_advises_its_own_keyword():
    arrays = {"y_true": [1, -1, 1, -1], "y_pred": [1, -1, -1, -1], "sensitive_features": list("aabb")}
    with pytest.raises(InputError, match=r"pos_label=1\)$"):
        metrics.demographic_parity_difference(**arrays)
    assert metrics.demographic_parity_difference(**arrays, pos_label=1) == 0.5


DATED = {
    "sex": list("FMFM"),
    "d": [1, 1, 0, 0],
    "us": ["3/7/2026 9:15 AM", "03/31/2026", "4/1/2026", "7/3/2026 14:00"],
    "iso": ["2026-03-07T09:15", "2026-03-31", "2026-04-01", "2026-07-03 14:00"],
    "serial": [46088.4, 46112, 46113, 46206.6],
    "worded": ["07 Mar 2026", "31 Mar 2026", "01 Apr 2026", "03 Jul 2026"],
    "seconds": [1772874900, 1774915200, 1775001600, 1783087200],
}


@pytest.mark.parametrize(
    ("column", "date_format"),
    [("iso", None), ("us", "%m/%d/%Y"), ("seconds", "epoch"), ("serial", "excel"), ("worded", "%d %b %Y")],
)
@pytest.mark.parametrize("as_file", [False, True])
def test_where_takes_a_range_of_dates(column, date_format, as_file, tmp_path):
    pd.DataFrame(DATED).to_csv(tmp_path / "d.csv", index=False)
    data = tmp_path / "d.csv" if as_file else DATED
    settings = {"decision": "d", "where": {column: "2026-01..2026-03"}}
    assert evenhand.audit(data, "sex", **settings, date_format=date_format).rate("selection_rate").value == 1
    if date_format:
        with pytest.raises(InputError, match=re.escape(f"date_format={date_format!r}")):
            evenhand.audit(data, "sex", **settings)


@pytest.mark.parametrize(
    ("where", "message"),
    [({"d": (0, 1)}, "two values or a range"), ({"d": "1..0"}, "ends before"), ({"sex": "W"}, "No rows are left")],
)
def test_unclear_conditions_are_refused(where, message):
    with pytest.raises(InputError, match=message):
        evenhand.audit(DATED, "sex", decision="d", where=where)


def test_a_value_that_matches_nothing_gets_a_note():
    found = evenhand.audit(
        LOANS, "sex", decision="status", positive={"status": "Approved"}, exclude={"status": ["Declined", "Withdrwn"]}
    )
    assert 'exclude names "withdrwn"' in found["notes"][0]


@pytest.mark.parametrize("code", [-1, -999, 9999])
@pytest.mark.parametrize("job", [evenhand.audit, evenhand.impact])
def test_a_code_among_scores_is_refused_until_it_is_named(code, job, tmp_path):
    data = borrowers()
    data.loc[:99, "risk"] = code
    data.to_csv(path := tmp_path / "b.csv", index=False, float_format="%.4f")
    settings = {"score": "risk", "threshold": 0.3, "favorable": "negative"}
    with pytest.raises(InputError, match=f"--missing risk={code}"):
        job(path, "sex", **settings)
    assert job(path, "sex", **settings, missing={"risk": code}, exclude={"risk": ""})["rows"] == 3900
    assert job(path, "sex", **settings, missing={"risk": []})["rows"] == 4000


def test_a_code_among_ages_is_refused():
    data = {"age": [*range(20, 70), 999], "d": [0, 1] * 25 + [1]}
    with pytest.raises(InputError, match="--missing age=999"):
        evenhand.tally(data, "age", decision="d", bins={"age": [40]})


@pytest.mark.parametrize(
    "scores", [range(1000), [-1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1] * 5, np.linspace(-1, 1, 100)]
)
def test_the_end_of_a_scale_is_no_code(scores):
    data = {"g": ["a", "b"] * (len(scores) // 2), "s": list(scores)}
    assert evenhand.tally(data, "g", score="s", threshold=0.5).n == len(scores)


def test_likely_codes_and_counts_get_a_note():
    notes = evenhand.tally({"sex": [1, 2, 9], "d": [0, 1, 1], "n": [40, 50, 3]}, "sex", decision="d").notes
    assert "--count n" in notes[0]
    assert "--missing sex=9" in notes[1]


def test_the_level_of_probabilities_shows_their_direction_among_approved_people():
    rng = np.random.default_rng(1)
    risk = rng.uniform(0.09, 0.11, 1000)
    data = {"g": ["a", "b"] * 500, "risk": risk, "repaid": rng.random(1000) > risk}
    with pytest.raises(InputError, match="--score-direction opposite"):
        evenhand.audit(data, "g", score="risk", label="repaid")


def test_jobs_on_rows_drop_blank_ids_as_the_audit_does():
    data = borrowers(400).assign(person=[None] * 40 + list(range(360)))
    settings = {"decision": "approved", "id": "person", "drop_missing": True}
    assert evenhand.proxies(data, "sex", ["risk"], **settings).rows == 360
    assert evenhand.audit(data, "sex", **settings).rows == 360
