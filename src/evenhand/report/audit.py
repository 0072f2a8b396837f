"""The layout of an audit."""

from collections import defaultdict
from collections.abc import Sequence

from evenhand.errors import listing, plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.criteria import CRITERIA, FAMILIES
from evenhand.metrics.table import by_name, group_name
from evenhand.parts import Json
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.context import index_blocks, strata_section, tradeoff_blocks
from evenhand.report.groups import (
    PAGE_ROWS,
    TERMINAL_ROWS,
    gap_cells,
    gaps_table,
    group_plot,
    group_table,
    left_out,
    reference_table,
)
from evenhand.report.phrasing import capital, notes, number, points, provenance, ratio, row_name, span
from evenhand.report.scores import score_blocks

_LEADING, _MOST_VERSUS = 5, 8
_MOST_PLOTS = 8
_FAMILY_TITLES = {"scores": "Scores", "custom": "Your metrics"}


def layout(data: Json) -> Document:
    """Findings first, then each comparison, then what is needed to repeat it."""
    settings = data["settings"]
    parts: dict[tuple[str, ...], dict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
    for table in ("groups", "gaps", "criteria", "comparisons", "scores", "strata", "tradeoffs", "indices"):
        for entry in data[table]:
            parts[tuple(entry.get("by") or entry["group"])][table].append(entry)
    level = f"{100 * settings['confidence']:g}%"
    blocks: list[Block] = [_findings(data, level), *notes(data)]
    for i, (by, part) in enumerate(parts.items()):
        section = _comparison(data, by, part, plotted=i < _MOST_PLOTS or len(by) == len(settings["groups"]))
        in_terminal = len(by) in (1, len(settings["groups"]))
        blocks.append(section if in_terminal else Only("page", [section]))
    blocks.append(Only("page", [_guide(data, level), provenance(data)]))
    files = listing((file["name"] for file in data["input"]["files"]), 3)
    weighted = f", weighted by {settings['weight']}" if "weight" in settings else ""
    subtitle = (
        f"{plural(data['n'], 'person', 'people')}{files and ' in ' + files}, compared by {by_name(settings['groups'])}"
        f"{weighted}. Ranges in brackets are {level} intervals."
    )
    return Document("Fairness audit", subtitle, blocks)


def _findings(data: Json, level: str) -> Section:
    explained: set[str] = set()
    items: list[str | tuple[str, str]] = []
    for finding in data["findings"]:
        metric = finding["metric"]
        meaning = metric not in explained and data["definitions"][metric]["meaning"]
        gloss = f"The {title_of(metric)} is {meaning}."
        if metric == "false_positive_rate" and data["settings"]["favorable"] == "negative":
            gloss += (
                " As the negative decision is the good one, equal opportunity compares the true negative rate, which "
                "is 100% minus this rate and has the same gap."
            )
        items.append((finding["text"], gloss) if meaning else finding["text"])
        explained.add(metric)
    blocks: list[Block] = [Items(items[:_LEADING], numbered=True)] if items else []
    if not any(finding["established"] for finding in data["findings"]):
        blocks.insert(0, Text(_no_finding(data)))
    if rest := items[_LEADING:]:
        blocks.append(Section(plural(len(rest), "more finding"), [Items(rest[:100])], folded=True))
        blocks.append(Only("terminal", [Text(f"{len(rest)} more in the report (--html) and the JSON (--json).")]))
    blocks += [Text(warning, "inconclusive") for strata in data["strata"] for warning in strata["warnings"][:3]]
    blocks += [_against_reference(data)] if data["comparisons"] else []
    rules = [c for c in data["criteria"] if c["criterion"] == "four_fifths" and len(c["by"]) == 1]
    if rules := [rule for rule in rules if rule["ratio"]["value"] is not None]:
        unsaid = (
            []
            if data["settings"]["favorable"]
            else [
                Text(
                    "Which decision is good for the person was not given (--favorable), so both readings are shown.",
                    "quiet",
                )
            ]
        )
        blocks.append(
            Section("Four-fifths rule", [*unsaid, Items([_four_fifths(data, rule, level) for rule in rules])])
        )
    return Section("Findings", blocks)


def _against_reference(data: Json) -> Section:
    """The differences from the reference whose intervals exclude zero, by metric and then by evidence."""
    said = []
    for metric, about in data["definitions"].items():
        style, unit = (points, " points") if about["share"] else (number, "")
        clear = []
        for entry in data["comparisons"] if about["headline"] else ():
            value, low, high = (entry["difference"].get(key) for key in ("value", "low", "high"))
            if entry["metric"] == metric and None not in (value, low, high) and low * high > 0:
                least, most = sorted((abs(low), abs(high)))
                text = (
                    f"By {by_name(entry['by'])}, the {title_of(metric)} was {style(abs(value))}{unit} "
                    f"({style(least)} to {style(most)}) {'higher' if value > 0 else 'lower'} for "
                    f"{group_name(entry['group'])} than for {group_name(entry['reference'])}."
                )
                clear.append((len(entry["by"]), -least, text))
        said += [text for *_, text in sorted(clear)]
    more = f" {len(said) - _MOST_VERSUS:,} more are in the JSON (--json)." * (len(said) > _MOST_VERSUS)
    caveat = Text(f"Each interval is for that pair alone, and does not allow for the other comparisons.{more}", "quiet")
    none = Text("On the main measures, no difference from the reference is established. There may still be one.")
    return Section("Against the reference", [Items(said[:_MOST_VERSUS]), caveat] if said else [none])


def _no_finding(data: Json) -> str:
    first = [name for name, about in data["definitions"].items() if about["headline"]]
    gaps = [gap for gap in data["gaps"] if gap["metric"] == first[0] and len(gap["by"]) == 1]
    if not gaps:
        return "No gap can be computed."
    if not (measured := [gap for gap in gaps if gap["difference"]["value"] is not None]):
        return f"No gap can be computed. {gaps[0]['difference']['reason']}"
    size = (lambda x: f"{points(x)} points") if data["definitions"][first[0]]["share"] else number
    highs = {gap["by"][0]: gap["difference"]["high"] for gap in measured}
    limits = listing(f"{'anything' if high is None else size(high)} by {name}" for name, high in highs.items())
    return (
        "The evidence establishes no gap between groups. That does not show that there is none: "
        f"the gap in the {title_of(first[0])} could be as large as {limits}."
    )


def _four_fifths(data: Json, rule: Json, level: str) -> str:
    reading = "" if data["settings"]["favorable"] else f"if a {rule['favorable']} decision is the good one, "
    below = listing(map(group_name, rule["below"]), 4)
    arithmetic = (
        f"Below 0.80 by the rule's arithmetic: {below}."
        if below
        else "No group is below 0.80 by the rule's arithmetic."
    )
    evidence = {
        "fail": "The interval confirms a ratio below 0.80.",
        "pass": "The interval confirms that.",
        "inconclusive": "The interval spans 0.80, so the evidence is inconclusive.",
    }[rule["verdict"]]
    return (
        f"By {rule['by'][0]}, {reading}{group_name(rule['lowest'])} received the favourable decision at "
        f"{ratio(rule['ratio']['value'])} times the rate of {group_name(rule['highest'])} ({level} interval for the "
        f"lowest ratio {span(rule['ratio'], ratio)}). {arithmetic} {evidence}"
    )


def _comparison(data: Json, by: Sequence[str], part: dict[str, list[Json]], *, plotted: bool) -> Section:
    families: dict[str, dict[str, Json]] = defaultdict(dict)
    for name, about in data["definitions"].items():
        if part["groups"] and name in part["groups"][0]["metrics"]:
            families[about["family"]][name] = about
    blocks: list[Block] = []
    for family, metrics in families.items():
        own = _family(data, part, family, metrics, plotted=plotted and (len(by) == 1 or not blocks), brief=len(by) > 1)
        for scores in part["scores"] if family == "scores" and len(by) == 1 else ():
            own += score_blocks(scores, data["settings"].get("threshold"))
        if blocks:
            own = [Section(_FAMILY_TITLES[family], own, folded=len(by) > 1)]
        blocks += own
        if family == "decisions":
            blocks += map(strata_section, part["strata"])
            extras = [
                Section("Why the criteria cannot all be met", tradeoff_blocks(t), folded=True)
                for t in part["tradeoffs"]
            ]
            blocks += [*extras, *(Section("Other indices", index_blocks(i), folded=True) for i in part["indices"])]
    return Section(f"By {by_name(by)}", blocks)


def _family(
    data: Json, part: dict[str, list[Json]], family: str, metrics: dict[str, Json], *, plotted: bool, brief: bool
) -> list[Block]:
    """One family of metrics for one comparison: its leading ones in view, and the rest folded."""
    groups, decisions = part["groups"], family == "decisions"
    leading = [name for name, about in metrics.items() if about["headline"]] if decisions else list(metrics)
    if family == "scores":
        leading = [name for name in ("mean_score", "auc", "calibration_bias", "brier_score") if name in metrics]
    main = leading[:4]
    others = [name for name in metrics if name not in main]
    shares = {name for name, about in metrics.items() if about["share"]}
    gaps = [gap for gap in part["gaps"] if gap["metric"] in metrics]
    table = group_table(groups, main, PAGE_ROWS, shares)
    page: list[Block] = [group_plot(groups, main, shares, data["overall"])] if plotted else []
    page.append(table if len(groups) <= 20 else Section("These figures as a table", [table], folded=True))
    terminal: list[Block] = [group_table(groups, main[: 1 if brief else 3], TERMINAL_ROWS, shares)]
    detail = [group_table(groups, others[i : i + 6], PAGE_ROWS, shares, main[0]) for i in range(0, len(others), 6)]
    if decisions:
        criteria = _criteria_table(data, part["criteria"])
        page.append(criteria)
        detail.insert(0, _counts_table(groups))
        terminal += (
            [] if brief else [Table(["Criterion", "Gap, points", "Ratio"], [[r[1], *r[-2:]] for r in criteria.rows])]
        )
    if part["comparisons"]:
        page.append(reference_table(part["comparisons"], main, PAGE_ROWS, shares))
        terminal += (
            [reference_table(part["comparisons"], main[:1], TERMINAL_ROWS, shares)] if decisions and not brief else []
        )
    page.append(
        Section(
            "Other figures, and every gap", [*detail, gaps_table(gaps, shares), *_reasons(groups, metrics)], folded=True
        )
    )
    return [Only("page", page), Only("terminal", terminal)]


def _criteria_table(data: Json, criteria: Sequence[Json]) -> Table:
    rows = []
    for i, entry in enumerate(criteria):
        if entry["criterion"] == "four_fifths" and data["settings"]["favorable"]:
            continue  # It would repeat demographic parity.
        title = capital(CRITERIA[entry["criterion"]].title)
        if entry["favorable"] and not data["settings"]["favorable"]:
            title += f", if {entry['favorable']} is good"
        if entry["criterion"] == "equal_opportunity" and entry["favorable"] == "negative":
            title += f" ({title_of(entry['metric'])})"
        family = "" if i and criteria[i - 1]["family"] == entry["family"] else capital(entry["family"])
        rows.append([family, title, *gap_cells(entry)])
    return Table(
        ["Family", "Criterion", "Lowest", "Highest", "Gap, points", "Ratio"], rows, left_out(criteria), labels=4
    )


def _counts_table(groups: Sequence[Json]) -> Table:
    kinds = {"tp": "True positives", "fp": "False positives", "fn": "False negatives", "tn": "True negatives"}
    kinds = kinds if groups[0]["counts"] else {}
    largest = sorted(groups, key=lambda entry: -entry["n"])[:PAGE_ROWS] if len(groups) > PAGE_ROWS else groups
    rows = [
        [row_name(e["group"]), *(f"{n:,}" for n in (e["n"], e["selected"], *(e["counts"][k] for k in kinds)))]
        for e in largest
    ]
    caption = f"The {PAGE_ROWS} largest of {len(groups):,} groups." if len(groups) > PAGE_ROWS else ""
    return Table(["Group", "People", "Positive decisions", *kinds.values()], rows, caption)


def _reasons(groups: Sequence[Json], metrics: Json) -> list[Block]:
    reasons = {
        f"{capital(title_of(name))}: {estimate['reason']}": None
        for entry in groups
        for name, estimate in entry["metrics"].items()
        if estimate["value"] is None and name in metrics
    }
    return [Text("Why some rates are undefined:", "quiet"), Items(list(reasons))] if reasons else []


def _guide(data: Json, level: str) -> Section:
    families = dict.fromkeys(entry["family"] for entry in data["criteria"])
    definitions = [f"{capital(title_of(name))}: {about['meaning']}." for name, about in data["definitions"].items()]
    reading = [
        f"An interval is the range of true values that fit the data. One made this way holds the truth at least about "
        f"{level} of the time. Small groups have wide intervals.",
        "A gap is the distance between the highest and lowest group, in percentage points. A ratio is the lowest "
        "rate divided by the highest; 1 means equal.",
        "A finding names the pair of groups with the best evidence of a gap, and allows for having looked at every "
        "pair. The tables name the most extreme pair, which may be two small groups.",
        *(f"{capital(family)}: {FAMILIES[family]}" for family in families),
    ]
    return Section(
        "How to read this", [Items(reading), Section("What each rate means", [Items(definitions)], folded=True)]
    )
