"""What a newcomer takes from a page: bad news first, one figure for one quantity, and no flags."""

import datetime
import gzip
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand import InputError
from evenhand.mitigate import compare
from evenhand.parts import Estimate, changed
from evenhand.report import passed_around
from evenhand.report.blocks import Banner, Finding
from evenhand.report.change_words import meaning_of
from evenhand.report.monitor_promise import false_alarm_promise
from evenhand.report.next_steps import for_a_page
from evenhand.report.review_alternatives import doubts_of
from evenhand.report.vocabulary import Vocabulary
from evenhand.result import KINDS, Result

STORED = Path(__file__).parents[1] / "stored"
SAVED = [*json.loads(gzip.decompress((STORED / "results_format_1.json.gz").read_bytes())).values()]
SAVED += [inner for saved in SAVED for inner in saved.get("results", ())]
SAVED += [json.loads(path.read_text()) for path in sorted(STORED.glob("kinds/*.json"))]
ADVICE = re.compile(r"(?<![\w-])--[a-z]|in Python")
BAD = {"decision": "d", "count": "n", "favorable": "negative"}


def counts(**groups):
    """For each group, how many had the positive decision and how many did not."""
    rows = [(name, 1 - side, n) for name, sides in groups.items() for side, n in enumerate(sides)]
    return pd.DataFrame(rows, columns=["g", "d", "n"])


def policy(data=None, **tables):
    columns = {"groups": "g", "decision": "d", "count": "n", "favorable": "positive"} | (data or {})
    return {"format": 1, "model": {"name": "m"}, "data": columns, "limit": [{"criterion": "four_fifths"}]} | tables


def page(result):
    return result.to_markdown().replace("\\", "")


def opening(result, kind):
    return [block for block in passed_around(result).opening if isinstance(block, kind)]


def said(banner):
    return " ".join([banner.sentence, *banner.conditions])


@pytest.fixture(scope="module")
def packet():
    """Equal shares are approved, but the approved of one group fare far worse."""
    rows = [("a", 1, 1, 300), ("a", 1, 0, 202), ("a", 0, 1, 100), ("a", 0, 0, 398)]
    rows += [("b", 1, 1, 4500), ("b", 1, 0, 500), ("b", 0, 1, 1000), ("b", 0, 0, 4000)]
    data = pd.DataFrame(rows, columns=["g", "d", "y", "n"]).assign(old=lambda frame: frame.y)
    rules = policy({"label": "y"}, review={"required": True, "roles": ["legal"]})
    rules["model"] = {"name": "m", "files": __file__}
    return evenhand.review(data, rules, incumbent="old")


@pytest.fixture(scope="module")
def search():
    rng = np.random.default_rng(0)
    g = rng.choice(["a", "b"], 2000)
    X = pd.DataFrame({"x": rng.normal(size=2000) + (g == "b"), "z": rng.normal(size=2000)})
    y = (X.x + X.z + rng.normal(size=2000) > 0.5).astype(int)
    return compare(LogisticRegression(), X, y, sensitive_features=g, methods=["reweighing"], favorable="positive")


def test_the_packet_puts_a_clear_gap_beside_its_met_limits(packet):
    banner = opening(packet, Banner)[1]
    assert banner.sentence == (
        "Inconclusive only because nobody on the board has decided yet. Every binding limit is met. Also weigh 1 "
        "finding from the rest of the evidence."
    )
    assert "The audit finds a clear gap by g." in said(banner)
    assert "The audit finds a clear gap by g." in packet.model_card()


def test_a_gap_that_breaks_a_limit_is_not_a_further_finding():
    broken = evenhand.review(counts(a=(300, 700), b=(500, 500)), policy())
    assert opening(broken, Banner)[1].sentence == "Fail: a binding limit is broken."


@pytest.mark.parametrize("confirmed", [True, False])
def test_the_packet_leads_with_a_search_that_is_not_confirmed(packet, search, confirmed):
    choice = changed(search.choice, name=search.candidates[1].name, confirmed=confirmed, reason=None)
    attached = changed(search, choice=choice)
    assert bool(doubts_of(attached, packet)) != confirmed
    banner = opening(changed(packet, attached=(attached,)), Banner)[1]
    assert ("do not confirm that it narrows the gap" in said(banner)) != confirmed


def test_the_packet_gives_one_ratio_one_date_and_the_monitors_promise(packet):
    (check,) = packet.gate.limits
    higher_first = changed(check.pair, group={"g": "a"}, against={"g": "b"}, estimate=Estimate(1.004, 0.9, 1.1))
    text = page(changed(packet, gate=changed(packet.gate, limits=(changed(check, pair=higher_first),))))
    assert "| 0.996 |" in text
    assert "the ratio of g: b to g: a is 0.996 (1.004 the other way round)" in text
    assert text.count(packet.gate.date) == 1
    assert "Report of" not in text + packet.to_html()
    assert false_alarm_promise(0.05) in text


def test_a_gate_for_another_day_keeps_both_dates():
    text = page(evenhand.gate(counts(a=(5, 5), b=(5, 5)), policy(), today=datetime.date(2020, 1, 2)))
    assert "on 2020-01-02" in text
    assert "Report of" in text


@pytest.mark.parametrize("favorable", ["negative", "positive"])
def test_a_met_rule_does_not_reassure_where_the_bad_decision_is_far_commoner(favorable):
    data = counts(Black=(1700, 8300), Asian=(400, 9600))
    data = data if favorable == "negative" else data.assign(d=1 - data.d)
    (banner,) = opening(evenhand.audit(data, "g", **BAD | {"favorable": favorable}), Banner)
    assert banner.verdict == "fail"
    assert re.search(r"4\.[23] times as common for Black as for Asian: 17.0% against 4.0%", banner.conditions[0])
    assert "is met by g" in banner.conditions[1]


def test_a_slight_gap_in_the_bad_decision_raises_no_alarm():
    (banner,) = opening(evenhand.audit(counts(a=(11000, 89000), b=(10000, 90000)), "g", **BAD), Banner)
    assert banner.verdict == ""
    assert "times as common" not in said(banner)


@pytest.mark.parametrize(("unknown", "in_banner"), [(850, True), (10, False)])
def test_an_attribute_that_many_lack_is_in_the_banner(unknown, in_banner):
    data = counts(a=(500, 500), b=(500, 500), c=(unknown, unknown)).replace({"g": {"c": None}})
    result = evenhand.audit(data, "g", **BAD)
    assert ("Much is not recorded: g for 45.9%" in said(opening(result, Banner)[0])) == in_banner
    assert ("are in no gap: 1.0% by g" in page(result)) != in_banner


def test_many_withheld_intersections_are_counted_and_listed_apart():
    rows = [(f"group {i}", sex, d, n) for i in range(10) for sex, n in (("men", 50), ("women", 1)) for d in (0, 1)]
    result = evenhand.audit(pd.DataFrame(rows, columns=["g", "sex", "d", "n"]), ["g", "sex"], **BAD)
    notice = passed_around(result).opening[-1].text
    assert "10 groups of fewer than 5 people: all are intersections" in notice
    assert "&" not in notice
    assert result.to_html().count("<td>group 9 &amp; women") + result.to_html().count(">group 9 &amp; women<") >= 1


def test_ages_in_an_intersection_read_as_a_phrase():
    words = Vocabulary()
    assert words.group({"age_group": "under 62", "sex": "female"}) == "female aged under 62"
    assert words.group({"sex": "male", "age_group": "62 or older"}) == "male aged 62 or older"
    assert words.group({"sex": "male", "account_age": "under 2"}) == "male & account age: under 2"


def test_two_intervals_for_one_gap_are_explained():
    data = counts(a=(600, 400), b=(300, 700), c=(350, 650))
    text = evenhand.audit(data, "g", reference={"g": "b"}, **BAD).to_html()
    assert text.count("allows for having searched all the groups") == 2


def test_a_figure_outside_its_limit_leads_one_inside_it():
    cells = {("a", "x"): 46, ("a", "y"): 35, ("b", "x"): 55, ("b", "y"): 44}
    rows = [(*key, d, n if d else 100 - n) for key, n in cells.items() for d in (0, 1)]
    limit = {"criterion": "demographic_parity", "max_difference": 0.1}
    rules = policy({"groups": ["g", "h"]}, limit=[limit])
    result = evenhand.gate(pd.DataFrame(rows, columns=["g", "h", "d", "n"]), rules)
    assert [re.search(r"gap is (\S+)", card.sentence)[1] for card in opening(result, Finding)[:2]] == ["11.0", "9.0"]


def test_a_gate_quotes_no_absurd_number_of_people():
    result = evenhand.gate(counts(a=(4005, 5995), b=(5000, 5000)), policy())
    assert result.limits[0].more_people > 2_000_000
    assert "more people would" not in result.to_html()
    assert "any realistic number of people" in opening(result, Finding)[0].certainty


def test_a_gate_does_not_print_the_size_that_it_withholds():
    result = evenhand.gate(counts(a=(500, 500), b=(500, 500), Sami=(1, 1)), policy(gate={"min_group_size": 50}))
    assert "Too small to judge: Sami." in result.to_html()
    assert "Sami (2)" not in result.to_html()
    assert "Sami (2)" in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("first", "step"), [((300, 700), "do not release"), ((400, 600), "hold the release"), ((500, 500), "the policy")]
)
def test_a_gate_gives_the_next_step(first, step):
    assert f"Next step: {step}" in page(evenhand.gate(counts(a=first, b=(500, 500)), policy()))


def test_a_card_has_no_double_negative():
    result = evenhand.gate(counts(a=(500, 500), b=(250, 750)), policy({"favorable": "negative"}))
    (card,) = opening(result.with_words({"decision": "labelled high risk"}), Finding)
    assert "about 250 more were labelled high risk than" in card.affected


def test_impact_says_why_its_counts_differ_and_raises_no_alarm_for_a_tiny_stratum():
    jobs = [counts(F=(30, 70), M=(60, 40)).assign(job=f"j{i}") for i in range(40)]
    jobs += [counts(F=(4, 6)).assign(job="only women"), counts(F=(0, 4), M=(40, 0)).assign(job="tiny")]
    data = pd.concat(jobs)
    options = {"decision": "d", "count": "n", "favorable": "positive", "control": "job"}
    result = evenhand.impact(data, "g", **options)
    affected = opening(result, Finding)[0].affected
    assert "of the 4,004 people compared" in affected
    assert "The group has 4,014 in all" in affected
    assert "These ignore job and count the whole group" in result.to_html()
    assert result.across_strata[0].single
    assert "Ask them to look into it" in page(result)
    by_chance = evenhand.impact(pd.concat([*jobs[:-1], counts(F=(0, 4), M=(5, 0)).assign(job="tiny")]), "g", **options)
    assert any(row.verdict == "fail" and row.n == 4 for table in by_chance.tables for row in table.groups)
    assert "among what is withheld" not in page(by_chance)


def test_a_funnel_counts_the_unknown_once_and_asks_for_a_decision():
    cells = {"F": (700, 300, 5), "M": (400, 600, 5), None: (30, 20, 12)}
    rows = [
        (g, status)
        for g, ns in cells.items()
        for status, n in zip(("no", "Hired", "left"), ns, strict=True)
        for _ in range(n)
    ]
    data = pd.DataFrame(rows, columns=["g", "status"])
    result = evenhand.funnel(data, "g", status="status", stages={"Applied": ["no"], "Hired": []}, undecided=["left"])
    (banner,) = opening(result, Banner)
    assert "62 applications of unknown g" in said(banner)
    assert banner.conditions[-1].startswith("To decide:")


def test_a_combined_page_says_when_the_comparison_group_changes_and_repeats_no_banner():
    data = counts(Black=(300, 700), White=(500, 500), Other=(600, 400))
    options = {"decision": "d", "count": "n", "favorable": "positive"}
    gate = evenhand.gate(data, policy({"reference": {"g": "White"}}))
    both = evenhand.combine(gate, evenhand.audit(data, "g", **options))
    assert '"Release gate" compares each group with White. "Fairness audit" was given no group' in page(both)
    assert page(both).count("Broken: Four-fifths rule") == 1
    assert said(opening(both, Banner)[0]).count("0.600") == 1
    alike = evenhand.combine(gate, evenhand.audit(data, "g", reference={"g": "White"}, **options))
    assert "compare different groups" not in page(alike)


def test_a_search_explains_its_decision_and_its_names(search):
    assert "It is the good one for the person" in page(search)
    assert "the model's yes" not in page(search.with_words({"decision": "offered a loan"}))
    assert meaning_of("constrained at 0.065").endswith("Its aim was a gap of at most 6.5 points.")
    assert meaning_of("constrained at ratio 0.88").endswith("Its aim was a ratio of at least 0.88.")
    assert meaning_of("mine at 0.5") == ""


def with_advice(saved):
    """A saved result in which every list of notes, and every account of the reading, ends in advice."""
    note = "Something happened. To change that, use --some-flag x (in Python, some_flag='x')."
    if isinstance(saved, list):
        return [with_advice(item) for item in saved]
    if not isinstance(saved, dict):
        return saved
    lists = [key for key in ("notes", "text") if isinstance(saved.get(key), list)]
    return {key: [*value, note] if key in lists else with_advice(value) for key, value in saved.items()}


def test_every_kind_is_checked_for_flags():
    assert {saved["kind"] for saved in SAVED} == set(KINDS)


@pytest.mark.parametrize("saved", SAVED, ids=lambda saved: saved["kind"])
def test_no_page_has_a_flag_outside_its_settings(saved):
    html = Result.decoded(with_advice(saved)).to_html()
    html = re.sub(r"(?s)<(style|script)\b.*?</\1>|<h\d[^>]*>Input and settings</h\d>.*?</table>", "", html)
    assert [line for line in re.split(r"<[^>]+>", html) if ADVICE.search(line)] == []


@pytest.mark.parametrize(
    ("note", "shown"),
    [
        ("Some count twice. --application id merges their rows.", "Some count twice."),
        ("Two are alike: merge them with --same g=a,b (in Python, same={}).", "Two are alike."),
        ('In "g", "--none" was read as a group.', 'In "g", "--none" was read as a group.'),
    ],
)
def test_a_note_loses_only_its_advice(note, shown):
    assert for_a_page([note]) == [shown]


def test_a_page_does_not_hint_at_rows_that_were_not_left_out():
    text = page(evenhand.impact(counts(a=(5, 5), b=(5, 5)), "g", **BAD))
    assert "No rows were left out" in text
    assert "who was left out" not in text


def test_a_list_of_results_is_not_called_damaged():
    result = evenhand.sample_size(0.5, 0.4)
    with pytest.raises(InputError, match=r"combine\(\*results\)"):
        evenhand.combine([result, result])
    with pytest.raises(InputError, match="Give the path of a saved result"):
        evenhand.load_result(3)
