"""An inconclusive gate opens with what holds it back."""

import pandas as pd
import pytest

import evenhand
from evenhand.govern.judging import beside_limit


def people(**groups):
    """Each group's approved, denied and withdrawn."""
    statuses = ("yes", "no", "withdrawn")
    rows = [
        (None if name == "unknown" else name, *cell)
        for name, ns in groups.items()
        for cell in zip(statuses, ns, strict=False)
    ]
    return pd.DataFrame(rows, columns=["race", "status", "n"])


def gated(table, **limit):
    data = {"groups": "race", "decision": "status", "count": "n", "favorable": "positive"}
    data |= {"reference": {"race": "White"}}
    if "withdrawn" in set(table.status):
        data["exclude"] = {"status": ["withdrawn"]}
    policy = {"format": 1, "model": {"name": "m"}, "data": data, "limit": [limit or {"criterion": "four_fifths"}]}
    return evenhand.gate(table, policy)


def opening(result):
    """The banner and the next step."""
    return " ".join(str(result).split()).partition("run the gate again")[0]


def test_the_group_that_holds_back_a_pass_leads():
    table = people(White=(8000, 2000), Hispanic=(7800, 2200), Asian=(79, 21))
    result = gated(table, criterion="demographic_parity", max_difference=0.05)
    assert "Asian is 1.0 points below White" in opening(result)
    assert "Hispanic" not in opening(result)
    (check,) = result.limits
    assert [side.rate.value for side in check.rates] == pytest.approx([0.79, 0.8])
    interval = check.pair.estimate
    assert f"interval {-100 * interval.low:.1f} below to {100 * interval.high:.1f} above" in check.text


@pytest.mark.parametrize(
    ("value", "limit", "in_points", "expected"),
    [
        (0.05031, 0.05, True, "5.03"),
        (-0.04996, 0.05, True, "-4.996"),
        (0.05, 0.05, True, "5.0"),
        (0.79996, 0.8, False, "0.79996"),
    ],
)
def test_a_figure_is_not_rounded_onto_its_limit(value, limit, in_points, expected):
    assert beside_limit(value, limit, in_points=in_points) == expected


LACKING = {
    "max_missing_share": people(White=(4000, 1000), Black=(3900, 1100), Asian=(4100, 900), unknown=(1600, 400)),
    "max_dropped_gap": people(White=(4000, 1000, 10), Black=(3900, 1100, 10), Asian=(4100, 900, 1000)),
}


@pytest.mark.parametrize("key", LACKING)
def test_a_limit_that_only_a_doubt_holds_back_names_the_key(key):
    text = opening(gated(LACKING[key]))
    assert f"raise {key} under [gate]" in text
    assert "narrow the gap" not in text
    assert "Not shown to be inside it" not in text


def test_a_doubt_is_given_beside_a_bound_that_is_outside_too():
    text = opening(gated(people(White=(400, 100), Black=(330, 170), unknown=(146, 54))))
    assert "unknown for 16.7% of people, over the 5% allowed by max_missing_share" in text
    assert "Also add data or narrow the gap" in text


@pytest.mark.parametrize("key", [*LACKING, None])
def test_init_says_when_its_policy_cannot_pass_the_data(cli, tmp_path, key):
    LACKING.get(key, people(White=(400, 100), Black=(390, 110))).to_csv(tmp_path / "a.csv", index=False)
    options = ["--group", "race", "--decision", "status", "--count", "n", "--favorable", "positive"]
    options += ["--exclude", "status=withdrawn"] if key == "max_dropped_gap" else []
    done = cli("init", tmp_path / "a.csv", *options, "--harm", "adverse-impact", "--out", tmp_path / "p.toml")
    said = " ".join((done.out + done.err).split())
    assert [one for one in LACKING if one in said] == ([key] if key else [])
    assert ("No limit by race can pass" in (tmp_path / "p.toml").read_text()) == bool(key)
