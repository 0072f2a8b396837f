"""The layout of an audit."""

from collections import defaultdict
from collections.abc import Sequence

from evenhand.assess.breakdown import headline_metrics
from evenhand.errors import listing, plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.criteria import CRITERIA, FAMILIES
from evenhand.metrics.table import by_name, group_name
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.groups import PAGE_ROWS, TERMINAL_ROWS, group_plot, group_table, reference_table
from evenhand.report.phrasing import capital, notes, points, provenance, ratio, row_name, span, with_interval
from evenhand.result import Json

_LEADING = 5
_MOST_PLOTS = 8


def layout(data: Json) -> Document:
    """Findings first, then each comparison, then what is needed to repeat it."""
    settings = data["settings"]
    parts: dict[tuple[str, ...], dict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
    for table in ("groups", "gaps", "criteria", "comparisons"):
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
        meaning = metric not in explained and data["definitions"].get(metric)
        items.append((finding["text"], f"The {title_of(metric)} is {meaning}.") if meaning else finding["text"])
        explained.add(metric)
    blocks: list[Block] = [Items(items[:_LEADING], numbered=True)] if items else []
    if not any(finding["established"] for finding in data["findings"]):
        blocks.insert(0, Text(_no_finding(data)))
    if rest := items[_LEADING:]:
        blocks.append(Section(plural(len(rest), "more finding"), [Items(rest[:100])], folded=True))
        blocks.append(Only("terminal", [Text(f"{len(rest)} more in the report (--html) and the JSON (--json).")]))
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


def _no_finding(data: Json) -> str:
    first = headline_metrics(list(data["definitions"])) or list(data["definitions"])
    gaps = [gap for gap in data["gaps"] if gap["metric"] == first[0] and len(gap["by"]) == 1]
    if not (measured := [gap for gap in gaps if gap["difference"]["value"] is not None]):
        return f"No gap can be computed. {gaps[0]['difference']['reason']}"
    limits = listing(f"{points(gap['difference']['high'])} points by {gap['by'][0]}" for gap in measured)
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
    groups, names = part["groups"], list(data["definitions"])
    main = headline_metrics(names)[:4]
    others = [name for name in names if name not in main]
    criteria = _criteria_table(data, part["criteria"])
    page: list[Block] = [group_plot(groups, main, data["overall"])] if plotted else []
    table = group_table(groups, main, PAGE_ROWS)
    page += [
        table if len(groups) <= 20 else Section("These rates as a table", [table], folded=True),
        criteria,
    ]
    if part["comparisons"]:
        page.append(reference_table(part["comparisons"], main, PAGE_ROWS))
    detail = [
        _counts_table(groups),
        *(group_table(groups, others[i : i + 6], PAGE_ROWS, main[0]) for i in range(0, len(others), 6)),
    ]
    page.append(
        Section(
            "Counts, other rates and every gap",
            [*detail, _gaps_table(part["gaps"]), *_reasons(groups)],
            folded=True,
        )
    )
    terminal: list[Block] = [group_table(groups, main[: 3 if len(by) == 1 else 1], TERMINAL_ROWS)]
    if len(by) == 1:
        terminal.append(Table(["Criterion", "Gap, points", "Ratio"], [[r[1], *r[-2:]] for r in criteria.rows]))
        terminal += [reference_table(part["comparisons"], main[:1], TERMINAL_ROWS)] if part["comparisons"] else []
    return Section(f"By {by_name(by)}", [Only("page", page), Only("terminal", terminal)])


def _gap_cells(gap: Json) -> list[str]:
    return [
        row_name(gap["lowest"]),
        row_name(gap["highest"]),
        with_interval(gap["difference"], points),
        with_interval(gap["ratio"], ratio),
    ]


def _criteria_table(data: Json, criteria: Sequence[Json]) -> Table:
    rows = []
    for i, entry in enumerate(criteria):
        if entry["criterion"] == "four_fifths" and data["settings"]["favorable"]:
            continue  # It would repeat demographic parity.
        title = capital(CRITERIA[entry["criterion"]].title)
        if entry["favorable"] and not data["settings"]["favorable"]:
            title += f", if {entry['favorable']} is good"
        family = "" if i and criteria[i - 1]["family"] == entry["family"] else capital(entry["family"])
        rows.append([family, title, *_gap_cells(entry)])
    return Table(
        ["Family", "Criterion", "Lowest", "Highest", "Gap, points", "Ratio"],
        rows,
        _left_out(criteria),
        labels=4,
    )


def _gaps_table(gaps: Sequence[Json]) -> Table:
    rows = [[capital(title_of(gap["metric"])), *_gap_cells(gap)] for gap in gaps]
    return Table(["Rate", "Lowest", "Highest", "Gap, points", "Ratio"], rows, _left_out(gaps), labels=3)


def _left_out(gaps: Sequence[Json]) -> str:
    most = max(gap["undefined_for"] for gap in gaps)
    return f"A gap leaves out any group whose rate is undefined (here at most {most:,})." if most else ""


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


def _reasons(groups: Sequence[Json]) -> list[Block]:
    reasons = {
        f"{capital(title_of(name))}: {estimate['reason']}": None
        for entry in groups
        for name, estimate in entry["metrics"].items()
        if estimate["value"] is None
    }
    return [Text("Why some rates are undefined:", "quiet"), Items(list(reasons))] if reasons else []


def _guide(data: Json, level: str) -> Section:
    families = dict.fromkeys(entry["family"] for entry in data["criteria"])
    definitions = [f"{capital(title_of(name))}: {meaning}." for name, meaning in data["definitions"].items()]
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
        "How to read this",
        [Items(reading), Section("What each rate means", [Items(definitions)], folded=True)],
    )
