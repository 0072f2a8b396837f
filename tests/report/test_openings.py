"""A first screen says whose figure it gives, how large that is, and what the reader can do."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import ranking
from evenhand.parts import Estimate
from evenhand.report import passed_around
from evenhand.report.blocks import Banner, Finding, Items, walk
from evenhand.report.charts import Dots, Point, Scatter
from evenhand.report.html_charts import chart_html


def on_top(result, kind):
    return [block for block in walk(passed_around(result).opening) if isinstance(block, kind)]


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    race = np.repeat(["White", "Black"], 2000)
    debt = rng.normal(race == "Black", 1)
    return pd.DataFrame({"race": race, "debt": debt, "term": rng.normal(size=4000), "denied": rng.random(4000) < 0.2})


def test_a_counterfactual_card_gives_each_graph():
    rng = np.random.default_rng(0)
    sex = np.repeat(["Female", "Male"], 1000)
    people = pd.DataFrame({"sex": sex, "hours": rng.normal(40 + 5 * (sex == "Male"), 5)})
    edges = ["sex -> hours"]
    graphs = {"all_unfair": {"edges": edges}, "a_choice": {"edges": edges, "legitimate": edges}}
    result = evenhand.counterfactual(
        people, "sex", graph={"graphs": graphs}, model=lambda rows: rows["hours"] > 42, features=["hours"]
    )
    card = next(card for card in on_top(result, Finding) if card.title == "Male as Female")
    shares = {one.graph: one.changed.value for one in result.effects if one.group == {"sex": "Male"}}
    assert shares["all_unfair"] == pytest.approx(0.38, abs=0.06)
    assert [rate.value for _, rate in card.rates] == [shares["all_unfair"], shares["a_choice"]]
    assert f'about {1000 * shares["all_unfair"]:.0f} under the graph "all unfair"' in card.affected
    assert f'about {1000 * shares["a_choice"]:.0f} under the graph "a choice"' in card.affected


@pytest.mark.parametrize(("is_saved", "where"), [(False, "No list was saved"), (True, "separate file for review")])
def test_matched_files_say_where_they_are_and_what_strength_rests_on(loans, tmp_path, is_saved, where):
    result = evenhand.matched_files(
        loans,
        "race",
        decision="denied",
        favorable="negative",
        reference={"race": "White"},
        factors=["debt", "term"],
        better={"debt": "lower"},
        out=tmp_path / "pairs.csv" if is_saved else None,
    )
    assert where in on_top(result, Banner)[0].conditions[0]
    assert "as a match, on debt alone (1 of the 2 factors)." in on_top(result, Finding)[0].affected


def test_a_change_without_a_cause_says_so():
    before = pd.DataFrame({"g": list("aabb"), "d": [1, 0, 1, 0], "n": [600, 400, 590, 410]})
    result = evenhand.explain_change(before, before.assign(n=[600, 400, 300, 700]), "g", decision="d", count="n")
    assert on_top(result, Banner)[0].sentence.endswith("No cause was found.")
    assert "Why" not in passed_around(result).title


@pytest.mark.parametrize(("shift", "right", "nearer"), [(-0.5, 64, "a coin"), (1, 92, "certainty")])
def test_a_proxys_strength_is_put_as_guesses_in_a_hundred(loans, shift, right, nearer):
    """Two normal groups that are d apart have an AUC of Phi(d / sqrt(2))."""
    shifted = loans.assign(debt=loans.debt + shift * (loans.race == "Black"))
    (card,) = on_top(evenhand.proxies(shifted, "race", features=["debt"]), Finding)
    assert int(re.search(r"about (\d+) times in 100", card.sentence)[1]) == pytest.approx(right, abs=3)
    assert f"nearer to {nearer} than" in card.sentence


def test_consistency_is_held_against_decisions_at_random(loans):
    random = evenhand.individual(loans, decision="denied", features=["debt"])
    share = loans.denied.mean()
    assert random.by_chance == pytest.approx(1 - 4 / 5 * 2 * share * (1 - share), abs=0.004)
    assert "not shown to be better" in on_top(random, Banner)[0].conditions[0]
    by_rule = evenhand.individual(loans.assign(denied=loans.debt > 1), decision="denied", features=["debt"])
    assert re.search(r"(99|100)% of the way from chance to 1", on_top(by_rule, Banner)[0].conditions[0])


def test_the_adjusted_gap_stands_out_in_both_pictures(loans):
    result = evenhand.adjusted(loans, "race", decision="denied", factors="debt")
    chart = next(block for block in walk(passed_around(result).blocks) if isinstance(block, Dots))
    marked = [gap for name, gap in zip(chart.names, chart.panels[0].estimates, strict=True) if name in chart.marked]
    assert marked == [on_top(result, Finding)[0].rates[0][1]] == [result.effects[0].adjusted]


def test_a_recommenders_cards_give_the_counted_figures_and_ask_for_something():
    """Each of 400 users sees three of the 10 major items and one of the 10 others."""
    log = pd.DataFrame({"user": np.repeat(range(400), 4), "rank": np.tile([1, 2, 3, 4], 400)})
    log["item"] = (log.user + log["rank"]) % 10 + 10 * (log["rank"] == 4)
    is_hit = np.where(log.user < 100, log.user < 30, log.user < 340)
    relevant = log[log["rank"] == 1].assign(item=log["item"].where(is_hit, (log.user + 5) % 10))
    result = ranking.audit(
        log,
        user="user",
        item="item",
        rank="rank",
        items=pd.DataFrame({"item": range(20), "label": np.repeat(["major", "small"], 10)}),
        item_groups="label",
        users=pd.DataFrame({"user": range(400), "age": np.repeat(["older", "young"], [100, 300])}),
        user_groups="age",
        relevant=relevant[["user", "item"]],
    )
    creators, users = on_top(result, Finding)
    assert {name: rate.value for name, rate in creators.rates} == pytest.approx({"small": 0.5, "major": 1.5})
    assert creators.affected == "The group has 10 items, which got 400 impressions. An even share would be about 800."
    assert {name: rate.value for name, rate in users.rates} == pytest.approx({"older": 0.3, "young": 0.8})
    assert users.affected == "The group older has 100 users."
    of_creators, of_users, _ = on_top(result, Items)[0].items
    assert "creators in the group small" in of_creators
    assert "users in the group older" in of_users


def test_a_rerankings_cards_give_the_shares_and_the_losses():
    """Everyone must give up a major item for a small one, which costs older users more."""
    scores = np.repeat([[1.0, 1.0, 0.5], [1.0, 1.0, 0.9]], [20, 30], axis=0)
    ages = ["older"] * 20 + ["young"] * 30
    result = ranking.rerank(scores, ["major", "major", "small"], k=1, floors={"small": 1.0}, user_groups=ages)
    creators, users = on_top(result, Finding)
    assert "small had 0.0% of exposure, and now has 100.0%" in creators.sentence
    assert {name: rate.value for name, rate in users.rates} == pytest.approx({"older": 50, "young": 10})
    assert users.affected == "The group older has 20 lists."


def test_close_points_do_not_cover_each_others_numbers():
    spots = [(0.5 + i / 1000, 0.5) for i in range(12)] + [(0.1, 0.1), (0.9, 0.9)]
    points = [Point(str(i), Estimate(x, x, x), Estimate(y, y, y)) for i, (x, y) in enumerate(spots)]
    page = chart_html(Scatter(points, "", "Gap", "Accuracy"))
    numbers = np.array(re.findall(r'<b class="point[^>]*left:([\d.]+)%;bottom:([\d.]+)%', page), float)
    pixels = numbers / 100 * [220, 280]
    assert len(pixels) == 14
    assert min(np.abs(one - other).max() for one, other in itertools.combinations(pixels, 2)) >= 20
    assert page.count("<polyline") == 11
