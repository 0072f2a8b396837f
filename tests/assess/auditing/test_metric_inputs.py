"""Whether own metrics get scores or decisions."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score, log_loss, make_scorer, roc_auc_score

from evenhand import InputError, audit
from evenhand.metrics import by_group

rng = np.random.default_rng(0)
P = rng.random(200)
Y = (rng.random(200) < P).astype(int)


def audited(metrics):
    data = {"g": list("ab") * 100, "p": P, "y": Y}
    return audit(data, "g", score="p", threshold=0.5, label="y", metrics=metrics)


def ordered(y, scores):
    return (scores[y == 1][:, None] > scores[y == 0]).mean()


@pytest.mark.parametrize(
    "metric", [ordered, lambda y, proba: ordered(y, proba), lambda y, y_pred_proba: ordered(y, y_pred_proba)]
)
def test_any_name_for_probabilities_gets_the_scores(metric):
    result = audited({"own": metric})
    assert result.rate("own").value == pytest.approx(roc_auc_score(Y, P))
    assert result.definitions["own"].meaning.endswith("the scores")
    assert not any("own" in note for note in result.notes)


def test_an_unclear_name_is_refused_where_it_matters():
    with pytest.raises(InputError, match="y_score for the scores, or y_pred"):
        audited({"own": lambda y, p: float(roc_auc_score(y, p))})


def test_a_metric_that_cannot_take_scores_needs_no_clear_name():
    result = audited([cohen_kappa_score])
    assert result.rate("cohen_kappa_score").value == pytest.approx(cohen_kappa_score(Y, P >= 0.5))
    assert any('given the decisions, and not the scores: "cohen_kappa_score"' in note for note in result.notes)


def test_log_loss_gets_the_scores_whatever_its_argument_is_called():
    def older(y_true, y_pred):
        return -np.log(np.where(y_true, y_pred, 1 - y_pred)).mean()

    older.__name__ = "log_loss"
    assert audited(older).rate("log_loss").value == pytest.approx(log_loss(Y, P))


def test_a_scorer_is_refused_as_a_metric():
    scorer = make_scorer(f1_score)
    for given in (scorer, [scorer, scorer], {"f1": scorer}):
        with pytest.raises(InputError, match="Pass the function itself: f1_score"):
            audited(given)
    with pytest.raises(InputError, match="Pass the function itself"):
        by_group(scorer, Y, Y, sensitive_features=Y)
