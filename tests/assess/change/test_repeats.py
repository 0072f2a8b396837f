import numpy as np
from simulations.change_causes import applicants, repeated

from evenhand import explain_change

COLUMNS = {"decision": "approved", "score": "score", "label": "repaid"}


def width(estimate):
    return estimate.high - estimate.low


def widths(before, after, **settings):
    (change,) = explain_change(before, after, "sex", **COLUMNS, **settings).changes
    return np.array([width(part) for part in (change.change, change.causes.base_rate, change.scores.mix)])


def test_copies_of_a_person_do_not_narrow_the_intervals():
    rng = np.random.default_rng(0)
    before, after = applicants(rng, 1000), applicants(rng, 1000)
    copies = repeated(before, 9), repeated(after, 9)
    copies[1]["person"] += 1000
    assert (widths(*copies) < 0.4 * widths(before, after)).all()
    assert np.allclose(widths(*copies, id="person"), widths(before, after), rtol=0.25)


def test_the_same_people_in_both_periods_narrow_the_change():
    before, after = (applicants(np.random.default_rng(0), 2000, threshold=cut) for cut in (0.5, 0.51))
    (paired,) = explain_change(repeated(before, 1), repeated(after, 1), "sex", id="person", **COLUMNS).changes
    (unpaired,) = explain_change(before, after, "sex", **COLUMNS).changes
    assert paired.beyond_noise
    assert not unpaired.beyond_noise


def test_a_new_share_of_labels_moves_no_factor():
    rng = np.random.default_rng(0)
    periods = applicants(rng, 40_000), applicants(rng, 40_000, declined_labelled=0.1)
    (change,) = explain_change(*periods, "sex", **COLUMNS).changes
    assert change.cause == "noise"
    assert max(abs(factor.change.value) for factor in change.factors) < 0.04
    assert change.causes.unlabelled is None
