"""The EEO-1 categories, and the usual ways of writing them. Whatever is not plainly one of them is left unread."""

import re

from evenhand.data.values import fold

FEMALE, MALE = "Female", "Male"
HISPANIC = "Hispanic or Latino"
NOT_HISPANIC = "Not Hispanic or Latino"
WHITE = "White"
BLACK = "Black or African American"
PACIFIC = "Native Hawaiian or Pacific Islander"
ASIAN = "Asian"
NATIVE = "Native American or Alaska Native"
SEVERAL = "Two or More Races"
UNKNOWN = "Unknown"

SEXES = (MALE, FEMALE)
RACES = (HISPANIC, WHITE, BLACK, PACIFIC, ASIAN, NATIVE, SEVERAL)

Answers = frozenset[str]
"""The categories that one cell names. It is empty where the cell says nothing."""

_SEXES = {
    **dict.fromkeys(["f", "female", "females", "woman", "women"], FEMALE),
    **dict.fromkeys(["m", "male", "males", "man", "men"], MALE),
}
_LATINO = r"(hispanic|latin(o ?/ ?a|a ?/ ?o|[oaxe])|spanish origin)"
_PHRASES = {
    NOT_HISPANIC: rf"(no,? )?(not|non) ?(of )?{_LATINO}(( ?[,/] ?|,? n?or | ){_LATINO})*( origin)?",
    HISPANIC: rf"(yes,? )?({_LATINO}( origin)?|mexican( american)?|chican[oa]|puerto rican|cuban)",
    SEVERAL: r"(two|2) ?(or more|\+)( races)?|(multi|bi) ?racial|multiple races|mixed race|more than one race",
    PACIFIC: r"(native )?hawaiian|(other )?pacific island(er)?|nho?pi|samoan|chamorro|guamanian",
    NATIVE: r"american indian|native american|alaskan? native|native alaskan|ai ?/? ?an",
    BLACK: r"black|african american|afro american",
    ASIAN: r"((south|east|southeast|other) )?asian( american| indian)?|chinese|filipino|japanese|korean|vietnamese",
    WHITE: r"white|caucasian",
}
_PATTERNS = {category: re.compile(rf"\b({phrase})(?!\w)") for category, phrase in _PHRASES.items()}
_BETWEEN = re.compile(r"([\s,;/|&+()\[\]'\"]|\b(and|or|alone|only|united states of america)\b)*")
_ASIAN_OR_PACIFIC = re.compile(r"asian( american)?( ?[/&] ?| or | and | )(other )?(pacific|native hawaiian)")
"""Older forms have one box for both, so this need not be a person of two races."""
_AROUND_A_FLAG = re.compile(r"\b(race|ethnicity|ethnic|eeo1?|is|are you|flag|applicant|candidate)\b|[:?]")


def sex_in(text: str) -> Answers | None:
    """The sex that a cell names, or None if that is not clear."""
    sex = _SEXES.get(_words(text))
    return None if sex is None else frozenset([sex])


def races_in(text: str) -> Answers | None:
    """The races and the ethnicity that a cell names, or None if any part of it is not clear.

    >>> sorted(races_in("Caucasian; Asian (Non-Hispanic)"))
    ['Asian', 'Not Hispanic or Latino', 'White']
    >>> races_in("Asian/Pacific Islander"), races_in("Non-white")
    (None, None)
    """
    rest = _words(text)
    if _ASIAN_OR_PACIFIC.search(rest):
        return None
    found = set()
    for category, pattern in _PATTERNS.items():
        rest, times = pattern.subn(" ", rest)
        if times:
            found.add(category)
    if not found or not _BETWEEN.fullmatch(rest) or {HISPANIC, NOT_HISPANIC} <= found:
        return None
    is_a_list = re.search(r"[,;|]", rest)
    if len(found - {NOT_HISPANIC}) > 1 and re.search(r"\bor\b", rest) and not is_a_list:
        return None  # "White or Asian" is one or the other.
    return frozenset(found)


def ethnicity_in(text: str) -> Answers | None:
    """Whether a cell says Hispanic or Latino, or says not. None if it says anything else."""
    found = races_in(text)
    return found if found is not None and found <= {HISPANIC, NOT_HISPANIC} else None


def asked_by(column: str) -> Answers | None:
    """What a yes means in a column with a name such as "race_asian" or "Hispanic?"."""
    return races_in(_AROUND_A_FLAG.sub(" ", _words(column)))


def category_of(answers: Answers) -> str | None:
    """One person's race and ethnicity category. Hispanic or Latino takes precedence over any race."""
    if HISPANIC in answers:
        return HISPANIC
    races = answers - {NOT_HISPANIC}
    if len(races) > 1:
        return SEVERAL
    return next(iter(races), None)


def _words(text: str) -> str:
    return " ".join(re.sub(r"[-–_.]", " ", fold(text)).split())
