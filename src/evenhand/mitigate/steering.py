"""A loss that steers one training run towards a limit.

The loss is the log loss, plus a price for each inequality of the limit times a smooth step at the cut-off. Once a
round, each price moves by how far the hard decisions on the steering rows are from meeting its inequality. Trees learn
a small group by heart, so they are not fitted on those rows.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from evenhand.mitigate.gauges import Gauge, factor_of
from evenhand.mitigate.people import People
from evenhand.mitigate.program import Goal
from evenhand.stats.bounds import Bools, Floats
from evenhand.stats.shares import levels_selected

Singles = NDArray[np.float32]

_WIDTH = 0.2
"""The scale of the smooth step, in standard deviations of the margins. A wider one costs more AUC."""
_DAMPING = 1.0
"""The curvature that stands in for the step's own. Without it, a leaf of a few people from a small group flies off."""
_GAIN = 10.0
"""How strongly a price first answers its gap, in units of the price that would close it if X revealed the group."""
_GROWTH = 1.15
_MOST_GROWTH = 30.0
"""The less that X says of the group, the higher a price must go. So its gain grows while its gap stays open."""
_HIGHEST_PRICE = 10.0
"""In log loss for a whole unit of gap. A limit that is still open at this price is out of the model's reach."""
_NEAREST_AIM = 0.25
"""In standard errors. Caution aims no nearer to equality, since prices climb without end in pursuit of it."""
_WARM_UP = 2.0
"""The sum of the learning rates before which a model may meet a limit merely by selecting nobody."""
_LATE = 0.7
"""A model may be cut back as far as this share of its rounds, to one at which it met the limit."""


@dataclass(frozen=True)
class CutOff:
    """Where the positive decision starts: at a probability, or else under the `top` share of the scores."""

    probability: float
    top: float | None

    def among(self, margins: np.ndarray, weight: Floats | None) -> float:
        """The cut-off as a margin. For a share, it lies halfway between two people, and tied people stay together."""
        if self.top is None:
            return float(logit(self.probability))
        if weight is None:
            place = min(int((1 - self.top) * len(margins)), len(margins) - 1)
            edge = np.partition(margins, place)[place]
        else:
            edge = np.quantile(margins, 1 - self.top, weights=weight, method="inverted_cdf")
        share_with_edge = np.average(margins >= edge, weights=weight)
        share_without_edge = np.average(margins > edge, weights=weight)
        above_at_below = np.diff([0, share_without_edge, share_with_edge, 1])
        if levels_selected(above_at_below, self.top) >= 2:
            neighbour = np.where(margins < edge, margins, edge - 1).max()
        else:
            neighbour = np.where(margins > edge, margins, edge + 1).min()
        return (float(edge) + float(neighbour)) / 2


class Prices:
    """A price on each inequality of a goal, as (rates, pairs), set by proportional and integral control.

    Each gap is aimed `caution` of its standard errors inside the limit.
    """

    def __init__(self, goal: Goal, gauge: Gauge, caution: float) -> None:
        self.goal = goal
        self.caution = caution
        self._gauge = gauge
        self._higher = gauge.higher
        self._lower = gauge.lower
        self._unit = 1 / gauge.leverage.clip(1e-12)
        self._standing = np.zeros_like(self._unit)
        self._growth = np.ones_like(self._unit)
        self._last_excess = np.zeros_like(self._unit)
        self._prices = np.zeros_like(self._unit)

    def restart(self, goal: Goal, caution: float) -> None:
        """Begin another run from the prices that the last one reached. The goal may have less slack."""
        self.goal = goal
        self.caution = caution
        self._growth[:] = 1

    def excess(self, selected: Bools) -> tuple[Floats, Floats]:
        """How far each gap is past its aim, and its standard error, given the steering rows' decisions."""
        rates, error = self._gauge.read(selected)
        higher = rates[:, self._higher]
        allowed = self.goal.slack * higher if self.goal.ratio else self.goal.slack
        aim = np.maximum(allowed - self.caution * error, np.minimum(allowed, _NEAREST_AIM * error))
        return higher - rates[:, self._lower] - aim, error

    def move(self, excess: Floats, error: Floats, pace: float) -> None:
        """Answer one round's gaps. `pace` is the share of the way to its optimum that the model goes in a round."""
        is_priced = (self._prices > 0) | (excess > 0)
        is_clear = is_priced & (np.abs(excess) > error / 2)
        is_stuck = is_clear & (excess * np.sign(self._last_excess) > (1 - pace) * np.abs(self._last_excess))
        has_swung = is_clear & (excess * self._last_excess < 0)
        self._growth[is_stuck] *= _GROWTH
        self._growth[has_swung] /= 2
        self._growth = self._growth.clip(0.1, _MOST_GROWTH)
        self._last_excess = excess

        # Inequalities that share a group push the same people, so each takes a shorter step.
        crowd = self._by_group(is_priced, self._higher) + self._by_group(is_priced, self._lower)
        sharing = np.maximum(crowd[:, self._higher], crowd[:, self._lower]).clip(1)
        step = _GAIN * self._growth * self._unit * excess / np.sqrt(sharing)
        self._standing = (self._standing + pace * step).clip(0, _HIGHEST_PRICE)
        self._prices = (self._standing + step).clip(0, _HIGHEST_PRICE)

    def of_selection(self) -> Singles | None:
        """(rows,) what selecting one unit of each row's weight adds to the loss. None while nothing has a price."""
        if not self._prices.any():
            return None
        when_higher = self._by_group(self._prices, self._higher)
        when_lower = self._by_group(self._prices, self._lower)
        return self._gauge.costs(factor_of(self.goal) * when_higher - when_lower)

    def _by_group(self, amounts: np.ndarray, group: np.ndarray) -> Floats:
        return np.array([np.bincount(group, of_rate, self._gauge.groups) for of_rate in amounts])


class SteeredLoss:
    """The loss of one training run, which calls `derivatives` once a round with everyone's margins.

    Parameters
    ----------
    fitted : (rows,)
        1 for a row that the model is fitted on, and otherwise 0.
    class_weights : (labels,)
        These count in the log loss, but not in the limit.
    """

    def __init__(
        self,
        people: People,
        fitted: np.ndarray,
        steering_rows: np.ndarray,
        class_weights: Floats,
        prices: Prices,
        cut_off: CutOff,
    ) -> None:
        self._prices = prices
        self._cut_off = cut_off
        self._rows = steering_rows
        self._steering = people.without_features().take(steering_rows)
        self._labels = (people.y if people.label_chances is None else people.label_chances).astype(np.float32)
        weight = fitted if people.weight is None else fitted * people.weight
        self._weight = weight.astype(np.float32)
        of_class = class_weights[people.y]
        if people.labelled is not None:  # The chance that stands in for a label has the class weights in it already.
            of_class = np.where(people.labelled, of_class, class_weights.mean())
        self.weight: Singles = (weight * of_class).astype(np.float32)
        """Each row's weight in the log loss."""
        self.base_rate = float(np.average(people.y, weights=self.weight))
        self._overshoots: list[float] = []
        self._progress = 0.0

    def __deepcopy__(self, memo: object) -> "SteeredLoss":
        """Boosters copy their settings, and the record of the rounds has to stay in one place."""
        return self

    def derivatives(self, margins: np.ndarray, pace: float) -> tuple[Singles, Singles]:
        """Each row's gradient and curvature."""
        margins = margins.astype(np.float32, copy=False)
        steering = margins[self._rows]
        cut = self._cut_off.among(steering, self._steering.weight)
        excess, error = self._excess(steering, cut)
        self._overshoots.append(_worst(excess, error))
        self._progress += pace
        self._prices.move(excess, error, min(pace, 0.5))

        chance = 0.5 + 0.5 * np.tanh(0.5 * margins)
        gradient = (chance - self._labels) * self.weight
        curvature = np.maximum(chance * (1 - chance), np.float32(1e-7)) * self.weight
        costs = self._prices.of_selection()
        if costs is not None:
            push = self._push(margins - np.float32(cut), costs, width=_WIDTH * float(steering.std()))
            gradient += push
            curvature += _DAMPING * np.abs(push)
        return gradient, curvature

    def _push(self, distance: Singles, cost: Singles, width: float) -> Singles:
        """The slope of the priced step, at each row's distance from the cut-off."""
        nearness = (1 - np.tanh(distance * np.float32(0.5 / max(width, 1e-3))) ** 2) * self._weight
        if self._cut_off.top is not None:  # Whoever is selected then takes the place of someone else at the cut-off.
            cost -= np.dot(cost, nearness) / max(nearness.sum(), np.float32(1e-12))
        return np.asarray(cost * nearness)

    def _excess(self, steering: np.ndarray, cut: float) -> tuple[Floats, Floats]:
        return self._prices.excess(steering >= cut)

    def overshoot(self, steering: Floats) -> float:
        """By how many standard errors the worst gap is past its aim, given the steering rows' margins."""
        return _worst(*self._excess(steering, self._cut_off.among(steering, self._steering.weight)))

    @property
    def is_settled(self) -> bool:
        """Whether the run has got going and is at its aim. Other rounds score better for being unfair."""
        return self._progress >= _WARM_UP and self._overshoots[-1] <= _NEAREST_AIM

    def best_round(self, rounds: int, overshoot: float) -> int:
        """The last late round that met the aim, or else the nearest, for a model that ended with this overshoot."""
        overshoots = np.array([*self._overshoots[:rounds], overshoot]).clip(0)
        latest_first = overshoots[int(np.ceil(_LATE * rounds)) :][::-1]
        return rounds - int(latest_first.argmin())


def _worst(excess: Floats, error: Floats) -> float:
    return float((excess / error).max(initial=-np.inf))
