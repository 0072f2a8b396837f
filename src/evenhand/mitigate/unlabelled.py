"""People whose outcome is unknown, such as denied applicants.

They count in every selection rate, which needs no label. But a rule has to be told what selecting them costs, or it
would close a gap with the worst of them for nothing. So each gets the chance that the labelled people suggest. A wrong
chance makes a rule less accurate, and never breaks its limit.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from evenhand.errors import InputError, plural
from evenhand.metrics.catalogue import needs_label
from evenhand.mitigate.people import People
from evenhand.mitigate.program import Goal
from evenhand.stats.bounds import Floats, Ints


def refuse_rates_that_need_labels(people: People, goal: Goal, constraint: str) -> None:
    """Error rates among the labelled say nothing of those who have no label because they were turned down."""
    if people.labelled is not None and any(map(needs_label, goal.rates)):
        raise InputError(
            f"y has missing (NaN) labels in {plural(people.unlabelled_rows, 'row')}, and {constraint} needs "
            "everyone's. If those people were turned down, use demographic_parity, which needs none. Leave them out "
            "only if their labels are missing by chance."
        )


def chances_by_score(scores: Floats, known_scores: Floats, known: People) -> Floats:
    """The chance of a positive label at some scores, on a logistic curve through the `known` people's.

    Scores from 0 to 1 are taken as log-odds first, so that calibrated probabilities stay as they are.
    """
    if min(scores.min(), known_scores.min()) >= 0 and max(scores.max(), known_scores.max()) <= 1:
        scores = logit(scores.clip(1e-6, 1 - 1e-6))
        known_scores = logit(known_scores.clip(1e-6, 1 - 1e-6))
    centre = known_scores.mean()
    spread = known_scores.std() or 1.0
    design = np.column_stack([np.ones(len(known)), (known_scores - centre) / spread])
    share = np.full(len(known), 1 / len(known)) if known.weight is None else known.weight / known.weight.sum()

    def log_loss(coefficients: Floats) -> tuple[float, Floats]:
        log_odds = design @ coefficients
        loss = share @ (np.logaddexp(0, log_odds) - known.y * log_odds)
        return float(loss), (share * (expit(log_odds) - known.y)) @ design

    intercept, slope = minimize(log_loss, np.zeros(2), jac=True).x
    if slope <= 0:
        raise InputError(
            "Among the rows that have a label, the score does not predict it, so it says nothing of the others. Check "
            "the directions of the score and the label, or add rows."
        )
    return np.asarray(expit(intercept + slope * (scores - centre) / spread))


def with_stand_ins(people: People, chances: Floats, part: Ints | None = None) -> People:
    """The people, with a stand-in for each unknown label, given every row's chance of a positive one.

    Stand-ins are dealt out in order of chance and not drawn, so above any cut-off each group has as many positive
    ones as are expected, to within a person. That holds in each `part` of the rows too.
    """
    assert people.labelled is not None
    unknown = np.flatnonzero(~people.labelled)
    keys = [chances, people.group] if part is None else [chances, people.group, part]
    rows = unknown[np.lexsort([key[unknown] for key in keys])]
    expected_so_far = np.floor(np.cumsum(chances[rows]) + 0.5)
    y = people.y.copy()
    y[rows] = np.diff(expected_so_far, prepend=0).clip(0, 1)
    return replace(people, y=y, label_chances=np.where(people.labelled, people.y, chances))
