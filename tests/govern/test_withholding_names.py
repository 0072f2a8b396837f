"""Withholding knows records by the names of their classes, so a renamed class must not slip past it."""

import ast
import re
from pathlib import Path

import evenhand

SOURCE = Path(evenhand.__file__).parent


def test_every_record_that_a_rule_names_exists():
    classes = {name for path in SOURCE.rglob("*.py") for name in re.findall(r"^class (\w+)", path.read_text(), re.M)}
    nodes = [node for path in SOURCE.glob("govern/withholding/*.py") for node in ast.walk(ast.parse(path.read_text()))]
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    named = {text for text in texts if re.fullmatch(r"[A-Z][a-z]+([A-Z][a-z]+)*", text)}
    assert "LimitCheck" in named
    assert named - classes == set()
