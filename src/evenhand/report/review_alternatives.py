"""The alternatives in the board's packet, kept apart from the model that is proposed."""

from typing import TYPE_CHECKING

from evenhand.errors import plural
from evenhand.govern.review import Packet
from evenhand.report.blocks import Block, Only, Section, Text
from evenhand.report.change_words import meaning_of

if TYPE_CHECKING:
    from evenhand.mitigate.comparison import Comparison


def alternatives(packet: Packet) -> Section:
    """What each search tried and chose."""
    blocks = [block for search in packet.searches for block in _search(search, packet)]
    if not blocks:
        advice = Text("List a saved comparison under [review] evidence.")
        blocks = [Text("No search for a less discriminatory alternative is on record."), Only("terminal", [advice])]
    return Section("Alternatives tried", blocks)


def not_the_proposal(search: "Comparison") -> Text:
    """The warning that goes before any figure of a search."""
    return Text(
        f"These are not the proposed model's figures. They come from a search that fitted its own models and measured "
        f"them on {plural(search.test_rows, 'row')} of its own. The proposal's figures are at the top of this packet.",
        "inconclusive",
    )


def doubts_of(search: "Comparison", packet: Packet) -> list[str]:
    """What a board should hear of a search before it decides."""
    if search.choice is None or search.chosen is None:
        return []
    chose = f'The search for an alternative chose "{search.chosen.name}"'
    doubts = []
    if not search.choice.confirmed:
        doubts.append(f"{chose}, but the rows kept back to test it do not confirm that it narrows the gap.")
    if packet.policy.model.candidate not in (None, search.chosen.name):
        doubts.append(f"{chose}, and the proposed model was not built that way.")
    return doubts


def _search(search: "Comparison", packet: Packet) -> list[Block]:
    # The mitigators are slow to import, and most packets have no search.
    from evenhand.report.comparison import candidates_table

    built_as = packet.policy.model.candidate
    sentences = [_chosen(search)]
    if search.chosen and (meaning := meaning_of(search.chosen.name)):
        sentences.append(meaning)
    if built_as is None:
        sentences.append("The policy does not say that the proposed model is any of these candidates.")
    elif search.named(built_as) is None:
        sentences.append("The proposed model is not among the candidates of this search.")
    elif search.chosen and search.chosen.name == built_as:
        sentences.append("The policy says that the proposed model was built as the chosen one was.")
    else:
        sentences.append(f'The policy says that the proposed model was built as "{built_as}", which was not chosen.')
    return [not_the_proposal(search), Text(" ".join(sentences)), candidates_table(search, built_as)]


def _chosen(search: "Comparison") -> str:
    tried = plural(len(search.candidates) - 1, "alternative")
    if search.choice is None or search.chosen is None:
        return f"The search tried {tried}, and chose none."
    confirms = "confirm" if search.choice.confirmed else "do not confirm"
    return (
        f'The search tried {tried}, and chose "{search.chosen.name}". Its held-out rows {confirms} that this narrows '
        "the gap."
    )
