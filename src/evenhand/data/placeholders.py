"""The usual ways in which forms and exports say "not known" or "would not say"."""

import re
from typing import Any

from evenhand.data.values import fold


def _any_of(words: str) -> str:
    return "(" + "|".join(word.strip() for word in words.split(",")) + ")"


_MARKS = re.compile(r"[-–—?._/\s]+|n/a|n\.a\.?|\\n|<na>")
_WORDS = _any_of("null, nan, nil, unk, undefined, missing, blank, empty, redacted, withheld, declined?, refused")
_TOLD = _any_of(
    "known, specified, disclosed, reported, stated, answered, available, recorded, declared, provided, given, "
    "applicable, collected, asked, set, indicated, ascertained, obtained, identified, determined, self identified"
)
_WOULD_NOT = _any_of(
    "decline[ds]?, refuse[ds]?, prefer(s|red)? not, rather not, choo?ses? not, elect(s|ed)? not, unable, "
    "(do not|don'?t|does not|did not)( wish| want)?"
)
_TELL = _any_of("know, say, state, answer, respond, disclose, specify, report, provide, share, identify, obtain")
_ABROAD = _any_of("keine angabe, unbekannt, inconnue?, non renseignée?, desconocid[oa], sin datos, onbekend")
_PHRASES = re.compile(
    "|".join(
        [
            rf"((patient|applicant) )?{_WORDS}",
            rf"(un|not ){_TOLD}",
            rf"(information|data) not {_TOLD}\b.*",
            r"no (answer|response|data|information|selection)",
            rf"((i|i'd|patient|applicant) )?(would )?{_WOULD_NOT}( to)? (self )?{_TELL}\b.*",
            _ABROAD,
        ]
    )
)
_PUNCTUATION = re.compile(r"[-_()<>\[\].]")
_BETWEEN_PHRASES = re.compile(r" ?[/,] ?| or ")
_ATTRIBUTE = re.compile(r"^(sex|gender|race|ethnicity|age) | (sex|gender|race|ethnicity|age)$")


def is_placeholder(value: Any) -> bool:
    """Whether a value says that the answer is not known. "NA" and "None" may be answers, so they do not.

    >>> [is_placeholder(text) for text in ("Decline to state", "Unknown/Not reported", "NA", "Other/Unknown")]
    [True, True, False, False]
    """
    text = fold(value).replace("’", "'")
    if _MARKS.fullmatch(text):
        return True
    words = " ".join(_PUNCTUATION.sub(" ", text).split())
    words = _ATTRIBUTE.sub("", words)
    if _PHRASES.fullmatch(words):
        return True
    parts = _BETWEEN_PHRASES.split(words)
    return len(parts) > 1 and all(_PHRASES.fullmatch(part) for part in parts)
