"""An invented export from an applicant system, as untidy as real ones are, with a gap planted at one stage.

Everyone in a requisition has the same chances, except that the assessment gives women lower scores.
"""

import datetime
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from evenhand.output import PathLike, replacing
from evenhand.workbook import check_workbook_name

REQUISITIONS = 240
PLANTED_PENALTY = 6
"""The points that the assessment takes from every woman's score."""

_HEADER = (
    *("Applicant ID", "Requisition", "Applied on", "Gender", "Ethnicity", "Race", "Assessment score", "Status"),
    *("Age", "Starting pay"),
)
_WITHDRAWING = 0.04
_PASSING_THE_SCREEN = 0.6
_PASS_MARK = 60
_HIRED_AFTER_INTERVIEW = 0.3
_DECLINED = {"Decline to state": 0.7, "I do not wish to answer": 0.2, "": 0.1}
_SEXES = {
    "Female": {"Female": 0.85, "female": 0.1, "FEMALE ": 0.05},
    "Male": {"Male": 0.85, "male": 0.1, "MALE ": 0.05},
}
_ETHNICITIES = {
    "Not Hispanic or Latino": 0.68,
    "Non-Hispanic": 0.07,
    "Hispanic or Latino": 0.17,
    "Hispanic/Latino": 0.03,
    "Decline to state": 0.05,
}
_RACES = {
    "White": 0.38,
    "Caucasian": 0.05,
    "Black or African American": 0.17,
    "Black": 0.04,
    "Asian": 0.17,
    "Native Hawaiian or Other Pacific Islander": 0.008,
    "American Indian or Alaska Native": 0.012,
    "Two or more races": 0.025,
    "White; Asian": 0.015,
    "Black or African American; White": 0.015,
    "Other": 0.025,
    "Decline to state": 0.08,
    "": 0.01,
}


def write_applicants(path: PathLike, seed: int = 0) -> int:
    """Write the workbook, with title rows above the table and totals below it. Return the number of applicants."""
    import xlsxwriter

    check_workbook_name(path)
    rng = np.random.default_rng(seed)
    rows = list(_applicants(rng))
    rows = [(*row, *_age_and_pay(rng, is_hired=row[-1] == "Hired")) for row in rows]
    with replacing(path) as scratch, scratch.open("wb") as file, tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(file, {"tmpdir": folder, "default_date_format": "mm/dd/yyyy"})
        bold = book.add_format({"bold": True})
        sheet = book.add_worksheet("Applicants")
        sheet.set_column(0, len(_HEADER) - 1, 24)
        sheet.write(0, 0, "Example Company: applicant flow report", bold)
        sheet.write(1, 0, "January to December 2025. Every person in it is invented.")
        sheet.write_row(3, 0, _HEADER, bold)
        for line, row in enumerate(rows, 4):
            sheet.write_row(line, 0, row)
        sheet.write_row(len(rows) + 4, 0, ["Total", len(rows)], bold)
        book.close()
    return len(rows)


def _applicants(rng: np.random.Generator) -> Iterator[tuple[Any, ...]]:
    number = 100_000
    for requisition in range(1, REQUISITIONS + 1):
        opened = datetime.date(2025, 1, 2) + datetime.timedelta(int(rng.integers(330)))
        share_of_women = rng.beta(4, 4)
        usual_score = rng.uniform(55, 67)
        for _ in range(5 + int(rng.lognormal(3.3, 0.7))):
            number += 1
            sex = "Female" if rng.random() < share_of_women else "Male"
            penalty = PLANTED_PENALTY if sex == "Female" else 0
            yield (
                f"A{number}",
                f"REQ-{requisition:03}",
                opened + datetime.timedelta(int(rng.integers(30))),
                _pick(rng, _DECLINED if rng.random() < 0.05 else _SEXES[sex]),
                _pick(rng, _ETHNICITIES),
                _pick(rng, _RACES),
                *_outcome(rng, usual_score - penalty),
            )


def _outcome(rng: np.random.Generator, usual_score: float) -> tuple[int | None, str]:
    """The assessment's score, for those who got that far, and the last status."""
    if rng.random() < _WITHDRAWING:
        return None, _pick(rng, {"Withdrawn": 0.8, "withdrawn": 0.2})
    if rng.random() >= _PASSING_THE_SCREEN:
        return None, "Screened out"
    score = int(np.clip(rng.normal(usual_score, 15), 0, 100))
    if score < _PASS_MARK:
        return score, "Failed assessment"
    return score, "Hired" if rng.random() < _HIRED_AFTER_INTERVIEW else "Not hired"


def _age_and_pay(rng: np.random.Generator, *, is_hired: bool) -> tuple[int, int | None]:
    """Age has no bearing on any stage, and pay depends on nothing else."""
    age = int(rng.integers(21, 63))
    pay = round(int(rng.normal(42_000 + 450 * age, 5000)), -2)
    return age, pay if is_hired else None


def _pick(rng: np.random.Generator, chances: Mapping[str, float]) -> str:
    reach = np.cumsum(list(chances.values()))
    return list(chances)[int(np.searchsorted(reach, rng.random() * reach[-1]))]
