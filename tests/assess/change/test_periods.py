import evenhand
from evenhand.assess.change.explain import ComparedPair, Period, explain_periods
from evenhand.assess.change.explanation import Cause


def period(name, approved_in_b, version):
    counts = [500, 500, approved_in_b, 1000 - approved_in_b, 500, 500]
    rows = {"g": list("aabbcc"), "d": [1, 0] * 3, "n": counts}
    return Period(name, evenhand.tally(rows, groups="g", decision="d", count="n"), {}, [version])


def explained(pair):
    return explain_periods(period("May", 500, "v1"), period("June", 300, "v2"), [], None, None, 0.95, pair)


def test_a_pair_is_the_only_comparison():
    pair = ComparedPair(by=["g"], metric="selection_rate", group={"g": "b"}, reference={"g": "c"})
    (change,) = explained(pair).changes
    assert change.group == {"g": "b"}
    assert change.reference == {"g": "c"}


def test_a_real_change_under_a_new_version_is_put_down_to_the_model():
    assert [change.cause for change in explained(None).changes] == [Cause.CHANGED_MODEL, Cause.NOISE]
