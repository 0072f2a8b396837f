"""A limit on an attribute of tags: one check of two groups for each tag, of which the worst decides."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evenhand.data.account import Account
from evenhand.data.cells import Factor
from evenhand.data.tag_sides import TagSides, others_name
from evenhand.data.tally import Tally
from evenhand.errors import listing, plural
from evenhand.govern.checks import LimitCheck
from evenhand.govern.contrasts import GroupCheck
from evenhand.govern.coverage import SmallGroup, expected_groups, unknown_doubts
from evenhand.govern.doubts import dropped_unevenly, grouped_unevenly
from evenhand.govern.evidence import Evidence
from evenhand.govern.judging import Verdict, worst_verdict
from evenhand.govern.measures import Question, Side
from evenhand.govern.policy import Policy
from evenhand.metrics.table import Grouping
from evenhand.parts import changed

Check = Callable[[Evidence, Question, Tally | None], LimitCheck]
"""Judges one limit on groups that do not overlap, given the tally that pairs decisions with the incumbent's."""


def check_tags(evidence: Evidence, question: Question, paired: Tally | None, check: Check) -> LimitCheck:
    """Judge each tag against the rest or the reference.

    A pass needs every tag to pass, so it takes no correction. One tag is enough to fail, so the tags share that error
    rate.
    """
    (attribute,) = question.by
    tally = evidence.tallies[Side.DECISIONS]
    assert isinstance(tally, Tally)
    sides = TagSides(tally, attribute)
    wanted = (question.reference or {}).get(attribute)
    reference = None if wanted is None else sides.spelled(wanted) or wanted
    splits = {tag: sides.split(tag, reference) for tag in sides.tags if tag != reference}
    sizes = {tag: _size(split, attribute, tag) for tag, split in splits.items()}
    fewest = question.policy.gate.min_group_size
    too_small = tuple(size for size in sizes.values() if (size.people or size.n) < fewest)
    judged = [tag for tag in splits if sizes[tag] not in too_small]
    doubts = [*_doubts(question.policy, sides), *grouped_unevenly(question, tally)]
    if not judged:
        nobody = Factor(np.zeros(len(tally.cells), dtype=np.intp), [None])
        unknown = replace(tally, cells=tally.cells.with_key(attribute, nobody), account=Account())
        policy = _for_two_groups(question.policy, attribute, None)
        found = check(replace(evidence, tallies={Side.DECISIONS: unknown}), replace(question, policy=policy), None)
        text = " ".join(["It cannot be measured. No tag is held by enough people to be compared.", *doubts])
        return changed(found, doubts=tuple(doubts), too_small=too_small, text=text)

    paired_sides = None if paired is None else TagSides(paired, attribute)
    checks = {}
    for tag in judged:
        policy = _for_two_groups(question.policy, attribute, reference and others_name(tag, reference))
        checks[tag] = check(
            replace(evidence, policy=policy, tallies={Side.DECISIONS: splits[tag]}),
            replace(question, policy=policy, looks=question.looks * len(judged)),
            None if paired_sides is None else paired_sides.split(tag, reference),
        )
    at_best: Verdict = "inconclusive" if doubts else "pass"
    groups = tuple(
        GroupCheck(
            group=sizes[tag].group,
            n=sizes[tag].n,
            people=sizes[tag].people,
            verdict=worst_verdict([own.verdict, at_best]),
            pair=own.pair,
        )
        for tag, own in checks.items()
    )
    worst_tag = max(checks, key=lambda tag: _badness(checks[tag]))
    worst = checks[worst_tag]
    sentences = [_overview(checks, reference), worst.text]
    if worst.more_people is not None:
        sentences.append(f"That is for {worst_tag} alone, and counts the people on its two sides.")
    return changed(
        worst,
        verdict=worst_verdict(group.verdict for group in groups),
        doubts=tuple(dict.fromkeys([*doubts, *(doubt for own in checks.values() for doubt in own.doubts)])),
        too_small=too_small,
        more_people=None,
        text=" ".join([*sentences, *doubts]),
        reference=None if reference is None else {attribute: reference},
        groups=groups,
    )


def _size(split: Tally, attribute: str, tag: str) -> SmallGroup:
    holders = split.cells.keys[attribute].flags(lambda side: side == tag)
    ids = split.people([attribute])
    people = None if ids is None else ids.get((tag,), 0)
    return SmallGroup(group={attribute: tag}, n=int(split.cells.sums["n"][holders].sum()), people=people)


def _doubts(policy: Policy, sides: TagSides) -> list[str]:
    """What keeps the attribute as a whole from passing."""
    tally, attribute = sides.tally, sides.attribute
    grouping = Grouping.of(tally.cells, [attribute])
    doubts = unknown_doubts(policy, tally, grouping, grouping.tabulate(tally.totals.unclustered()))
    absent = [tag for tag in expected_groups(policy, attribute) if sides.spelled(tag) is None]
    if absent:
        doubts.append(f"Nobody has {attribute} {listing(absent)}, which the policy expects in expected_groups.")
    for tag in sides.lost_tags:
        doubts += dropped_unevenly(policy.gate, sides.split(tag), [attribute])
    return doubts


def _for_two_groups(policy: Policy, attribute: str, reference: str | None) -> Policy:
    """The policy as it reads for one tag's two sides."""
    references = {} if reference is None else {attribute: reference}
    data = policy.data.model_copy(update={"reference": references})
    return policy.model_copy(update={"data": data, "gate": policy.gate.model_copy(update={"expected_groups": {}})})


def _badness(check: LimitCheck) -> tuple[int, float]:
    """A sort key: the verdict, and then how far out the bound lies that decides it."""
    rank = ("pass", "inconclusive", "fail").index(check.verdict)
    bound = check.failing_bound if check.verdict == "fail" else check.passing_bound
    if bound is None:
        bound = check.estimate.value
    if bound is None:
        return rank, float("inf")
    return rank, -bound if check.bound.is_floor else bound


def _overview(checks: dict[str, LimitCheck], reference: str | None) -> str:
    counts: Counter[str] = Counter(own.verdict for own in checks.values())
    parts = [f"{counts['pass']} passed"]
    for verdict, words in (("fail", "failed"), ("inconclusive", "inconclusive")):
        if counts[verdict]:
            tags = listing((tag for tag, own in checks.items() if own.verdict == verdict), 5)
            parts.append(f"{counts[verdict]} {words} ({tags})")
    return f"Of {plural(len(checks), 'tag')} held against {reference or 'the rest'}: {', '.join(parts)}."
