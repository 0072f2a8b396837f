"""The first screens of adverse impact, funnels, adjusted gaps and matched files give the right numbers."""

import re

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.report import laid_out, passed_around
from evenhand.report.blocks import Finding, Table, walk

WORDS = {"decision": "denied", "people": "applicants"}


def counts(**denied_of):
    rows = [(g, d, n) for g, (some, size) in denied_of.items() for d, n in ((1, some), (0, size - some))]
    return pd.DataFrame(rows, columns=["race", "deny_flag", "n"])


def impact(data, **settings):
    settings = {"decision": "deny_flag", "count": "n", "favorable": "negative", "words": WORDS} | settings
    return evenhand.impact(data, "race", **settings)


def banner(result):
    return passed_around(result).opening[0]


def cards(result):
    return [block for block in passed_around(result).opening if isinstance(block, Finding)]


def headings(result):
    return {name for block in walk(laid_out(result).blocks) if isinstance(block, Table) for name in block.header}


@pytest.mark.parametrize(("favorable", "heading"), [("negative", "Not denied"), ("positive", "Denied")])
def test_a_heading_names_the_decision_that_it_counts(favorable, heading):
    found = headings(impact(counts(Black=(300, 500), White=(200, 1000)), favorable=favorable))
    assert heading in found
    assert "Selection rate" not in found


@pytest.mark.parametrize(
    ("favorable", "rates", "affected"),
    [
        ("negative", "not denied was 40.0% for Black, against 80.0% for White", "200 more of the 500 applicants"),
        ("positive", "denied was 20.0% for White, against 60.0% for Black", "400 more of the 1,000 applicants"),
    ],
)
def test_a_card_has_both_rates_and_the_shortfall_in_either_direction(favorable, rates, affected):
    result = impact(counts(Black=(300, 500), White=(200, 1000)), favorable=favorable)
    (card,) = cards(result)
    assert rates in card.sentence
    assert affected in card.affected
    assert laid_out(result).subtitle.startswith("1,500 applicants.")
    assert banner(result).verdict == "fail"


def test_rows_that_share_ids_are_not_called_people():
    people = counts(Black=(60, 100), White=(20, 100))
    people = people.loc[people.index.repeat(people.n)].drop(columns="n").assign(who=range(200))
    result = impact(pd.concat([people] * 2), count=None, id="who")
    assert "80 more of the 200 rows" in cards(result)[0].affected
    assert laid_out(result).subtitle.startswith("400 rows of 200 applicants.")


@pytest.mark.parametrize(("favorable", "side"), [("positive", "above"), ("negative", "below")])
def test_a_scoring_rate_names_its_side_of_the_median(favorable, side):
    data = {"race": ["Black"] * 50 + ["White"] * 50, "test_score": list(range(100))}
    (card,) = cards(evenhand.impact(data, "race", score="test_score", favorable=favorable))
    assert f"share {side} the median test score was 0.0% for {'Black' if side == 'above' else 'White'}" in card.sentence


def test_the_gap_to_a_named_reference_comes_first():
    data = counts(Black=(300, 500), White=(200, 1000)).merge(pd.DataFrame({"sex": ["Men", "Women"]}), how="cross")
    data.loc[(data.sex == "Women") & (data.deny_flag == 1), "n"] *= 6
    settings = {"decision": "deny_flag", "count": "n", "favorable": "negative"}
    assert cards(evenhand.impact(data, ["race", "sex"], **settings))[0].title == "By sex"
    named = evenhand.impact(data, ["race", "sex"], reference={"race": "White"}, **settings)
    assert cards(named)[0].title == "By race"
    assert "intersections of race and sex" in banner(named).conditions[-1]


@pytest.mark.parametrize(("size", "verdict"), [(20, "inconclusive"), (2000, "pass")])
def test_a_clean_result_says_how_low_the_ratio_could_be(size, verdict):
    result = impact(counts(Black=(size // 2, size), White=(size // 2, size)))
    assert banner(result).verdict == verdict
    assert f"as low as {result.tables[0].groups[1].ratio.low:.2f}" in banner(result).conditions[0]


def test_a_page_does_not_pass_what_a_withheld_group_leaves_in_doubt():
    result = impact(counts(Black=(1000, 2000), White=(1000, 2000), Other=(3, 3)))
    assert banner(result).verdict == "inconclusive"


def test_a_reference_that_is_far_below_another_group_is_no_pass():
    result = impact(counts(Black=(600, 1000), White=(200, 1000)), reference={"race": "Black"})
    assert banner(result).verdict == "inconclusive"
    assert "itself under four-fifths of the rate for White" in " ".join(banner(result).conditions)


def test_a_gap_in_every_stratum_is_one_finding():
    data = pd.concat([counts(Black=(300, 500), White=(200, 1000)).assign(branch=name) for name in "xyz"])
    result = impact(data, control="branch")
    (card,) = cards(result)
    assert len(result.across_strata[0].single) == 3
    assert "600 more of the 1,500 applicants" in card.affected


def test_the_rest_of_one_tag_is_no_second_finding_on_another():
    data = counts(Black=(300, 500), White=(200, 1000))
    result = evenhand.impact(data, tags="race", decision="deny_flag", count="n", favorable="negative")
    (card,) = cards(result)
    assert "40.0% for Black" in card.sentence


def test_every_gap_is_on_the_page_though_few_have_cards():
    result = impact(counts(White=(100, 1000), **{f"kind {i}": (600, 1000) for i in range(200)}))
    assert len(cards(result)) == 3
    assert '197 more gaps are under "Every gap found"' in result.to_markdown()
    assert len(laid_out(result).blocks[0].blocks[0].rows) == 200


def test_a_funnel_s_overall_gap_is_not_a_second_finding():
    data = {"sex": ["Women"] * 3 + ["Men"] * 3, "status": ["Applied", "Seen", "Hired"] * 2}
    data["n"] = [800, 100, 100, 500, 250, 250]
    stages = ["Applied", "Seen", "Hired"]
    result = evenhand.funnel(data, "sex", status="status", stages=stages, count="n", rows="furthest")
    (card,) = cards(result)
    assert len(result.findings) == 2
    assert 'advanced to "Seen" was 20.0% for Women, against 50.0% for Men' in card.sentence
    assert "300 more of the 1,000 applications" in card.affected


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    race = np.repeat(["White", "Black", "Decline to state"], [1500, 500, 20])
    denied = rng.random(len(race)) < 0.2 + 0.2 * (race == "Black")
    ratios = rng.normal(75, 10, len(race)).round()
    return pd.DataFrame({"race": race, "deny_flag": denied, "loan_to_value": ratios, "w": 1 + 2 * denied})


def adjusted(loans, **settings):
    return evenhand.adjusted(loans, "race", decision="deny_flag", factors="loan_to_value", words=WORDS, **settings)


@pytest.mark.parametrize(("favorable", "side"), [("negative", "disadvantage"), ("positive", "advantage")])
def test_an_adjusted_gap_has_both_rates_and_the_people(loans, favorable, side):
    result = adjusted(loans, favorable=favorable)
    (card,) = cards(result)
    rates = loans.groupby("race").deny_flag.mean()
    assert f"denied was {rates.Black:.1%} for Black, against {rates.White:.1%} for White" in card.sentence
    assert f"about {500 * result.effects[0].adjusted.value:.0f} more denied" in card.affected
    assert f"to the {side} of Black" in card.certainty


def test_a_weighted_gap_has_weighted_rates_and_counts_nobody_as_affected(loans):
    (card,) = cards(adjusted(loans, weight="w"))
    black = loans[loans.race == "Black"]
    assert f"{np.average(black.deny_flag, weights=black.w):.1%} for Black" in card.sentence
    assert "more denied" not in card.affected


def test_no_adjusted_gap_says_how_large_one_could_be(loans):
    result = adjusted(loans.assign(race=np.resize(["Black", "White"], len(loans))))
    gap = result.effects[0].adjusted
    assert f"as much as {100 * max(-gap.low, gap.high):.1f} points" in banner(result).conditions[0]


JOBS = {
    "impact": {"favorable": "negative"},
    "adjusted": {"factors": "loan_to_value"},
    "matched_files": {"factors": "loan_to_value", "favorable": "negative", "reference": {"race": "White"}},
    "proxies": {"features": "loan_to_value"},
    "individual": {"features": "loan_to_value"},
}


@pytest.mark.parametrize("job", JOBS)
def test_a_page_has_no_flags_or_column_codes_before_its_settings(loans, job):
    result = getattr(evenhand, job)(loans, groups="race", decision="deny_flag", words=WORDS, **JOBS[job])
    page = result.to_markdown().partition("## Input and settings")[0]
    assert "--missing" in str(result)
    assert re.findall(r"--[a-z]+|Python|deny\\?_flag|loan\\?_to", page) == []


def test_a_page_names_no_single_person_unless_asked_to(loans):
    people = loans.assign(file=[f"file-{i}-x" for i in range(len(loans))])
    result = evenhand.individual(people, "loan_to_value", groups="race", decision="deny_flag", id="file")
    someone = result.opposite_pairs[0].ids[0]
    assert someone in str(result)
    assert someone not in result.to_html()
    assert someone in result.with_words(withhold_under=0).to_html()
