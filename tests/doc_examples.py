"""Run the examples of a page of the docs, in the current folder.

A page's `python` and `sh` blocks run in order. In a `pycon` block the output must match too.
A shell command must exit with 0, or with the status in a trailing `# exits N`. A block whose fence
has `file=NAME` is saved under that name. `console` blocks, which install or time things, are not run.
"""

import doctest
import re
import subprocess
from pathlib import Path

BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.M | re.S)


def has_examples(text):
    return bool(re.search(r"^```(python|pycon|sh)$", text, re.M))


def run_examples(title, text, *, match_output=True):
    """Raise at the first example that fails. Return the names that the examples defined."""
    names = {"__name__": "example"}
    for language, file, code in BLOCK.findall(text):
        if file:
            Path(file).write_text(code)
        elif language == "python":
            exec(compile(code, title, "exec"), names)
        elif language == "pycon" and not match_output:
            exec(compile(doctest.script_from_examples(code), title, "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, names, title, title, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
            assert not runner.run(test, clear_globs=False).failed, "The output differs."
            names |= test.globs
        elif language == "sh":
            for command in code.replace("\\\n", " ").splitlines():
                run_command(command)
    return names


def run_command(command):
    expected = re.search(r"# exits (\d)", command)
    done = subprocess.run(command, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    status = int(expected[1]) if expected else 0
    assert done.returncode == status, f"{command}\nexited with {done.returncode}\n{done.stdout}{done.stderr}"
