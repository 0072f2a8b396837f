"""Evenhand's own rules among a model's files. A reader must know if they go by group, or have seen the evidence."""

from pathlib import Path
from typing import TYPE_CHECKING

from evenhand.data.source import Source
from evenhand.errors import InputError
from evenhand.govern.policy import Policy
from evenhand.parts import Part

if TYPE_CHECKING:
    from evenhand.mitigate.rule import ThresholdRule

_CUT_OFF = ".cutoff.json"
"""Known here too, so that a gate with no such file imports nothing more."""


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


def threshold_rules(policy: Policy, evidence: Source | None) -> tuple[RuleInModel, ...]:
    """Each rule among the JSON files that the policy names as the model."""
    rules = [(file, _rule_in(file)) for file in _json_files(policy)]
    return tuple(
        RuleInModel(
            file=file.name,
            by=tuple(rule.groups[0]),
            differs=len(set(rule.steps)) > 1,
            randomised=rule.randomised,
            thresholds=tuple(str(rule).splitlines()),
            fitted_on_evidence=evidence is not None and _was_fitted_on(rule, evidence),
        )
        for file, rule in rules
        if rule is not None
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
