"""A gambler's winnings against one claim about each pair of groups, worked out for many batches at once."""

from dataclasses import dataclass, field

import numpy as np

from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.sequential import BET_SHARES
from evenhand.stats.variation import empty, grown

_NOTHING = -1e30
"""The log of a wealth of zero. It is finite, so that sums with it stay defined."""
_NEARLY = 3
"""A bet is nearly the best if its log wealth is within this. Smaller bets are slower to take chance for a change."""
_LOG_STAKE = -8
"""About the log of what is staked on any one change. A wealth is that times what the evidence has won."""


@dataclass
class Wealth:
    """What has been won so far. Each array is (high, low, bets)."""

    log_by_bet: Floats = field(default_factory=empty)
    """The log of the wealth, added up over every batch at which the betting could have begun."""
    run: Floats = field(default_factory=empty)
    """The evidence gained since it last fell to zero, which is Page's CUSUM."""
    run_start: Floats = field(default_factory=empty)
    """The batch at which that run began, and so the likeliest start of a change."""

    def ahead(self, evidence: Floats, stakes: Floats, playing: Bools, places: Ints) -> "Course":
        """Where `wealth = (wealth + stake) * e-value` would lead over some batches. Nothing is kept yet.

        `evidence` is (batches, high, low, bets). The pairs that are `playing` are (batches, high, low), and so are
        the `stakes`, which the bets share.
        """
        shape = evidence.shape[1:]
        self.log_by_bet = grown(self.log_by_bet, shape, _NOTHING)
        self.run = grown(self.run, shape)
        self.run_start = grown(self.run_start, shape)

        evidence = np.where(playing[..., None], evidence, 0)
        gained = evidence.cumsum(0)
        # Each stake has won all that was gained from its own batch on.
        with np.errstate(divide="ignore"):
            log_stakes = np.where(playing, np.log(stakes), _NOTHING)
        entries = log_stakes[..., None] + np.log(BET_SHARES) - (gained - evidence)
        entries[0] = np.logaddexp(entries[0], self.log_by_bet)
        return Course(self, gained + np.logaddexp.accumulate(entries), gained, places)

    def forfeit(self, pairs: Bools) -> None:
        """Start some pairs again from nothing."""
        self.log_by_bet[pairs] = _NOTHING
        self.run[pairs] = 0

    def since(self, high: int, low: int) -> int:
        """The batch in which a pair's change probably began, by the smallest bet that has won nearly the most."""
        won = self.log_by_bet[high, low]
        return int(self.run_start[high, low, np.argmax(won >= won.max() - _NEARLY)])


@dataclass(frozen=True)
class Course:
    """A wealth after each of some batches. The arrays are (batches, high, low, bets)."""

    wealth: Wealth
    log_by_bet: Floats
    gained: Floats
    """The sum of the evidence since the first of these batches."""
    places: Ints
    """(batches,): their places in the history."""

    def log_totals(self, lasting: Floats | float = 1, single: Floats | float = 1) -> Floats:
        """(batches, high, low): the log of each pair's wealth over all its bets.

        The log of what was won is about `z**2 / 2`, so noise that multiplies the variance by `lasting` divides it.
        All of it is divided by the latest factor, since what was won before the noise was known is as suspect.
        What the latest batch won alone is divided only by `single`, so that a gross change shows at once.
        """
        largest = self.log_by_bet.max(-1)
        shares = np.exp(np.maximum(self.log_by_bet - largest[..., None], -50))  # Underflow is slow.
        log_won = largest + np.log(shares.sum(-1)) - _LOG_STAKE
        log_won_now = np.minimum(np.diff(self.gained, axis=0, prepend=0).max(-1), log_won)
        return np.asarray(np.maximum(log_won / lasting, log_won_now / single) + _LOG_STAKE)

    def keep(self, last: int) -> None:
        """Move the wealth on to the end of the batch with the index `last`."""
        wealth = self.wealth
        gained = self.gained[: last + 1]
        runs = gained - np.minimum(np.minimum.accumulate(gained), -wealth.run)
        begins = np.concatenate([wealth.run[None], runs[:-1]]) <= 0
        latest_beginning = self.places[last - begins[::-1].argmax(0)]
        wealth.run_start = np.where(begins.any(0), latest_beginning, wealth.run_start)
        wealth.run = runs[-1]
        wealth.log_by_bet = self.log_by_bet[last].copy()
