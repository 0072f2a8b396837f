"""The policy takes its options from one declaration, and keeps the hashes that approvals rest on."""

import pytest

import evenhand
from evenhand import Policy
from evenhand.data.options import OPTIONS
from evenhand.govern.policy_tables import DataTable

TOP = {"format": 1, "model": {"name": "credit"}}
DECISIONS = TOP | {
    "data": {"groups": "g", "decision": "d", "count": "n", "favorable": "positive", "positive": {"d": "ok"}},
    "limit": [{"criterion": "four_fifths"}],
    "gate": {"min_group_size": 5},
}
RANKINGS = TOP | {
    "ranking": {"user_groups": "g", "relevant": "clicked", "k": 5},
    "limit": [{"criterion": "hit_rate", "min_ratio": 0.8}],
}
COUNTS = {"g": list("ffmm"), "d": ["ok", "no", "ok", "no"], "n": [950, 1050, 1000, 1000]}


def test_data_holds_every_option_but_the_second_table():
    assert set(OPTIONS) - set(DataTable.model_fields) == {"table", "join", "on"}


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        (DECISIONS, "f1acc810065535b0fb13d737eeade3167a5ade6e48b951e531a49789816ca866"),
        (RANKINGS, "d03d2602513831d7118489378cace4f69936bee67969368c8c04f994e8c77ec1"),
    ],
)
def test_a_dict_keeps_its_hash(tables, expected):
    assert Policy.load(tables).sha256 == expected


def test_a_ranking_is_read_by_the_policy(tmp_path):
    rows = [f"{user}|{user % 7}|0|{'ab'[user % 2]}|{user // 2 % 2}|{user >= 40}" for user in range(50)]
    (tmp_path / "log.txt").write_text("\n".join(rows))
    layout = {"header": ["user", "item", "rank", "g", "clicked", "bot"], "separator": "|", "first_rank": 0}
    rules = RANKINGS | {"ranking": RANKINGS["ranking"] | layout | {"exclude": {"bot": True}}}
    result = evenhand.gate(tmp_path / "log.txt", rules)
    assert result["n"] == 40
    assert "bot" in " ".join(result["reading"]["text"])
    assert evenhand.Monitor(rules, tmp_path / "s.db").add(tmp_path / "log.txt", "1")["latest"]["n"] == 40


def test_clean_evidence_keeps_its_hash():
    hashes = evenhand.review(COUNTS, DECISIONS)["board"]["hashes"]
    assert hashes["evidence"] == "c7b39230591eab3f1487273fee0db7c0de0db347a3f9ebe7034a5bd4c389ea94"


@pytest.mark.parametrize(("table", "more"), [("data", {"missing": {"g": ["9"]}}), ("gate", {"max_dropped_gap": 0.5})])
def test_a_newer_key_changes_the_hash_once_it_is_set(table, more):
    assert Policy.load(DECISIONS | {table: DECISIONS[table] | more}).sha256 != Policy.load(DECISIONS).sha256
