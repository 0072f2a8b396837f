"""The policy: one strictly checked file that the gate, the mitigators and the monitor all read."""

import contextlib
import dataclasses
import hashlib
import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import (
    PrivateAttr,
    ValidationError,
)

from evenhand.data.columns import PROBABILITIES, Columns, refuse_others
from evenhand.data.options import READING, FileOptions
from evenhand.data.probabilities import LEFT_OVER
from evenhand.data.tag_option import refuse_tags
from evenhand.data.toml import read_toml
from evenhand.data.values import fold
from evenhand.errors import InputError, closest, quoted
from evenhand.govern.files import files_under
from evenhand.govern.measures import MEASURES, By, Need, Side
from evenhand.govern.measures.base import has_binary_decisions
from evenhand.govern.policy_advice import advised_in, for_a_policy, note_for_a_policy
from evenhand.govern.policy_report import report_options, without_report_tables
from evenhand.govern.policy_tables import Limit as Limit
from evenhand.govern.policy_tables import PolicyTables, Waiver, explained, tables_with
from evenhand.output import PathLike, json_text
from evenhand.parts import Group, Json
from evenhand.passwords import is_address, redacted
from evenhand.result import R
from evenhand.words import ReportOptions

if TYPE_CHECKING:
    from evenhand.ranking.auditing import Counted
    from evenhand.ranking.logs import Log

FORMAT = 1
_ALWAYS_HASHED = {
    "model": "name version owner purpose files predictor",
    "data": "groups favorable decision score threshold label positive negative count weight control reference bins "
    "task drop_missing features id sheet encoding decimal",
    "ranking": "user item rank k request items item_groups creator creators merit users user_groups relevant gain "
    "completed bins",
    "gate": "confidence judge max_missing_share min_group_size expected_groups max_increase",
    "monitor": "false_alarm_rate segments features bins plan",
}
"""Stored approvals rest on these keys in this order. The other keys of these tables are hashed only if they are set."""
_ALWAYS_HASHED_OF_LIMIT = "criterion name min_ratio max_difference min_value max_value by binding rationale graph"


class Policy(PolicyTables):
    """A team's choice of criteria, limits and review. Read one with `Policy.load`.

    Examples
    --------
    >>> policy = Policy.load({
    ...     "format": 1, "model": {"name": "credit"}, "limit": [{"criterion": "four_fifths"}],
    ...     "data": {"groups": ["sex"], "decision": "approved", "favorable": "positive"},
    ... })
    >>> policy.mitigator().min_ratio
    0.8
    """

    _folder: Path = PrivateAttr(default_factory=Path)
    _file: Path | None = None
    _sha256: str = ""
    _report: ReportOptions = PrivateAttr(default=ReportOptions())

    @classmethod
    def load(cls, given: "PolicyLike") -> "Policy":
        """Check a TOML file, or a dict of the same shape. Paths in it are relative to the file."""
        if isinstance(given, Policy):
            return given
        tables = dict(given) if isinstance(given, Mapping) else read_toml(given)
        name = "The policy" if isinstance(given, Mapping) else f'"{given}"'
        if isinstance(tables.get("format"), int) and tables["format"] != FORMAT:
            raise InputError(
                f"{name} has format {tables['format']}, but this Evenhand reads format {FORMAT}. Upgrade it."
            )
        if isinstance(tables.get("ranking"), dict):
            if "data" in tables:
                raise InputError(f"{name} has both [data] and [ranking]. Give decisions and rankings a policy each.")
            tables["data"] = _data_of_ranking(tables["ranking"])
        try:
            report = report_options(tables)
            policy = cls.model_validate({key: table for key, table in tables.items() if key != "report"})
            policy._report = report
            policy._agree()
        except ValidationError as error:
            problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
            raise InputError(f"{name} is not valid. {' '.join(map(explained, problems[:4]))}") from None
        except InputError as error:
            raise InputError(f"{name} is not valid. {error}") from None
        content = policy._canonical().encode() if isinstance(given, Mapping) else Path(given).read_bytes()
        policy._sha256 = hashlib.sha256(without_report_tables(content)).hexdigest()
        if not isinstance(given, Mapping):
            policy._file = Path(given).resolve()
            policy._folder = policy._file.parent
        return policy

    def tables(self) -> PolicyTables:
        """What it says, with every default written out."""
        return PolicyTables.decoded(self.model_dump(mode="json"))

    def worded(self, result: R) -> R:
        """A result with what `[report]` says."""
        return result.with_words(**self._report)

    def _canonical(self) -> str:
        """The text that stands for a policy with no file. A key that is added to Evenhand later does not change it."""
        tables = self.model_dump(mode="json")
        stated = self.model_dump(mode="json", exclude_defaults=True)
        for name, keys in _ALWAYS_HASHED.items():
            if tables[name] is not None:
                always = {key: tables[name][key] for key in keys.split()}
                tables[name] = always | dict(sorted(stated.get(name, {}).items()))
        tables["limit"] = [
            {key: limit[key] for key in _ALWAYS_HASHED_OF_LIMIT.split()} | own
            for limit, own in zip(tables["limit"], stated["limit"], strict=True)
        ]
        return json_text(tables)

    def _agree(self) -> None:
        """Check what the tables say of each other."""
        if not self.data.attributes:
            raise InputError('In [data], "groups" is missing. Name at least one attribute, or give probabilities.')
        provided = self._provided()
        if self.data.probabilities:
            self._check_probabilities()
        keys = [limit.key for limit in self.limit]
        for limit in self.limit:
            for need in limit.measure.needs:
                if need not in provided and limit.measure.needs_factors:
                    raise InputError(
                        'In [data], adjusted_gap needs a yes or a no, as in decision = "COLUMN", and '
                        'adjusted_amount_gap an amount, as in outcome = "COLUMN".'
                    )
                if need not in provided:
                    homes = tables_with(need) or ["data"]
                    raise InputError(f"{limit.criterion} needs {need} in [{homes[0]}].")
            for by in self.comparisons(limit):
                self._check_tags(limit, by)
                if limit.measure.needs_reference and self.reference_for(by) is None:
                    example = ", ".join(f'{name} = "VALUE"' for name in by)
                    raise InputError(f"{limit.criterion} needs a reference in [data]: reference = {{ {example} }}.")
        for name in self.gate.expected_groups:
            self._attribute(name)
        for name, value in self.data.reference.items():
            self._attribute(name)
            if not isinstance(value, str | int | float):
                raise InputError(f'The reference for "{name}" must be one value: reference = {{ {name} = "VALUE" }}.')
        for waiver in self.waiver:
            if keys.count(waiver.limit) != 1:
                raise InputError(
                    f'A waiver must name exactly one limit, by its name or criterion, but "{waiver.limit}" does not. '
                    f"{closest(waiver.limit, keys)}"
                )
        for item in self.given_up:
            if item.criterion not in MEASURES:
                raise InputError(
                    f'[[given_up]] names "{item.criterion}", which is no criterion. {closest(item.criterion, MEASURES)}'
                )
        if self.review.required and not self.model.files:
            raise InputError("A required review binds approvals to the model, so [model] needs files = [...].")
        if len({role_folder(role) for role in self.review.roles} - {""}) < len(self.review.roles):
            raise InputError("Each role in [review] needs a name of its own.")

    def _check_probabilities(self) -> None:
        for limit in self.limit:
            if not limit.measure.takes_probabilities:
                raise InputError(
                    f"{limit.criterion} needs each person's group, which probabilities do not give. Choose a limit on "
                    "a rate of the decisions, such as four_fifths or equal_opportunity."
                )
        if self.monitor.segments or self.monitor.features:
            raise InputError(
                "A change cannot be explained for groups that are known as probabilities. Leave segments and features "
                "out of [monitor]."
            )
        names = [*self.data.probabilities, LEFT_OVER]
        for attribute, value in self.data.reference.items():
            if fold(attribute) != PROBABILITIES or fold(value) not in map(fold, names):
                raise InputError(
                    f"With probabilities, the reference is one of {quoted(names)}, as in reference = "
                    f'{{ {PROBABILITIES} = "{names[0]}" }}.'
                )

    def _check_tags(self, limit: Limit, by: By) -> None:
        tags = self.columns_with_tags.tags
        if limit.measure.needs_rows:
            refuse_tags(tags, limit.criterion)
        for name in tags.keys() & set(by):
            if len(by) > 1:
                raise InputError(f'"{name}" holds tags, which form no intersections. List it alone in `by`.')
            if "max_difference" not in limit.measure.bounds:
                raise InputError(
                    f'{limit.criterion} needs groups that do not overlap, and "{name}" holds tags. Name the other '
                    "attributes in its `by`, or choose a limit on a gap."
                )

    def _provided(self) -> set[Need]:
        """Which of the things that a measure may need this policy gives."""
        columns = self.columns_with_tags
        ranking = self.ranking
        given: dict[Need, object] = {
            Need.DECISION: has_binary_decisions(columns),
            Need.LABEL: columns.label,
            Need.SCORE: columns.score and not columns.task,
            Need.CONTROL: columns.control,
            Need.FEATURES: self.data.features,
            Need.PREDICTOR: self.model.predictor,
            Need.REGRESSION: columns.task == "regression",
            Need.USER_GROUPS: ranking and ranking.user_groups,
            Need.RELEVANT: ranking and ranking.relevant,
            Need.COMPLETED: ranking and ranking.completed,
            Need.ITEM_GROUPS: ranking and ranking.item_groups,
            Need.MERIT: ranking and ranking.merit,
        }
        return {need for need, value in given.items() if value}

    def _attribute(self, name: str) -> str:
        spelled = {fold(group): group for group in self.data.attributes}
        if fold(name) not in spelled:
            raise InputError(f'"{name}" is not one of the groups in [data]. {closest(name, self.data.attributes)}')
        return spelled[fold(name)]

    @property
    def sha256(self) -> str:
        """The hash of the file's bytes, less its `[report]`."""
        return self._sha256

    @property
    def columns(self) -> Columns:
        """The columns, as a tally takes them. Tags are refused, so no job takes their combinations for groups."""
        columns = self.columns_with_tags
        refuse_tags(columns.tags, "this job")
        return columns

    @property
    def columns_with_tags(self) -> Columns:
        """The columns, for a job that honours tags."""
        return dataclasses.replace(
            Columns.of(**self.data.options()), job="init"
        )  # What every job with a policy honours.

    @property
    def needs_bins(self) -> bool:
        """Whether its data must be counted with score bins."""
        return any(limit.measure.needs_bins for limit in self.limit) or not self.columns_with_tags.decided

    @contextlib.contextmanager
    def advising(self) -> Iterator[None]:
        """Where an error in the block advises options that only the policy can give, say how to write them there."""
        try:
            yield
        except InputError as error:
            advised = advised_in(str(error), self._table_of_options)
            if not advised:
                raise
            message = for_a_policy(str(error), self._table_of_options)
            if "bins" in advised and (self.monitor.segments or self.monitor.features):
                message += " The bins of a segment or a feature go under [monitor]."
            error.args = (message,)
            raise

    def reworded(self, notes: Iterable[str]) -> list[str]:
        """Notes on the data, with their advice as `advising` gives it."""
        return [note_for_a_policy(note, self._table_of_options) for note in notes]

    @property
    def _table_of_options(self) -> str:
        return "[ranking]" if self.ranking else "[data]"

    def counted_log(self, data: Any, reading: FileOptions, beside: str | None = None) -> "Counted":
        """A recommender's log, counted by the tables in `[ranking]`. `beside` is another model's column in it."""
        from evenhand.ranking.auditing import Counted

        return Counted.of_log(self.opened_log(data, reading, beside))

    def opened_log(self, data: Any, reading: FileOptions, beside: str | None = None) -> "Log":
        """The same log, checked but not yet counted."""
        from evenhand.ranking.auditing import checked_log, tables_of

        assert self.ranking is not None
        options = self.ranking.options()
        tables = {name: value for name, value in self.ranking if name not in options}
        refuse_others("A job that has a policy", READING, reading)
        options |= {name: value for name, value in reading.items() if value is not None}
        return checked_log(data, tables_of(**tables | self._ranking_files(), beside=beside), options)

    @property
    def relevance_is_logged(self) -> bool:
        """Whether `[ranking]` takes relevance from a column of the log, and not from a table."""
        return bool(self.ranking and self.ranking.relevant) and "relevant" not in self._ranking_files()

    def _ranking_files(self) -> dict[str, Path]:
        """The tables that `[ranking]` names, by key."""
        names = {key: getattr(self.ranking, key, None) for key in ("items", "creators", "users", "relevant")}
        files = {key: self.path(name) for key, name in names.items() if name}
        if "relevant" in files and not files["relevant"].suffix:
            del files["relevant"]  # It is a column of the log.
        return files

    def named_files(self) -> tuple[Path, ...]:
        """The policy's own file, and every file and folder that it depends on. No output may replace or enter one."""
        graphs = [limit.graph for limit in self.limit if limit.graph]
        named = [self.path(name) for name in (*self.model.files, *self.review.evidence, *graphs)]
        named += self._ranking_files().values()
        named += [self.path(self.review.folder) / role_folder(role) for role in self.review.roles]
        for folder in [path for path in named if path.is_dir()]:
            home = folder.resolve()
            with contextlib.suppress(OSError):  # Whatever reads the folder says what is wrong with it.
                named += [file for file in files_under(folder) if not file.resolve().is_relative_to(home)]
        if self.model.predictor:
            module = self.model.predictor.partition(":")[0]
            named.append(Path(module.replace(".", "/") + ".py"))
        if self._file:
            named.append(self._file)
        return tuple(path.resolve() for path in named)

    def path(self, name: str) -> Path:
        """A file that the policy names."""
        if is_address(name):
            raise InputError(
                f'A policy is shared and hashed, so it cannot hold an address such as "{redacted(name)}". '
                "Export that table, and name the file."
            )
        return self._folder / name

    def last_waiver(self, limit: Limit) -> Waiver | None:
        """The waiver of a limit that expires last, even if it has expired."""
        own = [waiver for waiver in self.waiver if waiver.limit == limit.key]
        own.sort(key=lambda waiver: waiver.expires)
        return own[-1] if own else None

    def attributes(self, side: Side) -> list[str]:
        """The attributes of the people, the users or the creators."""
        if self.ranking and side is Side.USERS:
            return self.ranking.user_groups
        if self.ranking and side is Side.CREATORS:
            return self.ranking.item_groups
        return self.data.attributes

    def reference_for(self, by: By) -> Group | None:
        """The reference group of a comparison, as the policy spells it. None unless each attribute has one."""
        chosen = {self._attribute(name): str(value) for name, value in self.data.reference.items()}
        if not set(by) <= chosen.keys():
            return None
        return {name: chosen[name] for name in by}

    def comparisons(self, limit: Limit) -> list[By]:
        """The sets of attributes that a limit applies to: by default, each attribute alone."""
        own = self.attributes(limit.measure.side)
        found = []
        for listed in limit.by or [[name] for name in own]:
            by = tuple(dict.fromkeys(self._attribute(name) for name in listed))
            if not by or not set(by) <= set(own):
                raise InputError(f"Each list in `by` needs one or more of {quoted(own)}.")
            found.append(by)
        return list(dict.fromkeys(found))

    def mitigator(self, estimator: Any = None, method: Any = None, *, limit: str | None = None, **settings: Any) -> Any:
        """An unfitted mitigator for a limit. Fit it with all the attributes: that bounds each of them alone too.

        Parameters
        ----------
        method : class, optional
            The default is `GroupThresholds`.
        limit : str, optional
            Which limit, if several bind.
        **settings
            Anything else for the method. A stricter `min_ratio` or `tolerance` leaves the gate room to pass.
        """
        from evenhand import mitigate
        from evenhand.mitigate.program import CONSTRAINTS

        refuse_tags(self.columns_with_tags.tags, "a mitigator")
        method = method or mitigate.GroupThresholds
        if self.data.probabilities and "probabilities" not in inspect.signature(method).parameters:
            raise InputError(
                f"This policy's groups are known only as probabilities, which {method.__name__} cannot take. Use "
                "policy.mitigator(estimator, evenhand.mitigate.ConstrainedModel)."
            )
        constraints = {criterion: name for name, criterion in CONSTRAINTS.items()}
        constraints["four_fifths"] = "demographic_parity"
        candidates = [one for one in self.limit if one.criterion in constraints]
        if limit:
            usable = [one for one in candidates if one.key == limit]
        else:
            usable = [one for one in candidates if one.binding]
        if len(usable) != 1:
            choices = [one.key for one in candidates]
            raise InputError(
                f"A mitigator meets one limit on parity, opportunity or odds. Choose it with --limit (in Python, "
                f"limit=). {closest('', choices)}"
            )
        bound = usable[0].bound
        own: dict[str, Any] = {
            "constraint": constraints[usable[0].criterion],
            "confidence": self.gate.confidence,
            "favorable": self.data.favorable,
        }
        if bound.kind == "min_ratio" and "tolerance" not in settings:
            own["min_ratio"] = bound.value
        else:
            own["tolerance"] = bound.value
        if self.data.probabilities:
            own["probabilities"] = list(self.data.probabilities)
        if "reference" in inspect.signature(method).parameters and self._reference_serves(usable[0]):
            own["reference"] = dict(self.data.reference)
        if "pos_label" not in settings:
            own["pos_label"] = self._class_of_positive_decision()
            if estimator is None and self.data.score_direction == "opposite":
                raise InputError(
                    "The policy's score_direction is opposite, but a mitigator on bare scores takes high as positive. "
                    "Give it the estimator, or fit the rule with `evenhand mitigate --policy`."
                )
        return method(estimator, **own | settings)

    def _reference_serves(self, limit: Limit) -> bool:
        """Whether a mitigator that is given the reference meets the limit.

        It is fitted on intersections. Holding those against one reference intersection does not bound each
        attribute alone, as holding them against each other does.
        """
        everything = tuple(self.attributes(limit.measure.side))
        if self.reference_for(everything) is None:
            return bool(self.data.reference)  # The mitigator then compares all pairs by itself.
        return all(len(by) == len(everything) for by in self.comparisons(limit))

    def _class_of_positive_decision(self) -> str | int | None:
        """The value of the label that calls for the positive decision. None stands for 1, true or yes."""
        columns = self.columns
        label = self.data.label or ""
        positive = columns.positive.get(label, ())
        negative = columns.negative.get(label, ())
        if columns.label_direction != "opposite":
            return positive[0] if len(positive) == 1 else None
        if len(negative) == 1:
            return negative[0]
        if positive or negative:
            raise InputError(
                f'The policy\'s label_direction is opposite, so a mitigator needs the one negative value of "{label}". '
                "Name it in negative under [data], or give pos_label=."
            )
        return 0


PolicyLike = Policy | PathLike | Mapping[str, Any]
"""A policy, its TOML file, or a dict of the same shape."""


def _data_of_ranking(ranking: Json) -> Json:
    """The `[data]` that `[ranking]` implies: the attributes of both sides."""
    groups = []
    for key in ("user_groups", "item_groups"):
        named = ranking.get(key, [])
        groups += named if isinstance(named, list) else [named]
    shared = {key: ranking.get(key, {}) for key in ("missing", "same")}
    return {"groups": groups, "favorable": "positive", **shared}


def role_folder(role: str) -> str:
    """The folder of a role's records."""
    return re.sub(r"[\W_]+", "-", fold(role)).strip("-")
