"""Adverse impact on overlapping groups: each tag's selection rate over that of the rest, or of a reference tag."""

from evenhand.data.tag_sides import TagSides, others_name
from evenhand.data.tally import Tally
from evenhand.govern.impact_tables import ImpactRow, TableMaker
from evenhand.parts import Estimate, Json, Part, changed
from evenhand.result import flat_record
from evenhand.stats.gaps import reference_tail


class TagImpactRow(Part, frozen=True, kw_only=True):
    """One tag."""

    tag: str
    holders: ImpactRow
    """The interval of its ratio holds for all tags at once. Its p-values are for this tag alone."""
    others: ImpactRow | None
    """Those who are known to lack it: all of them, or those who hold the reference. None if there is nobody."""


class TagImpact(Part, frozen=True, kw_only=True):
    """One attribute of tags. A person is in the row of each tag that they hold, so the rows do not add up."""

    attribute: str
    reference: str | None
    known: int
    """The people whose tags are known, each counted once."""
    unknown: int
    tags: tuple[TagImpactRow, ...]

    def csv_lines(self) -> list[Json]:
        """A flat record for each tag."""
        return [
            {
                "table": "tags",
                "compared_with": others_name(row.tag, self.reference) if row.others else "",
                **flat_record(row.holders.to_dict()),
                "compared_n": row.others and row.others.n,
                "compared_selected": row.others and row.others.selected,
                "unknown": self.unknown,
            }
            for row in self.tags
        ]


def tag_impact(
    tally: Tally, attribute: str, reference: str | None, *, positive: bool, alpha: float, attributes: int = 1
) -> TagImpact:
    """The four-fifths arithmetic for each tag. `positive` says which decision is being selected."""
    sides = TagSides(tally, attribute)
    compared = len(sides.tags) - (reference is not None)
    joint_alpha = 2 * float(reference_tail(alpha, compared + 1))
    rows = []
    for tag in sides.tags:
        split = sides.split(tag, reference)
        against = {attribute: others_name(tag, reference)}
        own, joint = (
            maker.stratified([attribute])[0].groups
            for maker in (
                TableMaker(split, "four_fifths", positive, alpha, against),
                TableMaker(split, "four_fifths", positive, joint_alpha, against, attributes=attributes),
            )
        )
        if len(own) == 1:
            reason = "It is the reference." if tag == reference else "There is nobody to compare it with."
            rows.append(
                TagImpactRow(tag=tag, holders=changed(own[0], ratio=Estimate(None, reason=reason)), others=None)
            )
        else:
            # A tag's two sides leave out the people of unknown tags, so they say nothing on where those belong.
            holders = changed(joint[0], rate=own[0].rate, ratio_with_unknown=None)
            rows.append(TagImpactRow(tag=tag, holders=holders, others=own[1]))
    unknown = sides.people_by_count()[None]
    return TagImpact(
        attribute=attribute, reference=reference, known=tally.n - unknown, unknown=unknown, tags=tuple(rows)
    )
