"""Reports say what is true of the group, the unit and the cause that they name."""

import numpy as np
import pandas as pd
import pytest
from simulations.gate_errors import counted, policy_of

import evenhand
from evenhand.errors import InputError
from evenhand.report.blocks import Document, Table
from evenhand.report.to_text import to_text

COUNTS = {"decision": "d", "count": "n", "favorable": "positive"}


def period(**selected_of):
    rows = [(g, d, n) for g, (some, size) in selected_of.items() for d, n in ((1, some), (0, size - some))]
    return pd.DataFrame(rows, columns=["g", "d", "n"])


def words(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize(("order", "named"), [(1, "later"), (-1, "earlier")])
def test_a_reference_that_one_period_lacks_is_refused(order, named):
    periods = [period(a=(50, 100), b=(40, 100), c=(30, 100)), period(b=(40, 100), c=(30, 100))][::order]
    with pytest.raises(InputError, match=f'"a" has nobody in the {named} period'):
        evenhand.explain_change(*periods, "g", reference={"g": "a"}, **COUNTS)
    advised = evenhand.explain_change(*periods, "g", reference={"g": "b"}, **COUNTS)
    assert any(f"nobody in the {named} period" in note for note in advised.notes)


def test_an_explanation_names_every_group_and_asks_no_people_for_no_change():
    same = period(**{f"kind{i}": (40 + i, 100) for i in range(7)})
    text = words(evenhand.explain_change(same, same, "g", **COUNTS))
    assert all(f"kind{i}" in text for i in range(7))
    assert "did not move" in text
    assert "more people" not in text


def test_each_strip_of_a_table_names_its_rows():
    table = Table(["Factor", "Group", "A", "B"], [["rate", "women", "1" * 20, "2" * 20]], labels=2)
    lines = to_text(Document("", "", [table]), width=40).splitlines()
    assert [line.split() for line in lines if "rate" in line] == [["rate", "women", digit * 20] for digit in "12"]


def test_the_four_fifths_sentence_keeps_to_one_pair():
    data = period(big=(3000, 5000), low=(1900, 5000), tiny=(1, 9))
    text = words(evenhand.audit(data, "g", reference={"g": "big"}, **COUNTS))
    sentence = text[text.index("- By g,") :].split("Below 0.80")[0]
    assert 'the share marked "d" for low was 0.63 times' in sentence
    assert sentence.count("interval") == 1


def test_a_clear_pair_is_not_blamed_for_the_doubt_of_a_tiny_group():
    data = period(big=(3000, 5000), low=(2750, 5000), tiny=(5, 8))
    text = words(evenhand.audit(data, "g", reference={"g": "big"}, **COUNTS))
    assert "Over all the groups, the evidence is inconclusive" in text


@pytest.mark.parametrize(
    ("selected", "shown"), [(300, "at most -16."), (700, "at least 16."), (470, "at least -5."), (530, "at most 5.")]
)
def test_a_deciding_bound_has_a_direction_and_the_sign_of_its_value(selected, shown):
    limit = {"criterion": "demographic_parity", "max_difference": 0.1}
    policy = policy_of(limit, {"count": "n", "reference": {"g": "0"}})
    text = str(evenhand.gate(counted([2500, selected, 2500], [5000, 1000, 5000]), policy))
    assert any(shown in line for line in text.splitlines() if line.startswith("g: 1"))


@pytest.mark.parametrize(("selected", "promised"), [(43, False), (37, True)])
def test_more_people_are_promised_in_doubt_only_for_a_failure(selected, promised):
    def checked(times):
        data = period(a=(50 * times, 100 * times), b=(selected * times, 100 * times), unknown=(50 * times, 100 * times))
        data = data.rename(columns={"d": decision})
        return evenhand.gate(data, policy).limits[0]

    policy = policy_of({"criterion": "four_fifths"}, {"count": "n"})
    decision = policy.data.decision
    assert checked(1).doubts
    assert (checked(1).more_people is not None) == promised
    assert checked(1000).verdict == ("fail" if promised else "inconclusive")


def repeats():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"g": rng.choice(["a", "b"], 150), "x": rng.random(150), "d": rng.integers(0, 2, 150)})
    return pd.concat([people.assign(who=people.index)] * 5, ignore_index=True)


def test_individual_does_not_call_rows_people():
    text = words(evenhand.individual(repeats(), ["x"], groups="g", decision="d", id="who", lipschitz=1))
    assert "750 rows, of which" in text
    assert "750 people" not in text


@pytest.mark.parametrize(
    "limit", [{"criterion": "individual_fairness", "min_value": 0.8}, {"criterion": "proxy_strength", "max_value": 0.3}]
)
def test_limits_on_rows_do_not_learn_from_a_persons_own_copies(limit):
    def value(**id):
        policy = policy_of(limit, {"features": ["x"], **id})
        return evenhand.gate(repeats().rename(columns={"d": policy.data.decision}), policy).limits[0].estimate.value

    assert value(id="who") < value() - 0.2
