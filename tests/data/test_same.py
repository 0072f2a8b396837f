"""Several names for one group."""

import pytest

import evenhand
from evenhand.errors import InputError

DATA = {"sex": ["F", "F", "Female", "Female", "Male", "Male"], "ok": [1, 0, 1, 0, 1, 0], "n": [11, 90, 52, 50, 63, 40]}
TIDY = DATA | {"sex": ["Female"] * 4 + ["Male"] * 2}
COLUMNS = {"decision": "ok", "count": "n"}
SAME = {"sex": {"f": "Female"}}


def sizes(result):
    return {group.group["sex"]: group.n for group in result.groups}


def test_usual_names_of_one_group_are_refused_with_the_option():
    with pytest.raises(InputError, match="--same sex=F=Female"):
        evenhand.audit(DATA, "sex", **COLUMNS)


def test_merged_values_count_as_if_they_were_written_alike():
    found = evenhand.audit(DATA, "sex", same=SAME, **COLUMNS)
    assert found.groups == evenhand.audit(TIDY, "sex", **COLUMNS).groups
    assert 'Same group in sex: "f" as "Female".' in found.reading.text


def test_they_can_be_kept_apart():
    assert len(evenhand.audit(DATA, "sex", same={"sex": {}}, **COLUMNS).groups) == 3


def test_parts_of_one_category_are_not_synonyms():
    races = ["Asian", "Chinese", "Korean", "Native Hawaiian", "Other Pacific Islander", "White"]
    assert len(evenhand.audit(DATA | {"sex": races}, "sex", totals="keep", **COLUMNS).groups) == 6


def test_a_condition_on_a_group_covers_its_other_names():
    assert sizes(evenhand.audit(DATA, "sex", same=SAME, exclude={"sex": "Female"}, **COLUMNS)) == {"Male": 103}


def test_stored_tallies_are_refused_and_merged_like_rows(tmp_path):
    halves = [{name: values[part] for name, values in DATA.items()} for part in (slice(2), slice(2, 6))]
    tallies = [evenhand.tally(half, "sex", **COLUMNS) for half in halves]
    with pytest.raises(InputError, match="several names"):
        evenhand.audit(tallies)
    evenhand.tally(tallies, same=SAME).save(tmp_path / "merged.json")
    assert sizes(evenhand.audit(tmp_path / "merged.json")) == {"Female": 203, "Male": 103}


def test_tags_are_merged_one_by_one():
    data = {"race": ["Black; White", "Black or African American", "White"] * 2, "ok": [1, 0, 1, 0, 1, 0]}
    options = {"tags": "race", "decision": "ok", "favorable": "positive"}
    with pytest.raises(InputError, match="race=Black=Black or African American"):
        evenhand.impact(data, **options)
    found = evenhand.impact(data, same={"race": {"Black or African American": "Black"}}, **options)
    assert {row.tag: row.holders.n for row in found.tags[0].tags} == {"Black": 4, "White": 4}


def test_a_policy_merges_them():
    data = {"groups": "sex", "favorable": "positive", **COLUMNS}
    policy = {"format": 1, "model": {"name": "m"}, "limit": [{"criterion": "demographic_parity", "min_ratio": 0.3}]}
    with pytest.raises(InputError, match="several names"):
        evenhand.gate(DATA, policy | {"data": data})
    assert evenhand.gate(DATA, policy | {"data": data | {"same": SAME}}).verdict == "pass"


@pytest.mark.parametrize(
    "same", [{"sex": ["F"]}, {"sex": {"F": ""}}, {"sex": {"F": "W", "W": "X"}}, {"ok": {"1": "0"}}]
)
def test_unclear_merges_are_refused(same):
    with pytest.raises(InputError, match="same"):
        evenhand.audit(DATA, "sex", same=same, **COLUMNS)


def test_tags_are_advised_only_where_they_work():
    data = {"race": ["White; Asian", "White", "Asian"] * 2, "ok": [1, 0, 1, 0, 1, 0]}
    assert any("--tags" in note for note in evenhand.audit(data, "race", decision="ok").notes)
    notes = evenhand.funnel(data, "race", status="ok", stages=["0", "1"]).notes
    assert any("evenhand impact can compare" in note and "--tags" not in note for note in notes)


def test_stored_batches_are_merged_and_cannot_be_parted_again(tmp_path):
    def monitor(same):
        data = {"groups": "sex", "favorable": "positive", "same": same, **COLUMNS}
        limit = {"criterion": "demographic_parity", "min_ratio": 0.3}
        return evenhand.Monitor(
            {"format": 1, "model": {"name": "m"}, "data": data, "limit": [limit]}, tmp_path / "s.db"
        )

    monitor({"sex": {}}).add(DATA, "2026-01")
    monitor(SAME).add(DATA | {"n": [12, 91, 53, 50, 63, 41]}, "2026-02")
    assert "F" not in {word.strip(",.:") for word in str(monitor(SAME).status()).split()}
    with pytest.raises(InputError, match='"f" of "sex" as "Female"'):
        monitor({"sex": {}}).status()


def test_a_rule_remembers_which_values_are_one_group(cli, tmp_path):
    lines = [
        f"{i},{sex},{i % 97 / 97},{int(i % 97 + i % 31 > 60)}" for i, sex in enumerate(["F", "Female", "Male"] * 300)
    ]
    data, rule, out = (tmp_path / name for name in ("data.csv", "rule.json", "out.csv"))
    data.write_text("\n".join(["id,sex,s,y", *lines]))
    options = "--group sex --same sex=F=Female --score s --label y --id id --favorable positive --no-certify"
    fitted = cli("mitigate", data, *options.split(), "--out", rule)
    assert fitted.status == 0, fitted.err
    applied = cli("apply", data, "--rule", rule, "--out", out)
    assert applied.status == 0, applied.err
    assert len(out.read_text().splitlines()) == 901
