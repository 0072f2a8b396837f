"""Evenhand's own rules among a model's files. A reader must know if they go by group, or have seen the evidence."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evenhand.data.source import Source
from evenhand.errors import InputError, listing
from evenhand.govern.policy import Policy
from evenhand.parts import Part

if TYPE_CHECKING:
    from evenhand.mitigate.rule import ThresholdRule

_CUT_OFF = ".cutoff.json"
"""Known here too, so that a gate with no such file imports nothing more."""


class Replay(Part, frozen=True, kw_only=True):
    """The evidence's decisions, held against those that the model's threshold rules give."""

    rows: int
    """Those that have a decision, a score and a group of a rule."""
    differing: int
    """The decisions that the rules would not give. Draws count only as far as their number is surely off."""
    agrees: bool
    """Whether those are few enough to be overrides."""


class RuleInModel(Part, frozen=True, kw_only=True):
    """A threshold rule among the model's files."""

    file: str
    by: tuple[str, ...]
    differs: bool
    """Whether the threshold depends on the group."""
    randomised: bool
    thresholds: tuple[str, ...]
    """The rule as lines of text."""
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
            fitted_on_evidence=evidence is not None and _was_fitted_on(rule, evidence),
            replay=replay,
        )
        for file, rule in rules.items()
    )


def decided_otherwise(rules: Sequence[RuleInModel]) -> tuple[str, ...]:
    """A doubt if the evidence's decisions are not those of the model's rules."""
    replay = rules[0].replay if rules else None
    if replay is None or replay.agrees:
        return ()
    return (
        f"The evidence does not have the decisions of {listing(rule.file for rule in rules)}: {replay.differing:,} of "
        f"{replay.rows:,} differ. Decide these rows again with evenhand apply, or name the rule that did decide them "
        "in the model's files.",
    )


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
