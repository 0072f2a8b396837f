"""What an audit concludes: against a reference, from the best evidence, and when only some have labels."""

import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from aif360.metrics import ClassificationMetric
from sklearn.metrics import roc_auc_score

import evenhand


def decisions(groups, **settings):
    """An audit of groups that are given as their selected and their size."""
    data = {
        "g": [name for name in groups for _ in range(2)],
        "d": [1, 0] * len(groups),
        "n": [count for selected, size in groups.values() for count in (selected, size - selected)],
    }
    return evenhand.audit(data, "g", decision="d", count="n", **{"favorable": "positive", **settings})


def four_fifths(result):
    return next(gap for gap in result.criteria if gap.criterion == "four_fifths")


def scored(size=4000, seed=0):
    """Calibrated scores, lower in group b, and approval above a half."""
    rng = np.random.default_rng(seed)
    group = rng.choice(["a", "b", "c"], size, p=[0.5, 0.3, 0.2])
    score = 1 / (1 + np.exp(-rng.normal(np.where(group == "b", -0.7, 0.3), 1)))
    return pd.DataFrame({"g": group, "s": score, "d": (score > 0.5) * 1, "y": (rng.random(size) < score) * 1.0})


def test_four_fifths_is_judged_against_the_reference():
    groups = {"top": (7000, 10_000), "ref": (5000, 10_000), "low": (4500, 10_000)}
    assert four_fifths(decisions(groups)).verdict == "fail"
    result = decisions(groups, reference={"g": "ref"})
    rule = four_fifths(result)
    assert rule.verdict == "pass"
    assert rule.below == ()
    assert rule.ratio.value == pytest.approx(0.9)
    assert rule.difference.value == pytest.approx(0.2)
    assert result.gap("four_fifths").ratio == rule.ratio
    assert "for low was 0.90 times that for ref, the reference" in result.to_markdown()


def test_a_group_above_the_reference_does_not_fall_short():
    rule = four_fifths(decisions({"a": (800, 1000), "ref": (400, 1000)}, reference={"g": "ref"}))
    assert rule.ratio.value == pytest.approx(2)
    assert rule.verdict == "pass"


def test_the_ratio_to_the_reference_is_of_the_favourable_decision():
    rule = four_fifths(decisions({"a": (800, 1000), "ref": (400, 1000)}, reference={"g": "ref"}, favorable="negative"))
    assert rule.ratio.value == pytest.approx(1 / 3)
    assert rule.below == ({"g": "a"},)


def test_findings_from_the_reference_lead_those_of_other_attributes():
    data = {
        "g": list("aabbaabb"),
        "h": list("xxxxyyyy"),
        "d": [1, 0] * 4,
        "n": [800, 200, 700, 300, 300, 700, 200, 800],
    }
    findings = evenhand.audit(data, ["g", "h"], decision="d", count="n", reference={"g": "a"}).findings
    assert findings[0].by == ("g",)
    assert findings[0].reference == {"g": "a"}
    assert ("h",) in [finding.by for finding in findings]


@pytest.mark.parametrize(("shift", "least", "most"), [(0, 0, 0.06), (0.15, 0.9, 1)])
def test_findings_from_the_reference_allow_for_the_number_of_groups(shift, least, most):
    rng = np.random.default_rng(1)
    rates = np.r_[np.full(11, 0.5), 0.5 - shift]
    established = []
    for selected in rng.binomial(500, rates, (250, 12)).tolist():
        result = decisions({f"g{i}": (one, 500) for i, one in enumerate(selected)}, reference={"g": "g0"})
        established.append(any(finding.established for finding in result.findings))
    assert least <= np.mean(established) <= most


def test_sentences_name_the_best_evidenced_pair_with_its_own_interval():
    result = decisions({"big": (3000, 6000), "short": (495, 1500), "few": (7, 8), "fewer": (2, 10)})
    finding = result.findings[0]
    assert finding.groups == ({"g": "short"}, {"g": "big"})
    assert 0.12 < finding.difference.low < 0.17 < finding.difference.high < 0.2
    pair = four_fifths(result).surest
    assert (pair.group, pair.reference) == finding.groups
    assert 0.6 < pair.ratio.low < 0.66 < pair.ratio.high < 0.75
    assert "for short was 0.66 times that for big" in result.to_markdown()


def test_no_finding_gives_the_widest_bound():
    data = {"g": list("aaaabbbb"), "d": [1, 0] * 4, "y": [1, 1, 0, 0] * 2, "n": [3, 3, 50_000, 50_000] * 2}
    result = evenhand.audit(data, "g", decision="d", label="y", count="n")
    widest = result.gap("true_positive_rate").difference.high
    assert widest > 0.5
    assert f'among those marked "y" could be as large as {100 * widest:.1f} points' in result.to_markdown()


def test_the_sweep_gives_the_favourable_ratio_when_a_low_score_is_good():
    data = scored()
    result = evenhand.audit(data, "g", score="s", threshold=0.5, favorable="negative")
    step = result.scores[0].thresholds[5]
    rates = (data.s < step.threshold).groupby(data.g).mean()
    assert step.gaps["favorable_rate"].ratio.value == pytest.approx(rates.min() / rates.max())
    assert f"{rates.min() / rates.max():.2f}" in result.to_html().split("favourable decisions at each threshold")[1]
    assert "favorable_rate" not in evenhand.audit(data, "g", score="s").scores[0].thresholds[5].gaps


@pytest.mark.parametrize(("reference", "base"), [(None, "a"), ({"g": "c"}, "c")])
def test_standardized_differences_are_signed_cohens_d(reference, base):
    data = scored()
    found = evenhand.audit(data, "g", score="s", reference=reference).scores[0].standardized_differences
    assert len(found) == 2
    for one in found:
        own, other = data.s[data.g == one.group["g"]], data.s[data.g == base]
        pooled = ((len(own) - 1) * own.var() + (len(other) - 1) * other.var()) / (len(own) + len(other) - 2)
        assert one.reference == {"g": base}
        assert one.difference.value == pytest.approx((own.mean() - other.mean()) / pooled**0.5)


def test_standardized_differences_cover():
    rng = np.random.default_rng(2)
    group = np.repeat(["a", "b"], [200, 60])
    covered = []
    for _ in range(200):
        data = {"g": group, "s": rng.normal(np.where(group == "a", 0, -0.8))}
        _, bounds = evenhand.audit(data, "g", score="s").comparison(["g"]).scores.standardized_differences({}, 0.025)
        covered.append(bounds.low[1] <= -0.8 <= bounds.high[1])
    assert 0.92 <= np.mean(covered) < 1


@pytest.mark.parametrize("declined_labelled", [0, 0.05])
def test_score_measures_are_named_as_among_the_approved(declined_labelled):
    data = scored()
    data.loc[(data.d == 0) & (np.random.default_rng(3).random(len(data)) >= declined_labelled), "y"] = np.nan
    result = evenhand.audit(data, "g", decision="d", score="s", label="y")
    approved = data[(data.d == 1) & (data.g == "b")]
    for metric in ("auc", "calibration_bias", "brier_score", "balance_positive"):
        assert "depends on the decision" in result.rate(metric, g="b").reason
    area = result.rate("auc_among_approved", g="b").value
    assert area == pytest.approx(roc_auc_score(approved.y, approved.s), abs=0.005)
    assert result.rate("calibration_bias_among_approved", g="b").value == pytest.approx(
        (approved.y - approved.s).mean()
    )
    assert list(result.scores[0].thresholds[0].gaps) == ["selection_rate"]
    assert "AUC among the approved" in str(result)
    assert "compared among the approved (d = yes) only" in result.to_markdown()


def test_labels_missing_at_random_keep_the_score_measures():
    data = scored()
    data.loc[::2, "y"] = np.nan
    assert evenhand.audit(data, "g", decision="d", score="s", label="y").rate("auc", g="b").value > 0.6


@pytest.mark.parametrize("favorable_label", [0, 1])
def test_the_migration_table_matches_aif360_in_both_directions(favorable_label):
    data = scored().query("g != 'c'").assign(g=lambda frame: (frame.g == "a") * 1)

    def dataset(column):
        return BinaryLabelDataset(
            favorable_label=favorable_label,
            unfavorable_label=1 - favorable_label,
            df=pd.DataFrame({"g": data.g, "y": data[column]}),
            label_names=["y"],
            protected_attribute_names=["g"],
        )

    peer = ClassificationMetric(dataset("y"), dataset("d"), [{"g": 0}], [{"g": 1}])
    positive = {"d": favorable_label, "y": favorable_label}
    result = evenhand.audit(
        data, "g", decision="d", label="y", positive=positive, favorable="positive", reference={"g": 1}
    )
    ours = {gap.metric: gap for gap in result.comparisons}
    assert ours["favorable_rate"].ratio.value == pytest.approx(peer.disparate_impact())
    assert ours["favorable_rate"].difference.value == pytest.approx(peer.statistical_parity_difference())
    assert ours["true_positive_rate"].difference.value == pytest.approx(peer.equal_opportunity_difference())
    for rate in ("error", "false_positive", "false_negative", "false_discovery", "false_omission"):
        assert ours[f"{rate}_rate"].difference.value == pytest.approx(getattr(peer, f"{rate}_rate_difference")())
        assert ours[f"{rate}_rate"].ratio.value == pytest.approx(getattr(peer, f"{rate}_rate_ratio")())
    assert result.gap("equalized_odds").difference.value == pytest.approx(peer.equalized_odds_difference())


def repeated(size=1500, copies=8):
    """Each person on several identical rows. Only every fifth of the declined has a label."""
    once = scored(size).assign(who=range(size))
    once.loc[(once.d == 0) & (once.who % 5 > 0), "y"] = np.nan
    return once, pd.concat([once] * copies)


def test_people_are_told_from_rows():
    once, data = repeated()
    result = evenhand.audit(data, "g", decision="d", id="who")
    assert (result.n, result.people, result.overall.people) == (12_000, 1500, 1500)
    assert [entry.people for entry in result.groups] == once.groupby("g").size().tolist()
    assert "12,000 rows of 1,500 people" in result.to_markdown()
    assert evenhand.audit(data, "g", decision="d").people is None


def paired_cvs(penalty, rng):
    quality = np.repeat(rng.normal(60, 18, 200), 2)
    name = np.tile(["Ann", "Bob"], 200)
    score = quality + rng.normal(0, 1, 400) - penalty * (name == "Ann")
    data = {"cv": np.repeat(np.arange(200), 2), "name": name, "s": score}
    return evenhand.audit(data, "name", score="s", threshold=60, id="cv", reference={"name": "Bob"})


def test_a_penalty_within_pairs_is_a_finding():
    result = paired_cvs(3, np.random.default_rng(4))
    finding = next(one for one in result.findings if (one.kind, one.metric) == ("pairs", "mean_score"))
    assert finding.established
    assert finding.groups == ({"name": "Ann"}, {"name": "Bob"})
    assert 2.5 < finding.difference.low < finding.difference.value < finding.difference.high < 3.5
    assert result.pairs[0].n == 200
    assert "Pairs across groups" in result.to_markdown()
    assert type(result).from_json(result.to_dict()) == result


def test_even_handed_pairs_are_seldom_accused():
    rng = np.random.default_rng(5)
    accused = [any(one.established for one in paired_cvs(0, rng).findings) for _ in range(40)]
    assert sum(accused) <= 4


def test_copies_of_a_person_narrow_no_interval():
    def widths(result):
        scores = result.scores[0]
        estimates = {name: result.rate(name, g="b") for name in result.definitions}
        estimates |= {gap.criterion: gap.difference for gap in result.criteria}
        estimates["standardized"] = scores.standardized_differences[0].difference
        estimates["sweep"] = (
            min(scores.thresholds, key=lambda step: abs(step.threshold - 0.5)).gaps["favorable_rate"].ratio
        )
        estimates["finding"] = result.findings[0].difference
        return {name: one.high - one.low for name, one in estimates.items() if one.value is not None}

    once, data = repeated()
    settings = {"decision": "d", "score": "s", "label": "y", "favorable": "positive", "reference": {"g": "a"}}
    expected = widths(evenhand.audit(once, "g", **settings))
    found = widths(evenhand.audit(data, "g", id="who", **settings))
    assert {name: found[name] / width for name, width in expected.items() if found[name] < 0.75 * width} == {}


def test_an_own_metric_is_withheld_where_the_decision_bears_on_who_has_a_label():
    def recall(y_true, y_pred):
        return y_pred[y_true == 1].mean()

    once, _ = repeated()
    result = evenhand.audit(once, "g", decision="d", label="y", metrics=[recall])
    assert "depends on the decision" in result.rate("recall", g="b").reason
    assert result.rate("recall").value is None
