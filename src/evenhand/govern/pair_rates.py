"""The two rates behind a limit's gap, so that a report can give both and say how many people the gap comes to."""

from evenhand.data.counts import Counts
from evenhand.data.tally import Tally
from evenhand.govern.checks import GroupRate
from evenhand.govern.measures import Measurement, Question
from evenhand.govern.measures.decisions import RateGap
from evenhand.metrics.catalogue import Rate, metric_named
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Confusion, Grouping


def pair_rates(question: Question, tally: Counts, reading: Measurement) -> tuple[GroupRate, ...]:
    """The rates of the best-evidenced pair. There are none unless the gap is in a plain rate of known groups."""
    if reading.contrasts is None or reading.estimators or not isinstance(question.limit.measure, RateGap):
        return ()
    pair = reading.contrasts.surest
    rate = metric_named(pair.metric)
    if not isinstance(rate, Rate) or not isinstance(tally, Tally):
        return ()
    grouping = Grouping.of(tally.cells, question.by)
    confusion = Confusion.of(tally, grouping)
    bounds = confusion.bounds([rate], question.alpha / 2)[0]
    denominators = confusion.n @ rate.among.mask
    groups = grouping.groups()
    places = [groups.index(group) for group in (pair.group, pair.against)]
    return tuple(
        GroupRate(group=groups[place], rate=estimate(bounds[place]), among=round(denominators[place]))
        for place in places
    )
