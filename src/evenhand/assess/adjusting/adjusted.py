"""`evenhand.adjusted`: the gap that remains after legitimate factors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from evenhand.assess.adjusting.comparing import Attribute, Factors
from evenhand.assess.adjusting.late_factors import refuse_late_factors
from evenhand.assess.adjusting.results import Adjusted, AdjustedSettings
from evenhand.assess.auditing.audit import reference_groups
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns, Names, names_of
from evenhand.data.options import Options
from evenhand.data.repeats import identifiers_among
from evenhand.data.rows import Rows, load_rows
from evenhand.data.sentinels import refuse_sentinels_among
from evenhand.data.source import Source
from evenhand.data.table import open_table
from evenhand.data.tally import Tally
from evenhand.data.values import fold, number_of
from evenhand.errors import InputError, closest, option, plural, quoted
from evenhand.metrics.unknown_groups import KnownByDecision, UnknownGroups
from evenhand.parts import changed
from evenhand.result import NOBODY_LEFT_OUT, Heading, check_confidence, takes_words
from evenhand.stats.bounds import Floats

__all__ = ["Adjusted", "adjusted"]

MOST_FACTORS = 100
MOST_CATEGORIES = 2000
_MANY_CATEGORIES = 50
_PEOPLE_PER_CATEGORY = 3
_NEARLY_ALL = 0.9
_MOST_DECISIONS = 6


@takes_words
def adjusted(
    data: Any,
    groups: Names,
    *,
    factors: Names,
    outcome: str | None = None,
    reference: Mapping[str, Any] | None = None,
    favorable: str | None = None,
    categorical: Names = None,
    linear: Names | bool = False,
    keep_missing: Names = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Adjusted:
    """Measure each group's gap from a reference, before and after allowing for legitimate factors.

    A `decision` gets a logistic regression, and an `outcome` a linear one. Each attribute has a model of its own.

    Parameters
    ----------
    factors : list of str
        The columns that may rightly bear on the outcome. Numbers get a curve, with a step at any sharp cut.
    outcome : str, optional
        An amount, such as a rate or pay, in place of a decision.
    reference : dict, optional
        For an attribute, the group that each other is held against. The default is the largest.
    favorable : "positive" or "negative", optional
        Which decision is good for the person, so that findings can say who is worse off. For an amount, "positive"
        says that more is better. It changes no number.
    categorical : list of str, optional
        Numeric factors that are codes.
    linear : bool or list of str
        The numeric factors to take as straight lines, or True for all.
    keep_missing : list of str, optional
        Factors that the decision-maker lacked too, so that "missing" is a value. People who lack any other factor
        are left out of the adjusted gap, and counted by group.

    Examples
    --------
    >>> data = {"sex": list("ffffmmmm"), "job": list("aabbaabb"), "hired": [1, 0] * 4,
    ...         "n": [80, 20, 60, 240, 240, 60, 20, 80]}
    >>> effect = adjusted(data, "sex", decision="hired", factors="job", count="n", reference={"sex": "m"}).effects[0]
    >>> round(effect.raw.value, 3), round(abs(effect.adjusted.value), 3)
    (-0.3, 0.0)
    """
    alpha = check_confidence(confidence)
    columns = _columns(groups, outcome, favorable, options)
    source = open_table(data, columns, names_of(factors))
    try:
        rows, taken = load_factors(source, columns, factors, categorical, linear, keep_missing)
    except InputError:
        if outcome is not None:
            _refuse_worded_outcome(source, outcome)
        raise
    references = reference_groups(Tally(rows.columns, rows.cells), reference)
    attributes = [Attribute.of(rows, taken, [name], references) for name in columns.groups]
    for name, attribute in zip(columns.groups, attributes, strict=True):
        if not attribute.others:
            raise InputError(f'Column "{name}" has fewer than two known groups, so there is nobody to compare.')
        base = str(attribute.grouping.group(attribute.reference)[name])
        if not attribute.everyone.group_weights[attribute.reference]:
            raise InputError(f'The reference "{base}" has no people, or no weight. Choose another.')
        if name not in references:
            rows.notes.append(
                f'The reference for "{name}" is its largest group, "{base}". Set another with --reference.'
            )
            references[name] = base
    comparisons = sum(len(attribute.others) for attribute in attributes)
    settings = AdjustedSettings.of(
        rows.columns,
        outcome=outcome,
        factors=tuple(taken.values),
        categorical=names_of(categorical),
        linear=tuple(taken.linear),
        keep_missing=tuple(taken.keep_missing),
        reference=references,
        favorable=favorable,
        confidence=confidence,
    )
    return Adjusted(
        **_opening(rows, taken, outcome, favorable),
        settings=settings if outcome is None else changed(settings, score=None, task=None),
        rows=rows.input_rows,
        effects=tuple(one.effect(group, alpha, comparisons) for one in attributes for group in one.others),
        factors=tuple(form for one in attributes for form in one.forms()),
        missing_factors=tuple(lack for one in attributes for lack in one.missing_factors()),
        unknown_groups=_unknown_groups(rows),
    )


def _unknown_groups(rows: Rows) -> tuple[UnknownGroups, ...]:
    """Each row counts as its people, whatever their weights and ids, since rows hold no sampling design."""
    tally = Tally(replace(rows.columns, weight=None, id=None), rows.cells)
    found = [KnownByDecision.if_uneven(tally, [name]) for name in rows.columns.groups]
    return tuple(uneven.summary() for uneven in found if uneven and uneven.is_noticeable)


def _columns(groups: Names, outcome: str | None, favorable: str | None, options: Options) -> Columns:
    """The checked options. An amount is read as a regression's prediction is."""
    if favorable not in (None, "positive", "negative"):
        raise InputError(f'favorable is "{favorable}". Give "positive" or "negative".')
    if outcome is None:
        columns = Columns.for_job("adjusted", groups=groups, **options).grouped()
        if not columns.decided:
            raise InputError(
                "Name what to compare: a yes or no with --decision, or with --score and --threshold, or an amount "
                "such as a rate or pay with --outcome (in Python, decision= or outcome=)."
            )
        return columns
    if not isinstance(outcome, str):
        raise InputError("outcome= takes the name of a column. Put the values themselves in data.")
    given = Columns.for_job("adjusted", groups=groups, **options)
    if given.decided or given.score:
        raise InputError("An outcome is an amount, and takes no decision or score. Give one or the other.")
    as_regression = Columns.of(**{**options, "groups": groups, "score": outcome, "task": "regression"})
    columns = replace(as_regression, job=given.job)
    return columns.grouped()


def load_factors(
    data: Any, columns: Columns, factors: Names, categorical: Names, linear: Names | bool, keep_missing: Names
) -> tuple[Rows, Factors]:
    """Read the rows, and refuse factors that cannot be factors."""
    names = [columns.spelled(name) for name in names_of(factors)]
    if not 0 < len(names) <= MOST_FACTORS:
        raise InputError(
            f"Name from 1 to {MOST_FACTORS} legitimate factors with --factor (in Python, factors=). The result gives "
            "the raw gap too, which no factor changes."
        )
    _refuse_other_parts(names, columns)
    coded = _among("categorical", categorical, names)
    straight = _among("linear", (names if linear else None) if isinstance(linear, bool) else linear, names)
    kept = _among("keep_missing", keep_missing, names)
    amounts = [] if isinstance(linear, bool) else straight
    rows = load_rows(data, columns, names, coded, as_factors=True, amounts=amounts)
    if columns.task == "regression" and columns.score is not None:
        refuse_sentinels_among({columns.score: rows.cells.sums["score"]}, columns)
    for name, feature in rows.features.items():
        if isinstance(feature, Factor):
            _refuse_identifier(name, feature, rows)
        elif _counts_rows(feature):
            rows.notes.append(f'"{name}" gives each row its own whole number. If it is an id, leave it out.')
    numeric = [name for name in straight if not isinstance(rows.features[name], Factor)]
    if not isinstance(linear, bool) and len(numeric) < len(straight):
        worded = next(name for name in straight if name not in numeric)
        raise InputError(f'"{worded}" holds categories, so it cannot be a straight line. Leave it out of linear.')
    found = Factors(rows.features, numeric, kept)
    for name, blank in found.blanks.items():
        if blank.all():
            raise InputError(f'Factor "{name}" is missing in every row. Check that it is the right column.')
    refuse_late_factors(rows)
    return rows, found


def _refuse_worded_outcome(source: Source, outcome: str) -> None:
    levels = source.fetch([outcome])[0][outcome].levels
    numbers = np.array([number_of(level) for level in levels], dtype=float)
    if np.isinf(numbers).any() and not np.isfinite(numbers).any() and len(levels) <= _MOST_DECISIONS:
        raise InputError(
            f'The outcome must be an amount, but "{outcome}" holds no numbers. If it is a yes or a no, give '
            f"{option('decision', outcome)} instead."
        ) from None


def _among(setting: str, given: Names, factors: list[str]) -> list[str]:
    """The factors that a setting names, as `factors` spells them."""
    spelled = {fold(name): name for name in factors}
    for name in names_of(given):
        if fold(name) not in spelled:
            raise InputError(f'{setting} names "{name}", which is not a factor. {closest(name, factors)}')
    return [spelled[fold(name)] for name in names_of(given)]


def _refuse_other_parts(factors: list[str], columns: Columns) -> None:
    parts = dict.fromkeys(columns.groups, "a group")
    parts |= {name: "what is compared" for name in (columns.decision or columns.selected or columns.score,) if name}
    parts |= {name: "the id" for name in (columns.id,) if name}
    parts |= {name: "the count of people" for name in (columns.count,) if name}
    for name in factors:
        if name in parts:
            raise InputError(f'"{name}" is {parts[name]}, so it cannot be a factor too. Leave it out of the factors.')


def _refuse_identifier(name: str, key: Factor, rows: Rows) -> None:
    people = key.totals(rows.cells.sums["n"])
    values = np.count_nonzero(people)
    # The commonest value is passed over, as it may be the blank of everyone who has no such id.
    is_thin = values > _MANY_CATEGORIES and people.sum() - people.max() < _PEOPLE_PER_CATEGORY * values
    if not is_thin and values <= MOST_CATEGORIES:
        return
    fix = "Leave it out, or merge its values into a few broad categories in the data."
    if identifiers_among([name]) or values >= _NEARLY_ALL * people.sum():
        fix += f" If it says whose row it is, give {option('id', name)} in place of the factor."
    raise InputError(
        f'Factor "{name}" has {values:,} different values for {people.sum():,.0f} people, which is too many to '
        f"compare within. {fix}"
    )


def _counts_rows(values: Floats) -> bool:
    """Whether numbers look like serial numbers: whole, all different, and with few gaps between them."""
    if len(values) <= _MANY_CATEGORIES or (values[:100] % 1 != 0).any():
        return False
    return bool(len(values) - 1 <= np.ptp(values) < 10 * len(values) and len(np.unique(values)) == len(values))


def _opening(rows: Rows, factors: Factors, outcome: str | None, favorable: str | None) -> Heading:
    """The usual heading, which also says what an amount is, and who is missing from the adjusted gaps."""
    opening = rows.opening(favorable)
    assert opening["reading"] is not None
    text = list(opening["reading"].text)
    if outcome is not None:
        text[0] = f'Outcome: "{outcome}" is an amount.'
        if favorable is not None:
            text[0] += f" {'More' if favorable == 'positive' else 'Less'} is better for the person."
    if rows.columns.weight is not None:
        text.append(f'Gaps are weighted by "{rows.columns.weight}". Counts of people are not.')
    if factors.required:
        lacking = np.any([factors.blanks[name] for name in factors.required], axis=0)
        people = plural(rows.cells.sums["n"][lacking].sum(), "person", "people")
        text = [line for line in text if line != NOBODY_LEFT_OUT]
        text.append(f"The adjusted gaps leave out {people} for lack of a factor: {quoted(factors.required)}.")
    opening["reading"] = changed(opening["reading"], text=tuple(text))
    return opening
