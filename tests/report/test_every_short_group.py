"""A banner names every group that falls short, before it says how sure each is."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import evenhand
from evenhand.assess.combined import combine
from evenhand.report import laid_out, passed_around
from evenhand.report.blocks import Banner, Finding, walk
from evenhand.stats.design import Totals
from evenhand.stats.strata_ratio import common_ratio


def counts(*rows):
    return pd.DataFrame(rows, columns=["job", "race", "n", "hired"])


def impact(table, **options):
    return evenhand.impact(table, "race", count="n", selected="hired", favorable="positive", **options)


def on_top(result, kind=Banner, layout=passed_around):
    return [block for block in walk(layout(result).opening) if isinstance(block, kind)]


def said(result, layout=passed_around):
    banner = on_top(result, layout=layout)[0]
    return " ".join([banner.sentence, *banner.conditions])


FIREFIGHTERS = counts(
    ("captain", "White", 25, 16),
    ("captain", "Black", 8, 3),
    ("captain", "Hispanic", 8, 3),
    ("lieutenant", "White", 43, 25),
    ("lieutenant", "Black", 19, 6),
    ("lieutenant", "Hispanic", 15, 3),
)
"""Those who passed the examinations in Ricci v. DeStefano."""
SURE_AND_UNSURE = counts(("a", "White", 2000, 1000), ("a", "Black", 1000, 200), ("a", "Asian", 20, 7))


@pytest.mark.parametrize(("control", "black"), [(None, "0.55"), ("job", "0.56")])
def test_impact_names_each_group_under_four_fifths(control, black):
    (banner,) = on_top(impact(FIREFIGHTERS, control=control))
    assert f"For Hispanic (0.43) and Black ({black}), " in banner.sentence
    assert "is under four-fifths of that for White" in banner.sentence


def test_a_sure_group_does_not_hide_an_unsure_one():
    (banner,) = on_top(impact(SURE_AND_UNSURE))
    assert banner.sentence.startswith("Adverse impact: for Black (0.40), ")
    assert banner.sentence.endswith("Less surely, for Asian (0.70) it is under four-fifths of that for White.")
    assert "For Asian, chance could explain the gap." in banner.conditions


def test_ratios_to_different_groups_each_name_theirs():
    table = counts(("a", "White", 2000, 1000), ("a", "Black", 2000, 200), ("a", "Asian", 40, 36))
    (banner,) = on_top(
        impact(pd.concat([table, counts(("b", "White", 500, 250), ("b", "Other", 500, 50))]), control="job")
    )
    assert "Black (0.11 against Asian)" in banner.sentence
    assert "Other (0.20 against White)" in banner.sentence


@pytest.mark.parametrize("control", [None, "job"])
def test_a_comparator_from_the_data_is_allowed_for_alike_with_and_without_strata(control):
    rows = [("White", 2000, 1000), ("Black", 1000, 420), ("Asian", 100, 60)]
    table = counts(*((job, *row) for job in "ab" for row in rows))
    assert "the gap is real, but it is unsure whether the true ratio is under" in said(impact(table, control=control))
    assert said(impact(table, control=control)).startswith("For Black (0.70), ")
    assert said(impact(table, control=control, reference={"race": "Asian"})).startswith("Adverse impact: for Black")


def test_a_page_that_counts_fewer_ratios_than_the_terminal_says_why():
    rows = [("White", 10, 5), ("Black", 10, 5), ("Asian", 3, 1)]
    table = counts(*((job, *row) for job in "abc" for row in rows), ("d", "White", 10, 5), ("d", "Black", 10, 3))
    result = impact(table, control="job")
    assert "among the groups that are large enough to show" in said(result)
    assert "large enough to show" not in said(result, laid_out)


def test_a_combined_report_does_not_say_adverse_impact_twice():
    both = combine(impact(SURE_AND_UNSURE), impact(FIREFIGHTERS))
    assert ": Found. For Black (0.40), " in on_top(both)[0].sentence


@pytest.mark.parametrize("rule", [{"top_count": 10}, {"top": 0.1}])
@pytest.mark.parametrize("favorable", ["positive", "negative"])
def test_the_opening_says_when_ties_change_a_top_list(rule, favorable):
    def opening(scores):
        data = {"sex": ["f", "m"] * 50, "band": scores}
        return said(evenhand.impact(data, "sex", score="band", favorable=favorable, **rule))

    assert "are 16 people, where 10 were asked for" in opening(np.repeat([1, 2], [84, 16]))
    assert "asked for" not in opening(np.arange(100))


def test_a_real_gap_over_four_fifths_is_not_called_under_it():
    table = counts(("a", "White", 5000, 2500), ("a", "Black", 5000, 2150), ("a", "Asian", 20, 5))
    text = said(impact(table, control="job", reference={"race": "White"}))
    assert text.startswith("For Asian (0.50), ")
    assert "For Black (0.86), " in text
    assert "but not under four-fifths of it" in text


def test_the_spread_over_jobs_is_blamed_only_where_the_ratios_differ():
    assert "spread" not in said(impact(FIREFIGHTERS, control="job"))
    steered = counts(
        ("easy", "Men", 800, 480), ("easy", "Women", 200, 126), ("hard", "Men", 200, 20), ("hard", "Women", 800, 84)
    )
    assert "For Women (1.05 within the same job), that also reflects" in said(impact(steered, control="job"))


def test_a_ratio_under_four_fifths_in_one_job_is_named():
    table = counts(("a", "Men", 2000, 1000), ("a", "Women", 2000, 1000), ("b", "Men", 20, 10), ("b", "Women", 20, 6))
    assert "Women (0.60, within job: b) is under four-fifths" in said(impact(table, control="job"))


def test_a_test_that_disagrees_with_the_interval_is_explained():
    table = counts(("a", "White", 43, 10), ("a", "Black", 19, 0), ("a", "Hispanic", 15, 0))
    result = impact(table)
    assert "For Black (p = 0.024), the gap is significant when tested alone, but not after allowing" in said(result)
    assert "significant (p = 0.024)" in on_top(result, Finding)[0].certainty
    assert "intervals allow for every pair" in result.to_markdown()
    assert "intervals allow for every pair" not in impact(table, reference={"race": "White"}).to_markdown()


NONE_LISTED = counts(("a", "White", 25, 7), ("a", "Black", 8, 0), ("b", "White", 43, 10), ("b", "Black", 19, 0))


def test_nobody_selected_is_a_ratio_of_zero():
    result = impact(NONE_LISTED, control="job")
    ceiling = brentq(lambda r: (25 / (25 + 8 * r)) ** 7 * (43 / (43 + 19 * r)) ** 10 - 0.025, 0, 10)
    found = result.across_strata[0].pooled[0].ratio
    assert (found.value, found.low, found.high) == pytest.approx((0, 0, ceiling))
    assert said(result).startswith("Adverse impact: for Black (0.00: none of 27), ")


def test_copies_of_a_person_do_not_narrow_a_ratio_of_zero():
    people = [
        (job, race, int(i < hired)) for job, race, n, hired in (NONE_LISTED * [1, 1, 4, 4]).values for i in range(n)
    ]
    once = pd.DataFrame(people, columns=["job", "race", "hired"]).reset_index()

    def ceiling(rows, **options):
        result = evenhand.impact(rows, "race", decision="hired", control="job", favorable="positive", **options)
        return result.across_strata[0].pooled[0].ratio.high

    assert ceiling(pd.concat([once] * 5), id="index") == pytest.approx(ceiling(once), rel=0.2)


@pytest.mark.parametrize(("strata", "own", "other", "rate"), [(2, 9, 35, 0.25), (40, 1, 9, 0.1), (1, 5, 5, 0.9)])
def test_the_ceiling_of_a_ratio_of_zero_holds_its_level(strata, own, other, rate):
    rng = np.random.default_rng(0)
    sizes = np.array([own, other])
    hits = rng.binomial(sizes, [0.7 * rate, rate], (2000, strata, 2))
    tables = np.stack([hits, sizes - hits], -1).astype(float)
    ceilings = [common_ratio(Totals.counted(one), 0.025).high for one in tables if not one[:, 0, 0].any()]
    assert ceilings
    assert np.sum(np.array(ceilings) < 0.7) / 2000 <= 0.03


def test_a_pooled_gap_of_very_few_people_is_withheld():
    table = counts(("a", "White", 50, 40), ("a", "Black", 2, 0), ("b", "Black", 60, 50))
    result = impact(table, control="job")
    assert "none of 2" in said(result, laid_out)
    assert "none of 2" not in result.to_html()


def audit(table, groups="race", **options):
    return evenhand.audit(table, groups, count="n", selected="hired", favorable="positive", **options)


def test_an_audit_names_whole_groups_and_counts_intersections_apart():
    table = pd.concat([SURE_AND_UNSURE, SURE_AND_UNSURE.assign(job="b")])
    first = on_top(audit(table, ["race", "job"]))[0].conditions[0]
    assert first.endswith(": Black (0.40) and Asian (0.70) against White. So are 4 intersections.")


@pytest.mark.parametrize("job", [audit, impact])
@pytest.mark.parametrize("hired", [0, 3])
def test_a_page_names_the_groups_shown_whatever_a_small_one_got(job, hired):
    text = said(job(pd.concat([SURE_AND_UNSURE, counts(("a", "Sami", 3, hired))])))
    assert re.search(r"Black \(0.40\)( and|, [^.]+\. Less surely, for) Asian \(0.70\)", text)
    assert "Sami" not in text


def test_an_audit_names_each_tag_under_four_fifths():
    table = SURE_AND_UNSURE.assign(race=["hearing", "deaf", "blind"])
    text = said(audit(table, tags={"race": ";"}, reference={"race": "hearing"}))
    assert "blind (0.70) and deaf (0.40) against hearing. Allowing for chance, that is sure for deaf." in text


def at_cut_offs(people, **options):
    table = {"g": np.repeat(["big", "mid", "few"], 3), "s": [1, 2, 3] * 3, "n": people}
    return said(evenhand.audit(table, "g", score="s", count="n", favorable="positive", thresholds=[2, 3], **options))


def test_every_cut_off_under_four_fifths_is_counted():
    text = at_cut_offs([200, 400, 400, 40, 50, 10, 5, 3, 2])
    assert "At 2 of 2 cut-offs, the favourable rate for mid would be under four-fifths of that for big" in text
    assert "sure at 1 of them: 3." in text
    assert "At 2 of 2 cut-offs, the favourable rate for few" in text


def test_the_largest_group_can_fall_short_at_a_cut_off():
    people = [600, 200, 200, 20, 40, 40, 2, 4, 4]
    assert "big would be under four-fifths where the table's ratios do not show it: 0.50 at 3" in at_cut_offs(people)
    assert "under four-fifths" not in at_cut_offs(people, reference={"g": "big"})


def test_a_funnel_names_each_group_at_each_step():
    table = {"race": np.repeat(["White", "Black", "Asian"], 2), "status": ["Applied", "Hired"] * 3}
    table["n"] = [1000, 1000, 800, 200, 13, 7]
    result = evenhand.funnel(table, "race", status="status", stages=["Applied", "Hired"], count="n", rows="furthest")
    (banner,) = on_top(result)
    assert banner.sentence.startswith("At Applied to Hired, applications advanced less often for Black than for White.")
    under = "under four-fifths for Asian (0.70) and Black (0.40), against the highest rate, that of White."
    assert f"Applied to Hired: {under}" in banner.conditions


def test_a_gate_names_each_group_that_is_not_inside_its_limit():
    data = {"groups": "race", "count": "n", "selected": "hired", "favorable": "positive"}
    policy = {"format": 1, "model": {"name": "m"}, "data": data, "limit": [{"criterion": "four_fifths"}]}
    policy["data"]["reference"] = {"race": "White"}
    text = said(evenhand.gate(pd.concat([SURE_AND_UNSURE, counts(("a", "Hispanic", 1000, 300))]), policy))
    assert "Also outside it: Hispanic (0.600 against White)." in text
    assert "Not shown to be inside it: Asian (0.700 against White)." in text


def test_an_adjusted_gap_that_could_be_chance_is_not_passed_over():
    rng = np.random.default_rng(0)
    race = np.repeat(["White", "Black", "Asian"], [1000, 1000, 30])
    table = {"race": race, "debt": rng.normal(size=2030), "ok": rng.random(2030) < np.where(race == "Black", 0.4, 0.7)}
    text = said(evenhand.adjusted(table, "race", decision="ok", factors="debt", reference={"race": "White"}))
    assert text.startswith("For Black, a gap")
    assert "For Asian (" in text


@pytest.mark.parametrize("job", [evenhand.audit, evenhand.impact])
def test_each_inferred_group_under_four_fifths_is_named(job):
    table = {"white": [1, 1, 0, 0, 0, 0], "black": [0, 0, 1, 1, 0, 0], "asian": [0, 0, 0, 0, 1, 1]}
    table |= {"ok": [0, 1] * 3, "n": [1000, 1000, 800, 200, 26, 14]}
    result = job(table, probabilities=["white", "black", "asian"], decision="ok", count="n", favorable="positive")
    assert "black (0.40 by weighting, 0.40 by regression) and asian (0.70 by weighting" in said(result)


def test_references_are_compared_by_value():
    plain = audit(SURE_AND_UNSURE, reference={"race": "White"})
    renamed = plain.with_words({"values": {"race": {"White": "Caucasian"}}})
    other = audit(SURE_AND_UNSURE, reference={"race": "Black"})
    assert "compare different groups" not in combine(plain, renamed).to_markdown()
    assert "compare different groups" in combine(plain, other).to_markdown()


@pytest.fixture(scope="module")
def resumes():
    rng = np.random.default_rng(0)
    race = np.tile(["white", "white", "black", "black"], 400)
    called = rng.random(1600) < np.where(race == "white", 0.3, 0.15)
    return pd.DataFrame({"ad": np.repeat(range(400), 4), "race": race, "called": called})


@pytest.mark.parametrize("reference", ["white", "black"])
def test_paired_tests_count_whole_ids_and_do_not_call_them_people(resumes, reference):
    calls = resumes.pivot_table("called", "ad", "race", "sum")
    more = {"white": (calls.white > calls.black).sum(), "black": (calls.black > calls.white).sum()}
    result = evenhand.audit(resumes, "race", decision="called", id="ad", reference={"race": reference})
    (pairs,) = result.pairs
    assert (pairs.gained.ids, pairs.lost.ids) == (more[pairs.group], more[reference])
    page = result.to_markdown()
    assert f"higher as {reference} in {more[reference]} pairs" in page
    assert "1,600 rows of 400 ids" in page
    assert "400 people" not in page


def test_a_tally_saved_without_whole_ids_still_adds(resumes):
    new = evenhand.tally(resumes, "race", decision="called", id="ad")
    old = type(new).from_dict(json.loads(json.dumps(new.to_dict()).replace(' ids"', ' unknown"')))
    for both in (new + old, old + new):
        assert evenhand.audit(both).pairs[0].gained.ids is None


def test_a_funnel_says_whom_each_step_s_groups_are_compared_with():
    stages = ["Applied", "Interview", "Hired"]
    furthest = {"White": [100, 400, 500], "Asian": [60, 15, 25], "Black": [100, 300, 100]}
    table = {"race": [race for race in furthest for _ in stages], "status": stages * 3}
    table["n"] = [n for counts in furthest.values() for n in counts]
    (banner,) = on_top(evenhand.funnel(table, "race", status="status", stages=stages, count="n", rows="furthest"))
    assert "At Interview to Hired, applications advanced less often for Black than for White." in banner.sentence
    under = "Interview to Hired: under four-fifths for Black (0.40), against the highest rate, that of Asian."
    assert under in banner.conditions


def test_an_interval_below_one_beside_chance_is_explained():
    table = {"job": list("aabb"), "race": list("WBWB"), "n": [25, 8, 43, 19], "hired": [3, 0, 8, 0]}
    result = evenhand.impact(table, "race", control="job", count="n", selected="hired", favorable="positive")
    text = " ".join(str(result).split())
    assert "It lies below 1, but the finding rests on the test, which is stricter and gives p = 0.0" in text
