"""JUnit XML, which every CI server can show."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from evenhand.govern.judging import Verdict


@dataclass(frozen=True)
class Case:
    """One verdict. Anything but a pass is a failure if it `counts`, and is otherwise skipped."""

    title: str
    verdict: Verdict
    counts: bool
    text: str


def junit_xml(suite_name: str, cases: Sequence[Case]) -> str:
    """One suite of cases."""
    name = _xml_safe(suite_name)
    missed = [case for case in cases if case.verdict != "pass"]
    failures = sum(case.counts for case in missed)
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites,
        "testsuite",
        name=name,
        tests=str(len(cases)),
        failures=str(failures),
        errors="0",
        skipped=str(len(missed) - failures),
    )
    for case in cases:
        element = ElementTree.SubElement(suite, "testcase", classname=name, name=_xml_safe(case.title))
        if case.verdict != "pass":
            tag = "failure" if case.counts else "skipped"
            ElementTree.SubElement(element, tag, message=_xml_safe(f"{case.verdict}: {case.text}"))
    return ElementTree.tostring(suites, encoding="unicode") + "\n"


def error_xml(suite_name: str, title: str, text: str) -> str:
    """One suite, whose only case could not run."""
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", name=suite_name, tests="1", failures="0", errors="1", skipped="0"
    )
    case = ElementTree.SubElement(suite, "testcase", classname=suite_name, name=title)
    ElementTree.SubElement(case, "error", message=text)
    return ElementTree.tostring(suites, encoding="unicode") + "\n"


def _xml_safe(text: str) -> str:
    """Text with its control characters, which XML forbids, written as escapes."""
    return "".join(letter if letter.isprintable() else ascii(letter).strip("'") for letter in text)
