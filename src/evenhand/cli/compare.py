"""`evenhand compare`."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import evenhand
from evenhand.cli.mitigate import RefusedProbabilities, refuse_probabilities, with_policy_columns
from evenhand.cli.options import JOBS, OUTPUT, OUTPUT_FILES, Files, shared, single_pairs, taken
from evenhand.cli.printing import check_outputs, prepare
from evenhand.cli.streams import to_stderr, to_stdout
from evenhand.errors import InputError, NotCertifiedError

if TYPE_CHECKING:
    from evenhand.govern.policy import Policy
    from evenhand.mitigate.comparison import Comparison

_Texts = list[str] | None
_Numbers = list[float] | None
_COLUMNS = JOBS["compare"]


@shared(*_COLUMNS, "favorable", "reference", "features", "categorical", "seed", *OUTPUT)
def command(
    files: Files,
    model: Annotated[str, typer.Option(metavar="MODULE:ATTRIBUTE", help="The estimator in use, fitted or not.")],
    top: Annotated[float | None, typer.Option(help="The share that now gets the positive decision.")] = None,
    policy: Annotated[str | None, typer.Option(metavar="FILE", help="Take the columns and the limit from it.")] = None,
    limit: Annotated[str | None, typer.Option(metavar="NAME", help="Which of the policy's limits.")] = None,
    constraint: Annotated[
        str | None,
        typer.Option(help="demographic_parity (default), equal_opportunity, false_positive_rate or equalized_odds."),
    ] = None,
    method: Annotated[_Texts, typer.Option(metavar="NAME", help="A method to try. Repeat it for more.")] = None,
    tolerance: Annotated[_Numbers, typer.Option(help="A gap to aim at. Repeat it for a path.")] = None,
    min_ratio: Annotated[_Numbers, typer.Option(help="A ratio to aim at. Repeat it for a path.")] = None,
    drop: Annotated[_Texts, typer.Option(metavar="COLUMN,COLUMN", help="Features to do without (each).")] = None,
    grid: Annotated[_Texts, typer.Option(metavar="NAME=VALUE,VALUE", help="A parameter's values to try.")] = None,
    attribute_use: Annotated[_Texts, typer.Option(metavar="USE", help='Such as "in training only".')] = None,
    same_share: Annotated[bool, typer.Option(help="Every candidate selects the share of the model in use.")] = True,
    max_auc_loss: Annotated[float, typer.Option(help="The most AUC that the choice may give up.")] = 0.02,
    max_added_cost: Annotated[float, typer.Option(help="The most that it may add to the cost per person.")] = 0.02,
    min_group_size: Annotated[
        int | None, typer.Option(help="Groups with fewer people to choose on are listed, not judged (30).")
    ] = None,
    false_positive_cost: Annotated[float | None, typer.Option(help="1, or what --threshold implies.")] = None,
    false_negative_cost: float | None = None,
    fit_params: Annotated[
        str | None, typer.Option(metavar="MODULE:ATTRIBUTE", help="A dict for the estimator's fit.")
    ] = None,
    certify: Annotated[bool, typer.Option(help="Methods hold rows out, to promise their limits.")] = True,
    confidence: Annotated[float | None, typer.Option(help="The level of intervals and promises (0.95).")] = None,
    test_size: Annotated[float, typer.Option(help="The share of the rows that confirm.")] = 0.3,
    choice_size: Annotated[float, typer.Option(help="The share of the rest that the choice is made on.")] = 0.25,
    jobs: Annotated[int | None, typer.Option(help="How many fits run at once.")] = None,
    save: Annotated[
        str | None, typer.Option(metavar="PATH", help="A new file for the chosen model. PATH.cutoff.json joins it.")
    ] = None,
    held_out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Copy the held-out rows to a .csv or .parquet, to gate on.")
    ] = None,
    probability: RefusedProbabilities = None,
    **settings: Any,
) -> None:
    """Search for a model with a smaller gap that selects the same share of people."""
    from evenhand.assess.causes.models import imported
    from evenhand.data.columns import Columns
    from evenhand.mitigate.cut_off_file import cut_off_path
    from evenhand.mitigate.held_out_file import check_held_out, write_held_out
    from evenhand.mitigate.search_files import compare_table

    refuse_probabilities(probability)
    estimator = imported(model)
    for_fit = None if fit_params is None else imported(fit_params)
    if for_fit is not None and not isinstance(for_fit, Mapping):
        raise InputError(f"--fit-params must name a dict, and {fit_params} is a {type(for_fit).__name__}.")
    modules = [sys.modules[name.partition(":")[0]].__file__ for name in (model, fit_params) if name]
    saved = [] if save is None else [save, str(cut_off_path(save))]
    outputs = [*saved, held_out, *taken(settings, *OUTPUT_FILES).values()]
    check_outputs([*files, policy, settings["join"], *modules], outputs, policy, models=saved)
    for path in saved:
        if path == "-" or Path(path).exists():  # The model's module may read any file, so none is replaced.
            raise InputError(f'--save writes only new files, and "{path}" is not one. Choose another path.')
    if not certify and confidence is not None:
        raise InputError("With --no-certify, intervals are at 95%. Leave out --confidence.")

    wishes = {
        "constraint": constraint,
        "tolerances": tolerance,
        "min_ratios": min_ratio,
        "min_group_size": min_group_size,
        "confidence": confidence,
        "favorable": settings["favorable"],
        "reference": settings["reference"],
        "features": settings["features"],
        "categorical": settings["categorical"],
    }
    given = {name: value for name, value in wishes.items() if value not in (None, [], {})}
    options = taken(settings, *_COLUMNS)
    rules = None if policy is None else evenhand.Policy.load(policy)
    if rules is not None:
        options = _with_policy(options, rules)
        if top is None and options["threshold"] is None:
            top = rules.columns.top
        given = _asked_by(rules, limit, estimator, has_limits=bool(tolerance or min_ratio)) | given
    elif limit is not None:
        raise InputError("--limit chooses among the limits of a policy. Give --policy too, or leave it out.")
    if not certify:
        given["confidence"] = None
    threshold = None if options["score"] else _model_threshold(options)
    columns = Columns.for_job("compare", **options)
    if held_out is not None:
        check_held_out(files, columns, held_out)

    def search() -> "Comparison":
        found = compare_table(
            files,
            columns,
            estimator,
            top=top,
            threshold=threshold,
            same_share=same_share,
            methods=method or None,
            drop=[names.split(",") for names in drop] if drop else "each",
            param_grid=_grid(grid),
            attribute_use=attribute_use,
            max_auc_loss=max_auc_loss,
            max_added_cost=max_added_cost,
            false_positive_cost=false_positive_cost,
            false_negative_cost=false_negative_cost,
            fit_params=for_fit,
            test_size=test_size,
            choice_size=choice_size,
            n_jobs=jobs,
            random_state=settings["seed"],
            **given,
        )
        return found if rules is None else rules.worded(found)

    found, shown = prepare(search, files, taken(settings, *OUTPUT), "Searching")
    on_files = []
    try:
        if held_out is not None:
            searched = found.models[found.candidates[0].name].searched
            assert searched is not None
            on_files += [f"Note: {note}" for note in write_held_out(files, columns, searched, held_out)]
            on_files.append(f"The {found.test_rows:,} held-out rows are in {held_out}")
        if save is not None:
            on_files.append(_save_chosen(found, save))
            evidence = "later applicants, or the rows that --held-out FILE writes" if held_out is None else held_out
            on_files.append(f"To gate it, run evenhand apply on {evidence}. The other rows flatter it.")
    finally:  # The search is worth reading even if no model could be saved.
        to_stdout(shown)
        to_stderr(on_files)


def _model_threshold(options: dict[str, Any]) -> float | None:
    """Take a threshold on the model's own probability out of the options, as the chance of the positive decision."""
    threshold: float | None = options.pop("threshold")
    if threshold is None:
        return None
    direction = options.pop("score_direction")
    if direction not in (None, "same", "opposite"):
        raise InputError(f'--score-direction is "{direction}". Give same or opposite.')
    if direction is None and options["label_direction"] == "opposite":
        raise InputError(
            "The label argues against the positive decision, so --threshold has two readings. If it is a chance of "
            "that label, below which the decision is positive, give --score-direction opposite; otherwise, same."
        )
    return 1 - threshold if direction == "opposite" else threshold


def _grid(given: Sequence[str] | None) -> dict[str, list[Any]]:
    return {name: [_value(word) for word in words.split(",")] for name, words in single_pairs("grid", given).items()}


def _value(word: str) -> Any:
    """A number, a truth value or None, and otherwise text."""
    try:
        return json.loads({"None": "null", "True": "true", "False": "false"}.get(word, word))
    except ValueError:
        return float(word) if word.removeprefix(".").isdecimal() else word


def _with_policy(given: Mapping[str, Any], policy: "Policy") -> dict[str, Any]:
    """The policy's options, and over them those of the command line."""
    options = with_policy_columns(given, policy)
    own = policy.columns
    for name, by_column in {"positive": own.positive, "negative": own.negative, "missing": own.missing}.items():
        if own.decision is not None and own.decision == options["decision"] and own.decision in by_column:
            options[name].setdefault(own.decision, by_column[own.decision])
    return options


def _asked_by(policy: "Policy", limit: str | None, estimator: Any, *, has_limits: bool) -> dict[str, Any]:
    """The policy's settings for a search. Its path starts at the limit and goes inside, where a gate can pass."""
    mitigator = policy.mitigator(estimator, limit=limit, pos_label=None)
    asked = {
        "constraint": mitigator.constraint,
        "confidence": mitigator.confidence,
        "favorable": mitigator.favorable,
        "reference": mitigator.reference,
    }
    parts = (1, 0.75, 0.5)
    if not has_limits and mitigator.min_ratio is not None:
        asked["min_ratios"] = [round(1 - part * (1 - mitigator.min_ratio), 6) for part in parts]
    elif not has_limits:
        asked["tolerances"] = [round(part * mitigator.tolerance, 6) for part in parts]
    return asked


def _save_chosen(found: "Comparison", path: str) -> str:
    """Save the chosen model, and say where it is."""
    from evenhand.mitigate.cut_off_file import cut_off_path
    from evenhand.mitigate.search_files import save_model

    if found.choice is None or found.choice.name is None or not found.choice.confirmed:
        raise NotCertifiedError("No alternative was both chosen and confirmed, so no model was saved.")
    cut_off = save_model(found.choice.name, found.models[found.choice.name], path)
    decision = f"its {cut_off.score} {cut_off.positive_if} {cut_off.threshold:g}"
    return f"The model is in {path}. The positive decision is {decision}: see {cut_off_path(path)}"
