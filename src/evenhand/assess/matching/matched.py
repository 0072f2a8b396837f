"""`evenhand.matched_files`: turned-down people beside the accepted people who are most like them."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from evenhand.assess.adjusting.late_factors import refuse_late_factors
from evenhand.assess.auditing.audit import reference_groups
from evenhand.assess.causes.people import People
from evenhand.assess.matching.files import file_numbers
from evenhand.assess.matching.likeness import Likeness, checked_directions, checked_tolerances
from evenhand.assess.matching.pairs import Pairs, check_name, refuse_overwriting, write_pairs
from evenhand.assess.matching.results import GroupMatches, MatchCount, MatchedFiles, MatchSettings
from evenhand.assess.matching.search import NOBODY, Pool
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns, Names, by_column, names_of
from evenhand.data.groups import as_groups
from evenhand.data.options import Options
from evenhand.data.rows import Feature, Rows, load_rows
from evenhand.data.table import open_table
from evenhand.data.tally import DECISION
from evenhand.data.values import fold
from evenhand.errors import InputError, flags, option, plural
from evenhand.metrics.catalogue import check_favorable
from evenhand.metrics.gaps import estimate
from evenhand.output import PathLike
from evenhand.parts import Estimate, Group
from evenhand.result import check_confidence, takes_words
from evenhand.stats.bounds import Bools, Ints
from evenhand.stats.rates import rate_bounds

__all__ = ["MatchedFiles", "matched_files"]

_MOST_MATCHES = 20


@takes_words
def matched_files(
    data: Any,
    groups: Names = None,
    *,
    factors: Names = None,
    exact: Names = None,
    reference: Mapping[str, Any] | None = None,
    favorable: str | None = None,
    max_distance: float = 0.5,
    tolerance: Mapping[str, float] | None = None,
    better: Mapping[str, str] | None = None,
    keep_missing: Names = None,
    categorical: Names = None,
    matches: int = 3,
    show: Names = None,
    out: PathLike | None = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> MatchedFiles:
    """For each person of a group who was turned down, find the nearest accepted people of the reference group.

    The result holds only counts. The pairs are people's rows, and go only to `out`.

    Parameters
    ----------
    factors : list of str
        What the decision should rest on. Numbers must be within a tolerance, and categories the same.
    exact : list of str, optional
        Columns that must be the same, even if they hold numbers. `categorical` does this for some of `factors`.
    reference : dict
        For each attribute, the group whose accepted people are the matches.
    favorable : {"positive", "negative"}
        Which decision is being accepted.
    max_distance : float
        The greatest difference on any factor that has no `tolerance`, in standard deviations.
    tolerance : dict, optional
        The greatest difference on some factors, in their own units.
    better : dict, optional
        "higher" or "lower" for some factors. Matches who were no better on any of these are counted, and come first.
    keep_missing : list of str, optional
        Columns in which a blank matches a blank. Anyone with a blank elsewhere is counted, and not matched.
    matches : int
        The most to write for each person. Of equally near ones, the earlier in the data comes first.
    show : list of str, optional
        More columns to write, such as the application's number.
    out : path, optional
        A .csv or .xlsx file for the pairs, with their values side by side.
    id : str, optional
        Rows that share it are one person, who is never their own match, nor someone's match twice. Those that also
        share the decision and every factor, as co-applicants' do, are one file.

    Examples
    --------
    >>> data = {"sex": list("ffmm"), "debt": [30, 60, 32, 20], "approved": [0, 0, 1, 1]}
    >>> found = matched_files(
    ...     data, "sex", decision="approved", favorable="positive", reference={"sex": "m"},
    ...     factors=["debt"], tolerance={"debt": 5}, better={"debt": "lower"},
    ... )
    >>> review = found.groups[0].review
    >>> review.turned_down, review.matched, review.as_strong
    (2, 1, 1)
    """
    alpha = check_confidence(confidence)
    columns = Columns.for_job("match", groups=groups, **options).grouped()
    if check_favorable(favorable) is None or favorable is None:
        raise InputError(f"Say which decision is being accepted: {option('favorable', 'positive')}")
    factors, exact, show = names_of(factors), names_of(exact), names_of(show)
    matched_on = [columns.spelled(name) for name in names_of([*factors, *exact])]
    _check_columns(columns, matched_on)
    _check_search(max_distance, matches)
    if out is not None:
        check_name(out)
    elif show:
        raise InputError(f"show adds columns to the file of pairs, and none is named: {option('out', 'pairs.xlsx')}")
    tolerances = checked_tolerances(tolerance, matched_on)
    directions = checked_directions(better, matched_on)
    kept_blank = tuple(by_column("keep_missing", dict.fromkeys(names_of(keep_missing)), matched_on))
    coded = tuple(by_column("categorical", dict.fromkeys(names_of([*exact, *names_of(categorical)])), matched_on))

    # The pairs show values as they were written, so the table is also kept as it is before `missing` blanks any.
    wanted = [*matched_on, *show, *columns.missing, *columns.exclude, *columns.where]
    original = open_table(data, replace(columns, missing={}, exclude={}, where={}), wanted)
    for name in show:
        original.position(name)
    rows = load_rows(original, columns, matched_on, coded, as_factors=True, amounts=[*tolerances, *directions])
    rows = replace(rows, features=_as_meant(rows))
    refuse_late_factors(rows)
    references = _references(rows, reference)
    if out is not None:
        refuse_overwriting(out, original)
    same_file = People(file_numbers(rows))
    files = same_file.one_row_each(np.arange(len(rows)))
    if len(files) < len(rows):
        rows.notes.append(
            f'{plural(len(rows), "row")} are {plural(len(files), "file")}: rows with the same "{columns.id}", decision '
            "and factors count once in each group that they name, and the first of them is shown."
        )
    likeness = Likeness.of(
        rows.features,
        files,
        max_distance=max_distance,
        tolerance=tolerances,
        better=directions,
        keep_missing=kept_blank,
    )

    review = _Review(rows, same_file, likeness, favorable, int(matches), alpha)
    found = [group for name, level in references.items() for group in review.against(name, level, out is not None)]
    if out is not None:
        write_pairs(out, review.pairs, rows, original, likeness, show)
    settings = MatchSettings.of(
        columns,
        factors=factors,
        exact=coded,
        keep_missing=kept_blank,
        max_distance=float(max_distance),
        tolerance=tolerances,
        better=directions,
        matches=int(matches),
        reference=references,
        favorable=favorable,
        confidence=confidence,
    )
    return MatchedFiles(
        **rows.opening(favorable),
        settings=settings,
        rows=len(rows),
        files=len(files),
        groups=tuple(found),
        rules=likeness.rules,
        pairs_written=None if out is None else sum(int((pairs.accepted != NOBODY).sum()) for pairs in review.pairs),
    )


def _check_columns(columns: Columns, matched_on: Sequence[str]) -> None:
    if not columns.decided:
        raise InputError(f"Give the decisions, as in {option('decision', 'approved')}, or a score with its cut-off.")
    if not matched_on:
        raise InputError('Name what makes two people alike: --factor income (in Python, factors=["income"])')
    parts = {"a group": columns.groups, "the decision": [columns.decision], "the id": [columns.id]}
    for part, names in parts.items():
        for name in matched_on:
            if fold(name) in map(fold, filter(None, names)):
                raise InputError(f'"{name}" is {part}, so it cannot also be what people are matched on. Leave it out.')


def _check_search(max_distance: float, matches: int) -> None:
    if not isinstance(max_distance, numbers.Real) or not 0 <= max_distance < math.inf:
        raise InputError(f"max_distance is {max_distance}. Give a number of standard deviations, such as 0.5.")
    if matches not in range(1, _MOST_MATCHES + 1):
        raise InputError(f"matches is {matches}. Give a whole number from 1 to {_MOST_MATCHES}.")


def _as_meant(rows: Rows) -> dict[str, Feature]:
    """The features, with placeholders blank and single precision read as the decimals that it stands for.

    Two people whose loan type is "Unknown" are not known to have the same one, and 97.1 is within 0.2 of 97.3.
    """
    features = dict(rows.features)
    for name, feature in rows.features.items():
        if isinstance(feature, Factor):
            features[name], notes = as_groups(name, feature, placeholders=rows.columns.has_placeholders(name))
            rows.notes.extend(notes)
        elif rows.source.dtype(name) == "float32":
            values, places = np.unique(feature.astype(np.float32), return_inverse=True)
            features[name] = values.astype(str).astype(float)[places]
    return features


def _references(rows: Rows, given: Mapping[str, Any] | None) -> dict[str, str]:
    found = reference_groups(rows, given)
    for name in rows.columns.groups:
        key = rows.cells.keys[name]
        sizes = {
            level: size for level, size in zip(key.levels, key.totals(), strict=True) if size and level is not None
        }
        if len(sizes) < 2:
            raise InputError(f'"{name}" has fewer than two groups, so nobody can be compared. Check the column.')
        if name not in found:
            largest = max(sizes, key=sizes.__getitem__)
            raise InputError(f"Say whose accepted files are the matches, as in {option('reference', {name: largest})}")
        if found[name] not in sizes:
            raise InputError(f"Nobody is left of {flags('reference', {name: found[name]})}. Choose another group.")
    return found


class _Review:
    """The searches on one table, and the pairs that they have gathered."""

    def __init__(
        self, rows: Rows, same_file: People, likeness: Likeness, favorable: str, matches: int, alpha: float
    ) -> None:
        self._rows, self._likeness, self._matches, self._alpha = rows, likeness, matches, alpha
        self._people, self._same_file = People(rows.clusters), same_file
        self._is_accepted = rows.outcome(DECISION) == (favorable == "positive")
        self.pairs: list[Pairs] = []

    def against(self, attribute: str, reference: str, with_pairs: bool) -> list[GroupMatches]:
        """Each other group of an attribute, against its reference."""
        key = self._rows.cells.keys[attribute]
        base = {attribute: reference}
        base_pools = self._pools(base)
        within_reference = self._count(base, base, base_pools)
        found = []
        for level, size in zip(key.levels, key.totals(), strict=True):
            if level in (None, reference) or not size:
                continue
            group = {attribute: level}
            pairs = None
            if with_pairs:
                files = self._files(group, accepted=False)
                pairs = Pairs.found(attribute, files, self._likeness, self._people, base_pools)
                self.pairs.append(pairs)
            found.append(
                GroupMatches(
                    group=group,
                    reference=base,
                    review=self._count(group, base, base_pools, pairs),
                    mirror=self._count(base, group, self._pools(group)),
                    within_reference=within_reference,
                )
            )
        return found

    def _files(self, group: Group, *, accepted: bool) -> Ints:
        ((attribute, wanted),) = group.items()
        is_member = self._rows.cells.keys[attribute].flags(lambda level: level == wanted)
        return self._same_file.one_row_each(np.flatnonzero(is_member & (self._is_accepted == accepted)))

    def _pools(self, group: Group) -> list[Pool]:
        """A group's accepted files: for any match and, if factors have directions, for one that is no stronger."""
        files = self._files(group, accepted=True)
        pool = Pool.of(self._likeness, self._people, files, self._matches)
        return [pool, pool.no_stronger()] if self._likeness.has_directions else [pool]

    def _count(self, group: Group, among: Group, pools: Sequence[Pool], pairs: Pairs | None = None) -> MatchCount:
        """Where the `pairs` are already found, no more searching is needed."""
        comparable = self._likeness.comparable
        turned_down = self._files(group, accepted=False)
        searched = turned_down[comparable[turned_down]]
        accepted = int(comparable[self._files(among, accepted=True)].sum())
        matched = pools[0].has_match(searched) if pairs is None else np.isin(searched, pairs.matched)
        as_strong = None
        if len(pools) > 1 and pairs is not None:
            as_strong = np.isin(searched, pairs.turned_down[pairs.as_strong])
        elif len(pools) > 1:
            as_strong = matched.copy()
            as_strong[matched] = pools[1].has_match(searched[matched])
        return MatchCount(
            group=group,
            among=among,
            turned_down=len(turned_down),
            searched=len(searched),
            accepted=accepted,
            matched=int(matched.sum()),
            share=self._share(searched, matched, accepted),
            as_strong=None if as_strong is None else int(as_strong.sum()),
            as_strong_share=None if as_strong is None else self._share(searched, as_strong, accepted),
        )

    def _share(self, files: Ints, hits: Bools, accepted: int) -> Estimate:
        """Given the accepted files, each person's match is independent of the others', so this is a plain rate."""
        if not len(files):
            return Estimate(None, reason="Nobody with the values needed was turned down.")
        if not accepted:
            return Estimate(None, reason="Nobody with the values needed was accepted.")
        effect = self._people.design_effect(files, hits - hits.mean())
        bounds = rate_bounds(np.array([hits.sum() / effect]), np.array([(~hits).sum() / effect]), self._alpha / 2)
        return estimate(bounds[0])
