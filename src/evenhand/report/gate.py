"""The layout of a gate's verdict."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evenhand.errors import listing, plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import by_name, group_name
from evenhand.parts import Json
from evenhand.report.blocks import Block, Document, Items, Only, Plot, Section, Table, Text
from evenhand.report.phrasing import capital, notes, provenance
from evenhand.report.plots import GREY, ORANGE, draw_intervals, label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEADLINES = {
    "pass": "Pass: every binding limit is met.",
    "fail": "Fail: a binding limit is broken.",
    "inconclusive": "Inconclusive: the evidence does not show that every binding limit is met.",
}
_BOUNDS = ("min_ratio", "max_difference", "min_value", "max_value")


def layout(data: Json) -> Document:
    """The verdict, each limit as a sentence, and the board."""
    review = data["review"]
    blocks: list[Block] = [headline(data, review), Section("Limits", limit_blocks(data))]
    if review:
        blocks.append(Section("Review", board_blocks(review)))
    elif dissents := data.get("dissents"):
        said = [f"{capital(one['role'])}: {one['by']} dissented on {one['date']}: {one['note']}" for one in dissents]
        blocks.append(Section("Review", [Text("The policy does not require a review."), Items(said)]))
    subtitle = f"{data['model']}, on {plural(data['n'], 'person', 'people')}, on {data['date']}."
    return Document("Release gate", subtitle, [*blocks, *notes(data), Only("page", [provenance(data)])])


def headline(gate: Json, board: Json | None) -> Text:
    """The gate's verdict and its cause, with what the verdict leaves out."""
    found, review = gate["verdict"], gate["review"]
    counted = {check["verdict"] for check in gate["limits"] if check["counts"]}
    said = [HEADLINES[found]]
    if review and review["verdict"] == found != "pass" and found not in counted:
        said = [
            "Fail: a member of the board dissents."
            if found == "fail"
            else "Inconclusive: the board's approval is not complete and current.",
            *["Every binding limit is met."] * (counted == {"pass"}),
        ]
    for words, waived in (("Broken, but only watched", False), ("Broken, but waived", True)):
        broken = [
            f"{title_of(c['name'])} by {by_name(c['by'])}"
            for c in gate["limits"]
            if c["verdict"] == "fail" and not c["counts"] and c["waived"] == waived
        ]
        if broken:
            said.append(f"{words}: {listing(broken)}.")
    roles = board["roles"] if board else []
    dissent = gate.get("dissents") or any(role["status"] == "dissent" or role.get("superseded") for role in roles)
    if dissent and found != "fail":
        said.append("A dissent is on record.")
    return Text(" ".join(said), found)


def check_name(check: Json) -> str:
    """A limit and its comparison."""
    return f"{capital(title_of(check['name']))} by {by_name(check['by'])}"


def limit_blocks(gate: Json) -> list[Block]:
    """Each check in words, and against its limit in a plot."""
    items = []
    for check in gate["limits"]:
        standing = " (waived)" if check["waived"] else "" if check["binding"] else " (only watched)"
        small = listing((f"{group_name(g['group'])} ({g['n']:,})" for g in check["too_small"]), 30)
        items.append(
            f"{check_name(check)}{standing}: {check['verdict']}. {check['text']}"
            + f" Too small to judge: {small}." * bool(small)
        )
    blocks: list[Block] = [Items(items), _plot(gate["limits"][:12])]
    if gate["settings"]["judge"] == "point":
        blocks.insert(
            0,
            Text("This policy judges by the point estimate, so chance alone can pass or fail a model.", "inconclusive"),
        )
    return blocks


def _plot(checks: Sequence[Json]) -> Plot:
    def draw(figure: "Figure") -> None:
        for axes, check in zip(figure.subplots(len(checks), 1, squeeze=False)[:, 0], checks, strict=True):
            kind = next(key for key in _BOUNDS if key in check)
            draw_intervals(axes, [check["estimate"]])
            axes.axvline(check[kind], color=ORANGE, linestyle="--")
            left, right = axes.get_xlim()
            left, right = (
                min(left - 0.05, 0.6 if kind == "min_ratio" else 0),
                max(right + 0.02, 1.0 * (kind == "min_ratio")),
            )
            axes.axvspan(
                *((left, check[kind]) if kind.startswith("min") else (check[kind], right)),
                color=GREY,
                alpha=0.15,
                linewidth=0,
            )
            axes.set_xlim(left, right)
            axes.set_yticks([0], [label(check_name(check), 44)])

    return Plot(
        draw,
        "Each dot is the measured value and its bar the interval. The dashed line is the limit, and the grey side "
        "breaks it.",
        0.2 + 0.65 * len(checks),
    )


def board_blocks(board: Json) -> list[Block]:
    """Where each role stands."""
    words = {"approve": "approved", "conditions": "approved with conditions"}
    rows = [
        [
            capital(r["role"]),
            words.get(r["status"], r["status"]),
            *(r[key] or "" for key in ("by", "date", "next_review")),
        ]
        for r in board["roles"]
    ]
    said = [f"{capital(role['role'])}: {role['note']}" for role in board["roles"] if role["note"]]
    said += [
        f"{capital(role['role'])}, superseded: {old['by']} dissented on {old['date']}"
        f"{'' if old['same_version'] else ', on another policy, model or evidence'}: {old['note']}"
        for role in board["roles"]
        for old in role.get("superseded", [])
    ]
    return [
        Text(board["text"]),
        Table(["Role", "Status", "By", "Date", "Next review"], rows, labels=5),
        *[Items(said)] * bool(said),
    ]
