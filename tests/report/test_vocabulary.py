"""The user's own words: what they say, where they are kept, and all that they leave unchanged."""

import itertools
import pickle

import pytest

import evenhand
from evenhand.metrics.catalogue import METRICS, Rate
from evenhand.report.vocabulary import Vocabulary

WORDS = {"decision": "labelled high risk", "outcome": "re-arrested", "people": "defendants", "title": "Risk scores"}
COUNTS = {(0, 0): 41, (0, 1): 13, (1, 0): 29, (1, 1): 67}
ROWS = [(group, *cell) for group in "ab" for cell, times in COUNTS.items() for _ in range(times)]
DATA = dict(zip(("race", "high_risk", "two_year_recid"), map(list, zip(*ROWS, strict=True)), strict=True))
RATES = [name for name, metric in METRICS.items() if isinstance(metric, Rate)]


def audited(data=DATA, **options):
    return evenhand.audit(data, "race", **{"decision": "high_risk", "label": "two_year_recid"} | options)


@pytest.fixture
def file(tmp_path):
    lines = ["race,high_risk,two_year_recid", *(",".join(map(str, row)) for row in ROWS)]
    (tmp_path / "people.csv").write_text("\n".join(lines))
    return tmp_path / "people.csv"


@pytest.mark.parametrize(("metric", "direction"), list(itertools.product(RATES, ["same", "opposite"])))
def test_each_sentence_is_true_of_the_rows(metric, direction):
    agrees = direction == "same"
    data = DATA | {"two_year_recid": [label if agrees else 1 - label for label in DATA["two_year_recid"]]}
    result = audited(data, words=WORDS, label_direction=direction)
    words = Vocabulary.of(result)
    meanings = {
        "labelled high risk": lambda decision, _: decision,
        "not labelled high risk": lambda decision, _: not decision,
        "re-arrested": lambda _, label: label,
        "not re-arrested": lambda _, label: not label,
        "given a decision that matched the outcome": lambda decision, label: (decision == label) == agrees,
        "given a decision that did not match the outcome": lambda decision, label: (decision == label) != agrees,
    }
    condition = meanings.get(words.among(metric).removeprefix("defendants who were "), lambda *_: True)
    among = [row[1:] for row in zip(*data.values(), strict=True) if condition(*row[1:])]
    share = sum(bool(meanings[words.event(metric)](*row)) for row in among) / len(among)
    assert result.overall.metrics[metric].value == pytest.approx(share)


@pytest.mark.parametrize("words", [WORDS, None])
def test_no_two_rates_share_a_heading_and_none_holds_a_code_name(words):
    vocabulary = Vocabulary.of(audited(words=words))
    headings = [vocabulary.heading(name) for name in METRICS]
    assert len(set(headings)) == len(headings)
    assert not any("_" in text or "=" in text for text in [*headings, *map(vocabulary.explanation, METRICS)])


def test_one_quantity_has_one_name_in_the_audit_and_the_impact_tables():
    audit = Vocabulary.of(audited(favorable="negative", words=WORDS))
    impact = Vocabulary.of(evenhand.impact(DATA, "race", decision="high_risk", favorable="negative", words=WORDS))
    assert impact.heading("favorable_rate") == audit.heading("non_selection_rate") == "Not labelled high risk"
    assert audit.heading("selection_rate") == "Labelled high risk"


@pytest.mark.parametrize(
    ("options", "positive"),
    [
        ({}, 'marked "high risk"'),
        ({"positive": {"high_risk": 0}, "label": None}, 'not marked "high risk"'),
        ({"decision": "race", "positive": {"race": "a"}, "label": None}, 'marked "a" for race'),
        ({"decision": "race", "negative": {"race": "a"}, "label": None}, 'not marked "a" for race'),
        ({"decision": None, "score": "high_risk", "threshold": 0.5}, "at 0.5 or more on high risk"),
        (
            {"decision": None, "score": "high_risk", "threshold": 0.5, "score_direction": "opposite", "label": None},
            "under 0.5 on high risk",
        ),
    ],
)
def test_without_words_the_columns_supply_them(options, positive):
    data = DATA | {"sex": ["f", "m"] * (len(ROWS) // 2)}
    result = evenhand.audit(data, "sex", **{"decision": "high_risk", "label": "two_year_recid"} | options)
    assert Vocabulary.of(result).decision == positive


def test_groups_and_columns_take_their_names_in_any_spelling():
    words = Vocabulary.of(audited(words={"columns": {"RACE": "origin"}, "values": {"Race": {"A": "Black"}}}))
    assert words.group({"race": "a", "is_disabled": "yes"}) == "Black & is disabled: yes"
    assert words.group({"race": None}) == "origin not recorded"


def test_words_change_nothing_else():
    worded = audited(words=WORDS).to_dict()
    assert worded.pop("words") == WORDS
    assert worded == audited().to_dict()


def test_words_and_date_are_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    result = audited(words=WORDS, withhold_under=11)
    result.to_json(tmp_path / "audit.json")
    monkeypatch.delenv("SOURCE_DATE_EPOCH")
    for kept in (evenhand.load_result(tmp_path / "audit.json"), pickle.loads(pickle.dumps(result))):
        assert (kept.made, kept.words.title, kept.withhold_under) == ("1970-01-02", "Risk scores", 11)
        assert "Risk scores" in kept.to_markdown()


@pytest.mark.parametrize("job", [audited, lambda: evenhand.sample_size(0.5, 0.4)])
def test_runs_on_different_days_are_equal(job, monkeypatch):
    today = job()
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    assert job().made != today.made
    assert job() == today
    assert hash(job()) == hash(today)
    assert job().with_words(WORDS) != today


def test_a_new_decision_drops_its_old_opposite():
    result = audited(words={"decision": "hired", "no_decision": "rejected"}).with_words({"decision": "fired"})
    assert Vocabulary.of(result).no_decision == "not fired"


def test_the_command_line_takes_a_file_and_pairs(cli, file, tmp_path):
    (tmp_path / "words.toml").write_text('decision = "flagged"\ntitle = "Old"\n')
    words = ["--words", tmp_path / "words.toml", "--words", "title=A = B", "--words", "values.race.a.b=Black"]
    said = cli("audit", file, "--group", "race", "--decision", "high_risk", *words, "--json", "-").json()
    assert said["words"] == {"decision": "flagged", "title": "A = B", "values": {"race": {"a.b": "Black"}}}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("hired", "must say what"),
        ({"decison": "hired"}, "decision"),
        ({"decision": " "}, "Give some text"),
        ({"decision": "hired", "no_decision": "Hired"}, "its own phrase"),
        ({"values": {"race": "Black"}}, "must say what it names"),
        ({"values": {"race": {"a": "Black", "b": "black"}}}, "tell them apart"),
    ],
)
def test_unclear_words_are_refused(words, cause):
    with pytest.raises(evenhand.InputError, match=cause):
        audited(words=words)


POLICY = """format = 1

[model]
name = "risk"
files = ["people.csv"]

[data]
groups = "race"
decision = "high_risk"
favorable = "negative"
{middle}
[review]
required = true
roles = ["legal"]
evidence = ["size.json"]

[[limit]]
criterion = "demographic_parity"
max_difference = 0.5
{end}"""
REPORT = '\n# For the board\n[report]\nwithhold_under = 9\n\n[report.words]\ndecision = "flagged"\n'


@pytest.mark.parametrize("place", ["middle", "end"])
def test_an_approval_outlasts_new_words_and_evidence_made_on_another_day(file, tmp_path, monkeypatch, place):
    policy, empty = tmp_path / "policy.toml", {"middle": "", "end": ""}
    policy.write_text(POLICY.format(**empty))
    evenhand.sample_size(0.5, 0.4).to_json(tmp_path / "size.json")
    evenhand.record_review(file, policy, role="legal", by="Ada")

    policy.write_text(POLICY.format(**empty | {place: REPORT}))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    evenhand.sample_size(0.5, 0.4).with_words(WORDS).to_json(tmp_path / "size.json")
    packet = evenhand.review(file, policy, words={"people": "defendants"})
    assert packet.gate.verdict == "pass"
    for result in (packet, packet.gate, packet.audit):
        assert (result.words.decision, result.words.people, result.withhold_under) == ("flagged", "defendants", 9)

    evenhand.sample_size(0.5, 0.3).to_json(tmp_path / "size.json")
    assert evenhand.gate(file, policy).review.roles[0].status == "outdated"


def test_text_that_only_looks_like_the_report_table_stays_in_the_hash(tmp_path):
    hashes = set()
    for reason in ("one", "two"):
        (tmp_path / "policy.toml").write_text(POLICY.format(middle="", end=f'rationale = """\n[report]\n{reason}"""'))
        hashes.add(evenhand.Policy.load(tmp_path / "policy.toml").sha256)
    assert len(hashes) == 2


@pytest.mark.parametrize("table", ['[words]\ntitle = "A"', '[report]\ntitle = "A"'])
def test_misplaced_words_in_a_policy_are_sent_to_their_table(tmp_path, table):
    (tmp_path / "policy.toml").write_text(POLICY.format(middle="", end=table))
    with pytest.raises(evenhand.InputError, match=r"\[report.words\]"):
        evenhand.Policy.load(tmp_path / "policy.toml")
