"""A masked score is no candidate, in the audit, the gate and re-ranking alike."""

import re
import shlex
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from evenhand import InputError, gate, ranking, review
from evenhand.ranking.masks import masks_among

RANDOM = np.random.default_rng(0)
ITEMS = pd.DataFrame({"item": range(6), "label": ["major"] * 3 + ["indie"] * 3})
SCORED = pd.DataFrame({"user": np.repeat(np.arange(80), 6), "item": list(range(6)) * 80, "score": RANDOM.random(480)})
SCORED["sex"] = np.where(SCORED.user < 30, "f", "m")
SCORED["liked"] = RANDOM.integers(2, size=480)
IS_SEEN = (RANDOM.random(480) < 0.5) | (SCORED.user == 3)
UNSEEN = SCORED[~IS_SEEN]
MASKS = {
    "large": -1e9,
    "infinite": -np.inf,
    "blank": np.nan,
    "least float32": float(np.finfo(np.float32).min),
    "mixed": RANDOM.choice([-1e4, -1e9, -2e9, -np.inf, np.nan], 480),
}
RERANK = (
    *("ranking", "rerank", "scores.csv", "--items", "items.csv", "--item-group", "label", "--user-group", "sex"),
    *("--k", 2, "--floor", "indie=0.55", "--out", "lists.csv"),
)


def masked(mask):
    return SCORED.assign(score=np.where(IS_SEEN, mask, SCORED.score))


def audit(log, **options):
    sides = {"items": ITEMS, "item_groups": "label", "user_groups": "sex", "relevant": "liked"}
    return ranking.audit(log, k=3, score="score", **sides, **options)


def figures(result):
    groups = (*result.creators, *result.users)
    return [figure for group in groups for figure in (group.n, *(one.value for one in group.metrics.values()))]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ITEMS.to_csv("items.csv", index=False)


def held(table, form):
    if form in ("csv", "parquet"):
        getattr(table, f"to_{form}")(f"log.{form}", index=False)
        return f"log.{form}"
    if form == "polars":
        return pl.from_pandas(table).lazy()
    return duckdb.connect().from_arrow(pa.Table.from_pandas(table)) if form == "duckdb" else table


@pytest.mark.parametrize(
    ("form", "mask"),
    [*(("csv", mask) for mask in MASKS), *((form, "mixed") for form in ("pandas", "parquet", "polars", "duckdb"))],
)
def test_an_audit_with_masks_is_that_of_the_other_rows(form, mask):
    found = audit(held(masked(MASKS[mask]), form))
    assert figures(found) == pytest.approx(figures(audit(UNSEEN)))
    assert f"never shown: {IS_SEEN.sum()} rows" in " ".join(found.reading.text)


def test_the_headline_tells_impressions_from_candidates():
    shown = UNSEEN.groupby("user").size().clip(upper=3).sum()
    expected = f"{shown} impressions in the top 3 of each list, out of {len(UNSEEN)} candidates"
    assert expected in audit(masked(-1e9)).to_markdown()


def test_the_gate_counts_the_impressions_that_were_not_masked():
    policy = {
        "format": 1,
        "model": {"name": "feed"},
        "ranking": {"k": 3, "score": "score", "items": "items.csv", "item_groups": ["label"]},
        "limit": [{"criterion": "exposure_ratio", "min_value": 0.5}],
    }
    shown = UNSEEN.groupby("user").size().clip(upper=3).sum()
    assert f"Judged on {shown} impressions" in gate(masked(-1e9), policy).to_markdown()
    assert re.search(r"smallest group shown has \d+ impressions", review(masked(-1e9), policy).to_markdown())


@pytest.mark.parametrize("mask", MASKS)
def test_a_table_with_masks_is_reranked_as_its_other_rows_are(cli, mask):
    UNSEEN.to_csv("scores.csv", index=False)
    assert cli(*RERANK).status == 0
    expected = pd.read_csv("lists.csv")
    masked(MASKS[mask]).to_csv("scores.csv", index=False)
    result = cli(*RERANK)
    assert result.status == 0
    assert "Taken as no candidate" in result.out
    pd.testing.assert_frame_equal(pd.read_csv("lists.csv"), expected)


def test_a_code_that_may_be_a_score_is_refused_with_advice_that_works(cli):
    coded = masked(-99)
    with pytest.raises(InputError, match="is -99 in") as refusal:
        audit(coded)
    assert figures(audit(coded, missing={"score": [-99]})) == pytest.approx(figures(audit(UNSEEN)))
    assert audit(coded, missing={"score": []}).rows == len(SCORED)

    coded.to_csv("scores.csv", index=False)
    assert cli(*RERANK).status == 2
    advice = re.search(r"--missing \S+99", str(refusal.value))[0]
    assert cli(*RERANK, *shlex.split(advice)).status == 0
    assert "-99" not in Path("lists.csv").read_text(encoding="utf-8")


def test_an_infinite_score_in_memory_is_refused_with_advice_that_works():
    with pytest.raises(InputError, match="--missing score=inf"):
        audit(masked(np.inf))
    assert audit(masked(np.inf), missing={"score": ["inf"]}).rows == len(UNSEEN)


def test_equal_scores_go_by_id_as_text_and_the_report_says_so():
    items = {"item": [9, 10], "label": ["nine", "ten"]}
    log = {"user": [1, 1], "item": [9, 10], "score": [0.5, 0.5]}
    found = ranking.audit(log, k=1, score="score", items=items, item_groups="label")
    assert {group.group["label"]: group.n for group in found.creators} == {"nine": 0, "ten": 1}
    assert "10 comes before 9" in found.reading.text[0]


@pytest.mark.parametrize(
    ("real", "masks"),
    [
        ([0.9, 0.1], [-1e9, -2e9]),
        ([0.9, -5], [-1e4, -np.inf]),
        ([-1200, -5000], [-1e9]),
        ([-1, -50, -2000, -90_000], []),
        ([50, 1, -999], []),
        ([-1e9, -1e9], []),
        ([], [-np.inf]),
    ],
)
def test_masks_are_the_scores_beyond_a_leap(real, masks):
    scores = np.array([*real, *masks, np.nan])
    assert scores[masks_among(scores, np.nanmin(scores))].tolist() == masks


def test_advice_names_no_option_that_a_log_lacks():
    with pytest.raises(InputError) as coded:
        audit(masked(-99))
    items = ITEMS.assign(merit=[1, 2, 3, 4, 5, np.nan])
    with pytest.raises(InputError, match=r"missing for 1 item\. Fill it in") as blank:
        ranking.audit(SCORED, k=3, score="score", items=items, item_groups="label", merit="merit")
    assert "drop" not in f"{coded.value} {blank.value}"
