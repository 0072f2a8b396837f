"""The layout of a re-ranking."""

from collections.abc import Sequence

from evenhand.errors import plural
from evenhand.parts import Estimate
from evenhand.ranking.reranked import ExposureShare, FloorCost, Reranking, ScoreCost
from evenhand.report.blocks import Banner, Block, Document, Finding, Only, Section, Table, Term
from evenhand.report.charts import CurvePanel, Curves, Line, Mark, Series
from evenhand.report.data_notes import plain_notes
from evenhand.report.phrasing import number, percent, provenance
from evenhand.report.vocabulary import MISSING

_MOST_NAMED = 3
_UNSEEN = 0.0005
"""A smaller difference in a share does not show in one decimal of a percentage."""
_TERMS = (
    Term("Exposure", "The places in users' lists that a group's items take."),
    Term("Relevance", "How well the model expects the items to suit the user. It is no measure of what users did."),
    Term("Floor", "The least share of exposure that was asked for a group."),
)


def layout(result: Reranking) -> Document:
    """What was achieved, at what cost to whom, and the trade-off."""
    creators = [
        [_named(share.name), *map(percent, (share.before, share.after, share.least, share.most))]
        for share in result.creators
    ]
    users = [[_named(group.name), f"{group.n:,}", f"{group.loss:.2%}"] for group in result.users]
    blocks: list[Block] = [
        Section("Creators' shares of exposure", [Table(["Group", "Before", "After", "At least", "At most"], creators)]),
        Section("The cost to users", [Table(["Group", "Lists", "Relevance lost"], users)]),
    ]
    if result.tradeoff:
        blocks.append(Only("page", [Section("The trade-off", [_tradeoff_plot(result.tradeoff)])]))
    blocks += plain_notes(result)
    blocks.append(Only("page", [provenance(result)]))
    return Document(
        "Re-ranking",
        f"The top {result.settings.k} in {plural(result.rows, 'list')}.",
        blocks,
        opening=[_banner(result), *_creator_cards(result), *_user_cards(result)],
        reading_line="These figures describe this batch alone, so they have no interval.",
        terms=_TERMS,
    )


def _named(name: str | None) -> str:
    return name or f"({MISSING})"


def _miss(share: ExposureShare, value: float) -> float:
    """How far a share is outside the range that was asked for."""
    return max(share.least - value, value - share.most, 0)


def _asked(share: ExposureShare) -> str:
    if share.most >= 1:
        return f"at least {percent(share.least)}"
    return f"{percent(share.least)} to {percent(share.most)}"


def _banner(result: Reranking) -> Banner:
    kept = f"The lists keep {result.relevance_kept:.2%} of the relevance, by the model's own scores."
    if result.met:
        return Banner("pass", f"Every demand is met. {kept}", [*_in_scores(result.scores), *_at_a_gate(result)])
    missed = [share for share in result.creators if _miss(share, share.after) > _UNSEEN]
    missed.sort(key=lambda share: -_miss(share, share.after))
    unmet = [
        f"The group {_named(share.name)} gets {percent(share.after)} of exposure, and {_asked(share)} was asked."
        for share in missed[:_MOST_NAMED]
    ]
    if len(missed) > _MOST_NAMED:
        unmet.append(f"What was asked is also missed for {plural(len(missed) - _MOST_NAMED, 'other group')}.")
    most = result.settings.max_user_gap
    if most is not None and result.user_gap > most:
        gap = f"{100 * result.user_gap:.2f} points"
        unmet.append(f"Groups of users differ by {gap} in relevance lost, and at most {100 * most:g} was asked.")
    details = [*unmet, kept, *_in_scores(result.scores), *_at_a_gate(result)]
    return Banner("fail", "The candidates cannot meet every demand. These lists come closest.", details)


def _in_scores(cost: ScoreCost | None) -> list[str]:
    """The cost in terms that hold wherever the scores' zero lies."""
    if cost is None:
        return []
    zero = "a score of 0" if cost.zero == 0 else f"the lowest ordinary score, {number(cost.zero)}"
    return [
        f"{percent(cost.replaced)} of places hold a new item, and the mean score falls by "
        f"{number(cost.before - cost.after)}, from {number(cost.before)}. Relevance is counted from {zero}: if a "
        "useless item scores more than that, the true share lost is larger."
    ]


def _at_a_gate(result: Reranking) -> list[str]:
    """Which of a policy's two criteria the demands are in, since meeting one does not meet the other."""
    if not result.lowest:
        return []
    matching, other = result.lowest
    weighings = ["weighs the top places more", "counts every place alike"]
    own_weighing, other_weighing = weighings if result.settings.discount else reversed(weighings)
    return [
        f"Exposure here {own_weighing}, as a policy's {matching.criterion} does. Its lowest is "
        f"{matching.value:.3f}, for {matching.name}. The lowest {other.criterion}, which {other_weighing}, is "
        f"{other.value:.3f}, for {other.name}.",
        "A gate also allows for chance, so it passes only a figure that is some way above its limit. Ask for more "
        "than the limit.",
    ]


def _creator_cards(result: Reranking) -> list[Finding]:
    """The group that is furthest from what was asked, or else that was furthest before."""
    if not result.creators:
        return []
    share = max(result.creators, key=lambda one: (_miss(one, one.after) > _UNSEEN, _miss(one, one.before)))
    lines = [Line(share.least, "At least", "below")] if share.least > 0 else []
    if share.most < 1:
        lines.append(Line(share.most, "At most", "above"))
    sentence = (
        f"The group {_named(share.name)} had {percent(share.before)} of exposure, and now has {percent(share.after)}. "
        f"What was asked is {_asked(share)}."
    )
    rates = [("After", Estimate(share.after)), ("Before", Estimate(share.before))]
    return [Finding(sentence, rates, title="Creators", measure="Share of exposure", lines=lines)]


def _user_cards(result: Reranking) -> list[Finding]:
    known = [group for group in result.users if group.name is not None]
    if len(known) < 2:
        return []
    least, *_, most = sorted(known, key=lambda group: group.loss)
    sentence = (
        f"Users in the group {_named(most.name)} lose the most relevance, {most.loss:.2%}, against {least.loss:.2%} in "
        f"the group {_named(least.name)}."
    )
    rates = [(_named(group.name), Estimate(100 * group.loss)) for group in (most, least)]
    affected = f"The group {_named(most.name)} has {plural(most.n, 'list')}."
    return [Finding(sentence, rates, affected, title="Users", measure="Relevance lost, in per cent", unit="number")]


def _tradeoff_plot(points: Sequence[FloorCost]) -> Curves:
    met = [point.floor_met for point in points]
    asked = [Mark(1, "What was asked")]
    kept = Series("", met, [Estimate(point.relevance_kept) for point in points])
    gaps = Series("", met, [Estimate(point.user_gap) for point in points])
    return Curves(
        [
            CurvePanel("Relevance kept", [kept], marks=asked),
            CurvePanel("Gap in loss between user groups", [gaps], marks=asked),
        ],
        "Weaker and stronger floors, on up to 1,000 of the lists.",
        "The exposure of the creators who need help, against their floor",
        x_unit="percent",
        same_scale=False,
    )
