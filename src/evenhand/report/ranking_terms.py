"""The words of recommenders, for every report that uses them."""

from evenhand.report.blocks import Term

RANKING_TERMS = (
    Term("Impression", "One item, shown once to one user."),
    Term(
        "Exposure ratio",
        "A group's share of what was shown, over its share of the catalogue. At 1.00 it gets an even share.",
    ),
    Term("Discounted", "With places lower in a list counting for less."),
    Term("Exposure to merit ratio", "A group's share of what was shown, over its share of the merit that was given."),
    Term("Hit rate", "The share of lists that hold an item that the user wanted."),
    Term("NDCG", "How near the top the wanted items are, from 0 to 1 for the best order."),
    Term("Recall", "The share of a user's wanted items that are in their list."),
    Term("Completion rate", "The share of started items that a user completes."),
    Term("Gini coefficient", "How uneven a spread is: 0 is even, and 1 is all on one."),
)

RANKING_LIMIT_TERMS = (
    *RANKING_TERMS,
    Term("Ratio", "For users, one group's figure divided by another's. For creators, what they got over their due."),
)
"""For a gate or a monitor. They go last, to replace the terms of decisions that have the same names."""
