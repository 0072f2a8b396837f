"""Real data to try Evenhand on: the Adult census extract, with a model's out-of-fold scores."""

from dataclasses import replace
from pathlib import Path

from evenhand.assess.auditing.audit import Audit, audit
from evenhand.data.counting import tally

SCORES = Path(__file__).with_name("adult_scores.csv.gz")
"""Adult's columns, and `score`: the chance of an income over $50,000, from `make_scores.py`."""

CREDIT = (
    "The data is Adult, by Barry Becker and Ronny Kohavi (UCI Machine Learning Repository, 1996; CC BY 4.0), "
    "with out-of-fold scores added from a gradient-boosted model that saw neither sex nor race."
)

WORDS = {"decision": "predicted to earn over $50,000", "outcome": "earning over $50,000"}


def run() -> Audit:
    """Audit the scores by sex and race.

    Examples
    --------
    >>> run().rows
    48842
    """
    counted = tally(SCORES, ["sex", "race"], score="score", threshold=0.5, label="income", positive={"income": ">50K"})
    return audit(replace(counted, notes=(*counted.notes, CREDIT)), favorable="positive").with_words(WORDS)
