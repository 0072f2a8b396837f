"""Write docs/api.md from the docstrings: `python docs/build_api.py`. A test keeps it current."""

import inspect
import re
import textwrap
from pathlib import Path

import evenhand
from evenhand import metrics, mitigate, ranking
from evenhand.result import Result

PAGE = Path(__file__).with_name("api.md")


def signature(name, thing):
    """The call without its annotations, wrapped."""
    parameters = [
        p.replace(annotation=p.empty) for p in inspect.signature(thing).parameters.values() if p.name != "self"
    ]
    return textwrap.fill(f"{name}{inspect.Signature(parameters)}", 110, subsequent_indent="    ")


def prose(thing):
    """A NumPy-style docstring as Markdown."""
    summary, *sections = re.split(r"^(\w+)\n-{4,}\n", inspect.getdoc(thing) or "", flags=re.M)
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```text\n{body.strip()}\n```")
            continue
        lines = []
        for item in re.split(r"\n(?=\S)", body.strip()):
            head, _, text = item.partition("\n")
            name, _, kind = head.partition(" : ")
            lines.append(f"- `{name}`" + f" ({kind})" * bool(kind) + f": {' '.join(text.split())}" * bool(text))
        parts.append(f"{title}:\n\n" + "\n".join(lines))
    return "\n\n".join(parts)


def members(kind):
    """The public methods and properties that Evenhand defines, less those of every result."""
    bases = [
        base
        for base in kind.__mro__
        if base.__module__.startswith("evenhand") and (base is kind or not issubclass(base, Result))
    ]
    for name in dict.fromkeys(name for base in bases for name in vars(base)):
        member = inspect.getattr_static(kind, name)
        called = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
        if (
            name[0] != "_"
            and name != "model_post_init"
            and (called or hasattr(member, "fget") or hasattr(member, "attrname"))
            and getattr(kind, name).__doc__
        ):
            if name == "fit" and kind.__name__ != "GroupThresholds":
                yield f"**`{signature(name, kind.fit)}`**: {inspect.getdoc(kind.fit).splitlines()[0]}"
            else:
                yield (
                    f"**`{' '.join(signature(name, getattr(kind, name)).split()) if called else name}`**: "
                    f"{prose(getattr(kind, name))}"
                )


def entry(name, thing):
    made_by_users = inspect.isfunction(thing) or not (
        issubclass(thing, Result | Exception) or hasattr(thing, "model_fields") or name in ("Tally", "Certificate")
    )
    parts = [f"### {name}", *([f"```text\n{signature(name, thing)}\n```"] if made_by_users else []), prose(thing)]
    return [*parts, *(members(thing) if inspect.isclass(thing) else ())]


def page():
    parts = [
        "# API reference",
        "Built from the docstrings by `python docs/build_api.py`.",
        "## Every result",
        *entry("Result", Result),
    ]
    for module in (evenhand, metrics, mitigate, ranking):
        things = {name: getattr(module, name) for name in module.__all__}
        things = {name: thing for name, thing in things.items() if inspect.isfunction(thing) or inspect.isclass(thing)}
        alike = {
            name: thing
            for name, thing in things.items()
            if inspect.isfunction(thing) and "<locals>" in inspect.unwrap(thing).__code__.co_qualname
        }
        parts.append(f"## {module.__name__}")
        calls = {name: signature("f", thing) for name, thing in alike.items()}
        for call in sorted(set(calls.values())):
            parts += [
                f"```text\n{call}\n```",
                "\n".join(f"- `{n}`: {alike[n].__doc__}" for n in alike if calls[n] == call),
            ]
        for name in sorted(things.keys() - alike.keys(), key=lambda name: (name.lower(), name[0].isupper())):
            parts += entry(name, things[name])
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
