"""The benchmarks do not run in the suite, so a name that they import from this project could go unnoticed."""

import ast
import importlib.util
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
SCRIPTS = {path.stem: path for path in sorted(BENCHMARKS.glob("*.py"))}


def names_in_script(path):
    """What a script defines or imports, found without running it."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return defined | imported | assigned


def exists(module, name):
    if module in SCRIPTS:
        return name in names_in_script(SCRIPTS[module])
    if module.partition(".")[0] not in ("evenhand", "simulations"):
        return True
    found = importlib.import_module(module)
    return hasattr(found, name) or (hasattr(found, "__path__") and bool(importlib.util.find_spec(f"{module}.{name}")))


@pytest.mark.parametrize("script", SCRIPTS)
def test_what_a_benchmark_imports_from_the_project_exists(script):
    tree = ast.parse(SCRIPTS[script].read_text(encoding="utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    absent = [
        (node.module, alias.name) for node in imports for alias in node.names if not exists(node.module, alias.name)
    ]
    assert absent == []
