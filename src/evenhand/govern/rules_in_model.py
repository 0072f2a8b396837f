"""Evenhand's own rules among a model's files. A reader must know if they go by group, or have seen the evidence."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evenhand.data.source import Source
from evenhand.errors import InputError, listing, plural, quoted
from evenhand.govern.policy import Policy
from evenhand.parts import Part

if TYPE_CHECKING:
    from evenhand.mitigate.rule import ThresholdRule

_CUT_OFF = ".cutoff.json"
"""Known here too, so that a gate with no such file imports nothing more."""
OVERRIDDEN = 0.02
"""Overrides may change this share of all decisions, and a group's number of favourable ones by this share."""


class MovedGroup(Part, frozen=True, kw_only=True):
    """A group whose number of favourable decisions is further from the rule's than overrides may take it."""

    name: str
    gained: int
    """Negative for a loss."""
    allowed: int


class UnknownName(Part, frozen=True, kw_only=True):
    """A value of an attribute that no rule has, and that may be one of their groups under another name."""

    column: str
    value: str
    rows: int
    usual_for: str | None
    """The rule's group of which it is a usual name."""


class Replay(Part, frozen=True, kw_only=True):
    """The evidence's decisions, held against those that the model's threshold rules give."""

    rows: int
    """Those that have a decision, a score and a group of a rule."""
    differing: int
    """The decisions that the rules would not give. Draws count only as far as their number is surely off."""
    agrees: bool
    """Whether those are few enough to be overrides."""
    moved: tuple[MovedGroup, ...] = ()
    """The one that is furthest past its allowance comes first."""
    unchecked: int = 0
    """The decisions of rows with no score, or of no group of a rule."""
    unknown: tuple[UnknownName, ...] = ()


class RuleInModel(Part, frozen=True, kw_only=True):
    """A threshold rule among the model's files."""

    file: str
    by: tuple[str, ...]
    differs: bool
    """Whether the threshold depends on the group."""
    randomised: bool
    thresholds: tuple[str, ...]
    """The rule as lines of text."""
    score: str | None = None
    """The column that it was fitted on, if it knows."""
    fitted_on_evidence: bool = False
    """Whether the evidence has just the scores that the rule was fitted on."""
    replay: Replay | None = None
    """Of all the model's rules together. None if the evidence lacks their scores or groups."""


def threshold_rules(policy: Policy, evidence: Source | None) -> tuple[RuleInModel, ...]:
    """Each rule among the JSON files that the policy names as the model."""
    rules = {file: rule for file in _json_files(policy) if (rule := _rule_in(file))}
    replay = None
    if rules and evidence is not None:
        from evenhand.govern.replaying import replayed

        replay = replayed(list(rules.values()), evidence, policy.columns_with_tags, policy.data.favorable)
    return tuple(
        RuleInModel(
            file=file.name,
            by=tuple(rule.groups[0]),
            differs=len(set(rule.steps)) > 1,
            randomised=rule.randomised,
            thresholds=tuple(str(rule).splitlines()),
            score=rule.about.score,
            fitted_on_evidence=evidence is not None and _was_fitted_on(rule, evidence),
            replay=replay,
        )
        for file, rule in rules.items()
    )


def decided_otherwise(rules: Sequence[RuleInModel]) -> tuple[str, ...]:
    """Doubts if the evidence's decisions are not those of the model's rules, or a group's name hides them."""
    replay = rules[0].replay if rules else None
    if replay is None:
        return ()
    files = listing(rule.file for rule in rules)
    doubts = []
    if not replay.agrees:
        doubts.append(_beyond_overrides(replay, files))
    for column in dict.fromkeys(name.column for name in replay.unknown):
        doubts.append(_under_other_names([name for name in replay.unknown if name.column == column], files))
    return tuple(doubts)


def _beyond_overrides(replay: Replay, files: str) -> str:
    allowance = f"Overrides may change {OVERRIDDEN:.0%} of all decisions"
    if replay.moved:
        moves = listing(
            (f"{group.gained:+,} for {group.name} ({group.allowed:,} allowed)" for group in replay.moved), 3
        )
        allowance += f", and a group's favourable ones by {OVERRIDDEN:.0%}. Those moved by {moves}"
    return (
        f"The evidence does not have the decisions of {files}: {replay.differing:,} of {replay.rows:,} differ. "
        f"{allowance}. If these are overrides, keep them: add the rule's own decisions with evenhand apply --as "
        "by_rule, make that column the policy's decision, and audit the recorded ones too. If another rule decided, "
        "name it in the model's files."
    )


def _under_other_names(names: Sequence[UnknownName], files: str) -> str:
    column = names[0].column
    renames = ", ".join(f"{_toml(name.value)} = {_toml(name.usual_for or 'GROUP')}" for name in names)
    return (
        f'There is no "{column}" of {quoted(name.value for name in names)} in {files}, so '
        f"{plural(sum(name.rows for name in names), 'decision')} could not be checked against it. Give the rule's name "
        f"for each under [data]: same = {{ {_toml(column)} = {{ {renames} }} }}. For a group that the rule does not "
        "decide, give its own name there."
    )


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def trained_on_evidence(policy: Policy, evidence: Source | None) -> tuple[str, ...]:
    """A doubt for each model from `compare --save` whose own rows are among the evidence."""
    if evidence is None:
        return ()
    named = [*map(policy.path, policy.model.files), *_json_files(policy)]
    beside = [Path(f"{path}{_CUT_OFF}") for path in named]
    cut_offs = [file for file in dict.fromkeys([*named, *beside]) if file.name.endswith(_CUT_OFF) and file.is_file()]
    if not cut_offs:
        return ()
    from evenhand.mitigate.trained_on import was_trained_on

    return tuple(
        f"The evidence has rows that {file.name.removesuffix(_CUT_OFF)} was trained or chosen on, which flatter it. "
        "Gate it on later applicants, or repeat the search with --held-out held_out.csv and apply it to that file."
        for file in cut_offs
        if was_trained_on(file, evidence)
    )


def _json_files(policy: Policy) -> list[Path]:
    files = []
    for path in map(policy.path, policy.model.files):
        if path.is_dir():
            files += sorted(path.rglob("*.json"))
        elif path.suffix.lower() == ".json":
            files.append(path)
    return files


def _rule_in(file: Path) -> "ThresholdRule | None":
    """None for any other part of the model. A large booster is not parsed to find that out."""
    try:
        if b"threshold_rule" not in file.read_bytes():
            return None
        from evenhand.mitigate.rule import ThresholdRule

        return ThresholdRule.load(file)
    except (OSError, InputError):
        return None


def _was_fitted_on(rule: "ThresholdRule", evidence: Source) -> bool:
    column, fitted = rule.about.score, rule.about.fitted_scores
    if column is None or fitted is None:
        return False
    try:
        _, numbers = evidence.fetch(numbers=[column])
    except InputError:  # The evidence need not keep the scores.
        return False
    return fitted.describes(numbers[column])
