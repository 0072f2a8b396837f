"""Verdicts for each group, one-sided passes, the reference, partial labels and ids."""

import itertools

import numpy as np
import pytest
from scipy.stats import binom
from simulations import incumbent_changes
from simulations.gate_errors import RATIO, counted, even_handed, on_rates, on_repeats, policy_of

import evenhand
from evenhand.errors import InputError
from evenhand.govern.measures import Question
from evenhand.stats.rates import rate_bounds

FOUR_FIFTHS = {"criterion": "four_fifths"}


def checked(selected, sizes, limit=FOUR_FIFTHS, data=None, **rules):
    return evenhand.gate(counted(selected, sizes), policy_of(limit, {"count": "n", **(data or {})}, **rules))


def by_group(gate):
    return {one.group["g"]: one.verdict for one in gate.limits[0].groups}


def test_a_tiny_group_does_not_hide_that_the_rest_pass():
    gate = checked([3000, 1000, 750, 4], [6000, 2000, 1500, 8])
    assert gate.verdict == "inconclusive"
    assert by_group(gate) == {"0": "pass", "1": "pass", "2": "pass", "3": "inconclusive"}
    assert "for each group" in str(gate)
    assert gate.to_dict()["limits"][0]["groups"][3]["verdict"] == "inconclusive"


def test_a_failure_names_the_best_evidenced_pair_with_its_own_interval():
    sizes = np.array([6000, 1500, 8, 10])
    for selected in np.random.default_rng(0).binomial(sizes, [0.5, 0.33, 0.5, 0.5], (30, 4)):
        check = checked(selected, sizes).limits[0]
        assert check.verdict == "fail"
        assert (check.pair.group, check.pair.against) == ({"g": "1"}, {"g": "0"})
        rates = selected / sizes
        error = np.sqrt(((1 - rates[:2]) / selected[:2]).sum())  # Katz's interval for a ratio
        low, high = rates[1] / rates[0] * np.exp([-1.96 * error, 1.96 * error])
        assert (check.pair.estimate.low, check.pair.estimate.high) == pytest.approx((low, high), abs=0.002)
        assert f"for g 1 is {rates[1] / rates[0]:.3f} times that for g 0" in check.text
        assert f"allowing for 12 comparisons of groups, is {check.failing_bound:.3f}" in check.text


def test_a_large_group_that_is_surely_lower_does_not_pass():
    assert by_group(checked([1200, 1500, 500], [3000, 3500, 1000]))["0"] == "inconclusive"


def test_a_pass_shows_its_one_sided_bound():
    check = checked([436, 500], [1000, 1000]).limits[0]
    assert check.verdict == "pass"
    assert check.estimate.low < 0.8 <= check.passing_bound
    assert f"one-sided 95% lower bound is {check.passing_bound:.3f}" in check.text


@pytest.mark.parametrize("sizes", list(itertools.product([10, 20, 50, 80, 2000], repeat=2)))
def test_the_exact_chance_of_a_wrong_pass(sizes):
    policy = policy_of(FOUR_FIFTHS)
    tail = Question(policy, policy.limit[0], ("g",)).passing_tail(min(sizes))
    for top in (0.3, 0.5, 0.9, 0.97, 0.995):
        lower, higher = (np.arange(size + 1.0) for size in sizes)
        for rate, is_ratio in ((0.8 * top, True), (top - 0.2, False)):
            chances = binom.pmf(lower, sizes[0], rate), binom.pmf(higher, sizes[1], top)
            likely = [chance > 1e-7 for chance in chances]
            first = rate_bounds(lower, sizes[0] - lower, tail)[likely[0]][:, None]
            second = rate_bounds(higher, sizes[1] - higher, tail)[likely[1]][None, :]
            passes = (first / second).low >= 0.8 if is_ratio else (second - first).high <= 0.2
            assert chances[0][likely[0]] @ passes @ chances[1][likely[1]] <= 0.055


def test_errors_at_the_limit_by_simulation():
    for shares in (on_rates(RATIO, [0.4, 0.5], [2000, 2000], 200), on_repeats(0.8, 200, 10, 60)):
        assert shares["pass"] <= 0.1
        assert shares["fail"] <= 0.07


def test_an_even_handed_model_often_passes():
    assert even_handed(120) >= 0.33


def test_the_reference_is_used():
    counts = [2000, 1800, 2800], [4000] * 3
    assert checked(*counts).verdict == "fail"
    gate = checked(*counts, data={"reference": {"G": 0}})
    assert gate.verdict == "pass"
    assert gate.limits[0].estimate.value == pytest.approx(0.9)
    assert gate.limits[0].reference == {"g": "0"}
    assert by_group(gate) == {"1": "pass", "2": "pass"}


def test_a_difference_from_the_reference_counts_on_both_sides():
    limit = {"criterion": "demographic_parity", "max_difference": 0.1}
    gate = checked([2000, 1800, 2800], [4000] * 3, limit, {"reference": {"g": "0"}})
    assert by_group(gate) == {"1": "pass", "2": "fail"}
    assert "g 2 is 20.0 points above that for g 0" in gate.limits[0].text


def test_a_ratio_to_the_reference_runs_in_the_favourable_direction():
    limit = {"criterion": "selection_rate", "min_ratio": 0.8}
    gate = checked([800, 400, 1600], [4000] * 3, limit, {"reference": {"g": "0"}, "favorable": "negative"})
    assert by_group(gate) == {"1": "pass", "2": "fail"}


@pytest.mark.parametrize("reference", ["9", "2"])
def test_a_reference_that_is_absent_or_too_small_is_a_doubt(reference):
    gate = checked([2000, 2000, 5], [4000, 4000, 10], data={"reference": {"g": reference}}, min_group_size=30)
    assert gate.verdict == "inconclusive"
    assert f"The reference group, g {reference}," in gate.limits[0].doubts[0]


def test_a_reference_must_name_an_attribute():
    with pytest.raises(InputError, match="not one of the groups"):
        policy_of(FOUR_FIFTHS, {"reference": {"race": "White"}})


def test_the_incumbent_is_held_against_the_reference():
    place = np.tile(np.arange(1000), 3)
    data = {"g": np.repeat([0, 1, 2], 1000), "d": place < np.repeat([500, 450, 560], 1000)}
    data["old"] = place < np.repeat([500, 400, 500], 1000)
    policy = policy_of(FOUR_FIFTHS, {"reference": {"g": "0"}})
    change = evenhand.gate(data, policy, incumbent="old").limits[0].incumbent.difference_change
    assert change.value == pytest.approx(0.06 - 0.1)
    assert change.low < change.value < change.high


@pytest.mark.parametrize("name", ["One group gains 17 points", "One group loses 8 points"])
def test_groups_that_stay_near_the_reference_do_not_hide_a_change(name):
    held, found = incumbent_changes.outcomes(incumbent_changes.DESIGNS[name], 60)
    assert held >= 0.95
    assert found >= 0.95


def test_tied_groups_do_not_make_a_change_from_the_incumbent():
    held, _ = incumbent_changes.outcomes(incumbent_changes.DESIGNS["Three groups tie, and one gains"], 100)
    assert held >= 0.95


def test_a_limit_on_the_standardized_mean_difference():
    group = np.repeat([0, 1, 2], 2000)
    scores = np.random.default_rng(0).normal(np.array([0, -0.5, 0.05])[group])
    limit = {"criterion": "standardized_mean_difference", "max_difference": 0.2}
    columns = {"decision": None, "score": "s"}
    gate = evenhand.gate({"g": group, "s": scores}, policy_of(limit, columns | {"reference": {"g": "0"}}))
    base, low = scores[:2000], scores[2000:4000]
    cohen = (low.mean() - base.mean()) / np.sqrt((low.var(ddof=1) + base.var(ddof=1)) / 2)
    assert gate.limits[0].pair.estimate.value == pytest.approx(cohen, abs=0.002)
    assert by_group(gate) == {"1": "fail", "2": "pass"}
    with pytest.raises(InputError, match="needs a reference"):
        policy_of(limit, columns)


def two_percent_of_the_declined(good_among_declined):
    """Each group has 50,000 approved with outcomes, and 50,000 declined of whom 1,000 have one."""
    rows = []
    for group, good in enumerate(good_among_declined):
        rows += [(group, 1, 1, 45_000), (group, 1, 0, 5000), (group, 0, 1, good), (group, 0, 0, 1000 - good)]
        rows.append((group, 0, None, 49_000))
    return dict(zip("gdyn", map(list, zip(*rows, strict=True)), strict=True))


def test_outcomes_for_few_of_the_declined():
    limit = {"criterion": "equal_opportunity", "max_difference": 0.05}
    columns = {"count": "n", "label": "y"}
    unequal = evenhand.gate(two_percent_of_the_declined([200, 460]), policy_of(limit, columns))
    assert unequal.verdict == "fail"
    assert unequal.limits[0].estimate.value == pytest.approx(45 / 55 - 45 / 68)

    equal = two_percent_of_the_declined([200, 200])
    unstated = evenhand.gate(equal, policy_of(limit, columns))
    assert unstated.verdict == "inconclusive"
    assert "random_labels = true" in unstated.limits[0].text
    assert set(by_group(unstated).values()) == {"inconclusive"}
    assert evenhand.gate(equal, policy_of(limit, columns, random_labels=True)).verdict == "pass"
    assert evenhand.gate(equal, policy_of(FOUR_FIFTHS, columns)).verdict == "pass"


def repeated(selected, sizes, rows):
    group = np.repeat(np.arange(len(sizes)), sizes)
    decision = np.concatenate([np.arange(size) < count for count, size in zip(selected, sizes, strict=True)])
    return {"g": group.repeat(rows), "d": decision.repeat(rows), "who": np.arange(len(group)).repeat(rows)}


def test_rows_of_one_person_are_not_more_evidence():
    data = repeated([95, 100, 5], [200, 200, 10], rows=10)
    once = evenhand.gate(repeated([95, 100, 5], [200, 200, 10], rows=1), policy_of(FOUR_FIFTHS, min_group_size=30))
    policy = policy_of(FOUR_FIFTHS, {"id": "who"}, min_group_size=30)
    gate = evenhand.gate(data, policy)
    check = gate.limits[0]
    assert gate.verdict == once.verdict == "inconclusive"
    assert (check.too_small[0].n, check.too_small[0].people) == (100, 10)
    assert [one.people for one in check.groups] == [200, 200]
    assert 0 < check.more_people < 600
    assert "4,100 rows of 410 people" in str(gate)
    assert "4,100 rows of 410 people" in evenhand.review(data, policy).model_card()


def test_ids_that_are_all_different_change_no_number():
    data = repeated([95, 100, 5], [200, 200, 10], rows=1)
    plain, with_id = (
        evenhand.gate(data, policy_of(FOUR_FIFTHS, columns, min_group_size=30)) for columns in ({}, {"id": "who"})
    )
    assert with_id.limits[0].text == plain.limits[0].text


def test_init_writes_the_reference_and_a_hint_on_ids(cli, tmp_path):
    (tmp_path / "t.csv").write_text("g,d\n" + "a,1\na,0\nb,1\nb,0\n" * 5)
    options = [
        "--group",
        "g",
        "--decision",
        "d",
        "--favorable",
        "positive",
        "--harm",
        "adverse-impact",
        "--reference",
        "g=B",
    ]
    assert cli("init", tmp_path / "t.csv", *options, "--out", tmp_path / "p.toml").status == 0
    assert evenhand.Policy.load(tmp_path / "p.toml").data.reference == {"g": "b"}
    assert "# id = " in (tmp_path / "p.toml").read_text()


def test_impact_gives_the_real_gap_when_few_people_have_the_top_rate():
    data = {"g": ["other", "women", "men"] * 2, "d": [1, 1, 1, 0, 0, 0], "n": [5, 170, 293, 42, 2452, 2713]}
    result = evenhand.impact(data, "g", decision="d", count="n", favorable="positive")
    table = result.tables[0]
    assert table.reference == {"g": "other"}
    assert [(gap.group, gap.against) for gap in table.gaps] == [({"g": "women"}, {"g": "men"})]
    assert table.gaps[0].ratio.value == pytest.approx((170 / 2622) / (293 / 3006))
    assert "The gap is real" in str(result)
    assert "chance could explain" not in str(result)


def test_impact_takes_copies_of_a_person_as_one():
    options = {"decision": "d", "favorable": "positive"}
    once = evenhand.impact(repeated([170, 200], [400, 400], rows=1), "g", **options).tables[0].groups[0]
    result = evenhand.impact(repeated([170, 200], [400, 400], rows=10), "g", id="who", **options)
    row = result.tables[0].groups[0]
    assert (row.n, row.people) == (4000, 400)
    assert row.z == pytest.approx(once.z, rel=0.2)
    assert row.ratio.low == pytest.approx(once.ratio.low, abs=0.03)
    assert row.fisher_p_value is None
    assert "8,000 rows of 800 people" in str(result)


def test_inferred_groups_take_copies_of_a_person_as_one():
    rng = np.random.default_rng(0)
    data = {"p": rng.random(500), "d": rng.random(500) < 0.5, "who": np.arange(500)}
    copies = {name: values.repeat(6) for name, values in data.items()}
    options = {"decision": "d", "favorable": "positive", "probabilities": "p"}
    once = evenhand.impact(data, **options).probabilities[0]
    found = evenhand.impact(copies, id="who", **options).probabilities[0]
    assert found.regression_rate.low == pytest.approx(once.regression_rate.low, abs=0.001)


def test_the_mitigator_takes_the_reference_where_that_meets_the_limit():
    assert policy_of(FOUR_FIFTHS, {"reference": {"g": "a"}}).mitigator().reference == {"g": "a"}
    both = {"groups": ["g", "h"], "reference": {"g": "a", "h": "b"}}
    assert policy_of(FOUR_FIFTHS, both).mitigator().reference is None
    assert policy_of(FOUR_FIFTHS | {"by": [["g", "h"]]}, both).mitigator().reference == both["reference"]
