import numpy as np
import pytest

import evenhand
from evenhand.report import laid_out
from evenhand.report.blocks import Finding, Table, walk
from evenhand.report.contrasts import contrasts_of

# One group's true positives, false positives, false negatives and true negatives, then the other's.
CELLS = {"a": (300, 200, 100, 400), "b": (400, 200, 400, 1000)}


def table(cells=CELLS):
    return {
        "g": [name for name in cells for _ in range(4)],
        "d": [1, 1, 0, 0] * len(cells),
        "y": [1, 0, 1, 0] * len(cells),
        "n": [count for counts in cells.values() for count in counts],
    }


def rows(data):
    return {name: np.repeat(values, data["n"]) for name, values in data.items() if name != "n"}


def audit(data=None, groups="g", **options):
    words = {"decision": "flagged", "outcome": "arrested"}
    return evenhand.audit(data or table(), groups, decision="d", words=words, **options)


def crossed(rates, size=4000):
    """An audit by race and sex, in which each intersection has a given rate of the good decision."""
    data = {
        "race": [race for race, _ in rates],
        "sex": [sex for _, sex in rates],
        "n": [size] * len(rates),
        "hired": [round(size * rate) for rate in rates.values()],
    }
    return evenhand.audit(data, ["race", "sex"], count="n", selected="hired", favorable="positive")


def cards(result):
    return [block for block in laid_out(result).opening if isinstance(block, Finding)]


def banner(result):
    return laid_out(result).opening[0]


def test_compas_opens_on_the_reference_with_both_false_positive_rates():
    # ProPublica's published tables, with its "Other" defendants, whose gap from African-American is the widest.
    cells = {"African-American": (1369, 805, 532, 990), "Caucasian": (505, 349, 461, 1139), "Other": (43, 36, 90, 208)}
    for favorable in ("negative", None):
        result = audit(table(cells), label="y", count="n", reference={"g": "Caucasian"}, favorable=favorable)
        first = cards(result)[0]
        assert [name for name, _ in first.rates] == ["African-American", "Caucasian"]
        assert "Of people who were not arrested, 44.8% were flagged, against 23.5%." in first.sentence
        assert "higher for African-American than for Caucasian" in banner(result).sentence
        assert "3,696 people, about 888 more were flagged" in first.affected


@pytest.mark.parametrize(
    ("favorable", "subject", "rates", "affected"),
    [
        ("negative", "a", [0.5, 0.3], "1,000 people, about 200 more were flagged"),
        ("positive", "b", [0.3, 0.5], "2,000 people, about 400 fewer were flagged"),
    ],
)
def test_a_card_is_about_the_worse_off(favorable, subject, rates, affected):
    (card,) = cards(audit(count="n", favorable=favorable))
    assert card.rates[0][0] == f"g: {subject}"
    assert [rate.value for _, rate in card.rates] == pytest.approx(rates)
    assert affected in card.affected
    assert cards(audit(rows(table()), favorable=favorable)) == [card]


def test_an_error_rate_counts_only_those_whom_it_is_a_share_of():
    cells = {"a": (100, 400, 400, 100), "b": (400, 100, 100, 400)}
    result = audit(table(cells), label="y", count="n", reference={"g": "b"}, favorable="positive")
    assert "500 people who were arrested, about 300 fewer were flagged" in cards(result)[0].affected


def test_weights_give_no_head_count():
    data = rows(table())
    data["w"] = np.where((data["g"] == "a") & (data["d"] == 1), 3.0, 1.0)
    (card,) = cards(audit(data, weight="w", favorable="negative"))
    assert "75.0% were flagged, against 30.0%" in card.sentence
    assert "1,000 people in the data. With the weights, of every 1,000 people, about 450 more" in card.affected


def test_partial_labels_give_no_head_count_for_an_error_rate():
    data = table({"a": (100, 400, 400, 100), "b": (400, 100, 100, 400)})
    data = {
        "g": [*data["g"], "a", "a"],
        "d": [*data["d"], 0, 1],
        "y": [*data["y"], None, None],
        "n": [*data["n"], 50, 50],
    }
    (card,) = cards(audit(data, label="y", count="n", reference={"g": "b"}))
    assert card.affected.startswith("The group has 1,100 people in the data. Of every 1,000 people who were")


def test_rows_with_ids_are_not_called_people():
    data = rows(table())
    data["who"] = np.arange(3000) // 2
    (card,) = cards(audit(data, id="who", favorable="negative"))
    assert "1,000 rows, about 200 more" in card.affected


def test_slices_of_one_group_are_one_finding():
    result = crossed({("B", "f"): 0.3, ("B", "m"): 0.4, ("W", "f"): 0.62, ("W", "m"): 0.54})
    assert len(result.findings) > 1
    assert [card.rates[0][0] for card in cards(result)] == ["race: B"]


def test_an_intersection_leads_where_its_attributes_hide_it():
    result = crossed({("Black", "women"): 0.3, ("Black", "men"): 0.62, ("White", "women"): 0.62, ("White", "men"): 0.4})
    assert cards(result)[0].rates[0][0] == "Black & women"
    assert "Black" not in [card.rates[0][0] for card in cards(result)]


@pytest.mark.parametrize("favorable", ["positive", "negative", None])
def test_an_intersection_that_stands_out_is_set_against_its_neighbours(favorable):
    odd = 3000 if favorable == "negative" else 1000
    data = {"race": list("BBWW"), "sex": list("fmfm"), "n": [4000] * 4, "hired": [odd, 2000, 2000, 2000]}
    result = evenhand.audit(data, ["race", "sex"], count="n", selected="hired", favorable=favorable)
    (standing_out,) = (one for one in contrasts_of(result) if one.other is None)
    assert standing_out.rate.value == pytest.approx(odd / 4000)
    assert standing_out.other_value == pytest.approx(0.5)


def test_the_four_fifths_rule_covers_the_intersections():
    result = crossed({("B", "f"): 0.4, ("B", "m"): 0.6, ("W", "f"): 0.6, ("W", "m"): 0.4})
    assert "is met by race and sex. It is clearly not met for some intersections." in banner(result).conditions[1]
    assert banner(result).verdict == "fail"
    assert "Among the intersections, 2 groups are below 0.80" in result.to_markdown()


def test_the_number_of_tables_does_not_grow_with_the_intersections():
    rng = np.random.default_rng(0)
    data = {name: rng.choice(["x", "y"], 2000) for name in "abce"} | {"d": rng.integers(0, 2, 2000)}
    result = audit(data, list("abce"), favorable="positive")
    assert result.to_html().count("<table") < 25
    tables = [block for block in walk(laid_out(result).blocks) if isinstance(block, Table)]
    assert any(len(one.rows) == 6 * 4 + 4 * 8 + 16 for one in tables)


def test_a_paired_finding_does_not_repeat_the_plain_gap():
    called = [1] * 60 + [0] * 40 + [1] * 30 + [0] * 70
    result = audit({"cv": list(range(100)) * 2, "g": ["Greg"] * 100 + ["Jamal"] * 100, "d": called}, id="cv")
    assert {finding.kind for finding in result.findings} == {"gap", "pairs"}
    (card,) = cards(result)
    assert card.affected == "Of 100 pairs, 0 were flagged only as Jamal, and 30 only as Greg."
    listed = next(block for block in walk(laid_out(result).blocks) if isinstance(block, Table))
    assert len(listed.rows) == 1


def test_a_clean_result_says_what_is_still_open():
    result = audit(table({"a": (10, 10, 10, 10), "b": (10, 10, 10, 10)}), count="n", favorable="positive")
    widest = 100 * result.gap("favorable_rate").difference.high
    assert cards(result) == []
    assert f"could be as large as {widest:.1f} points" in banner(result).conditions[0]
    assert banner(result).conditions[-1] == "Not looked at: any attribute but g; mistakes, as no outcomes were given."


def test_a_page_does_not_deny_a_gap_that_it_withholds():
    result = audit({"g": ["big", "big", "tiny"], "d": [1, 0, 0], "n": [990, 10, 4]}, count="n", favorable="positive")
    assert result.findings[0].established
    page = result.to_markdown()
    assert "establishes no gap" not in page
    assert "There may be one." in page
    assert "no group is below" not in page


def test_a_scan_names_the_denominator_of_its_rate():
    data = table({"a": (300, 400, 100, 200), "b": (400, 200, 400, 1000)})
    words = {"decision": "flagged", "outcome": "arrested"}
    result = evenhand.scan(data, ["g"], decision="d", label="y", count="n", metric="false_positive_rate", words=words)
    (card,) = cards(result)
    assert card.affected.startswith("The subgroup has 600 people who were not arrested. About 300 more of them")
    assert "600 people with" not in result.to_markdown()
