"""The data that a policy is held against, opened and counted once."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from evenhand.data.columns import Columns
from evenhand.data.counting import tally_of
from evenhand.data.counts import Counts
from evenhand.data.options import FileOptions
from evenhand.data.saved import refuse_file_options, saved_tallies
from evenhand.data.source import Source
from evenhand.data.summary import describe_reading
from evenhand.data.table import open_table
from evenhand.govern.approvals import Hashes, hashes_of
from evenhand.govern.incumbent_lists import names_a_column
from evenhand.govern.lost_users import other_users_notes
from evenhand.govern.measures import Side
from evenhand.govern.policy import Policy, PolicyLike
from evenhand.govern.rules_in_model import RuleInModel, decided_otherwise, threshold_rules, trained_on_evidence
from evenhand.result import DataReading

if TYPE_CHECKING:
    from evenhand.ranking.auditing import Counted


@dataclass(frozen=True)
class Evidence:
    """Decisions or a recommender's log, counted by a policy's columns."""

    policy: Policy
    tallies: Mapping[Side, Counts]
    source: Source | None = None
    """The rows of decisions, unless only tallies were given."""
    log: "Counted | None" = None
    incumbent_lists: Mapping[Side, Counts] | None = None
    """The tallies of the recommender that is in use, if the log is compared with it."""

    @classmethod
    def of(cls, data: object, policy: PolicyLike, reading: FileOptions, *more: str, binned: bool = False) -> "Evidence":
        """Count `data`, and keep the columns `more` at hand. With `binned`, bin scores though no limit needs it."""
        policy = Policy.load(policy)
        if policy.ranking:
            beside = next(filter(names_a_column, more), None)
            with policy.advising():
                log = policy.counted_log(data, reading, beside)
            return cls(policy, {Side(side): tally for side, tally in log.tallies.items()}, log=log)
        columns = policy.columns_with_tags.with_reading(**reading)
        refuse_file_options(data, Columns.of(**reading))
        with policy.advising():
            given = saved_tallies(data) or open_table(data, columns, more)
            tally = tally_of(given, columns, binned=binned or policy.needs_bins)
        return cls(policy, {Side.DECISIONS: tally}, source=given if isinstance(given, Source) else None)

    @property
    def tally(self) -> Counts:
        """The tally that stands for it all: the first, with the files of every one."""
        first, *others = self.tallies.values()
        if not others and self.log is None:
            return first
        files = {file.sha256: file for tally in self.tallies.values() for file in tally.files}
        on_users = other_users_notes(self.tallies, self.incumbent_lists) if self.incumbent_lists else []
        return replace(first, files=tuple(files.values()), notes=(*first.notes, *on_users))

    @property
    def reading(self) -> DataReading:
        """How the data was read."""
        if self.log is not None:
            return self.log.reading
        tally = self.tally
        return describe_reading(tally.columns, tally.cells, tally.account, self.policy.data.favorable)

    @functools.cached_property
    def rules(self) -> tuple[RuleInModel, ...]:
        """The threshold rules among the model's files, held against these rows."""
        return threshold_rules(self.policy, self.source)

    @functools.cached_property
    def doubts(self) -> tuple[str, ...]:
        """Why no limit can pass on these rows."""
        return (*trained_on_evidence(self.policy, self.source), *decided_otherwise(self.rules))

    @property
    def hashes(self) -> Hashes:
        """What an approval is bound to."""
        return hashes_of(self.policy, self.tally.files, self.tallies.values())
