"""The manual's pages, taken apart."""

import re
import shlex
import textwrap
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SHELLS = ("sh", "bash", "console")

_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_SOURCES = {"injections", "campaign", "semi_analytic"}


def blocks(page):
    """Each fenced block's language and text."""
    found = _BLOCK.findall(PAGES[page].read_text(encoding="utf-8"))
    return [(language, textwrap.dedent(text)) for _, language, text in found]


def prose(path):
    return _BLOCK.sub("", path.read_text(encoding="utf-8"))


def anchors(path):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(language, text):
    """The words of each command of a shell block."""
    lines = text.replace("\\\n", " ").splitlines()
    if language == "console":
        lines = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    parts = (part for line in lines for part in line.split(" && "))
    return [words for part in parts if (words := shlex.split(part, comments=True))]


def file_named(text):
    """The file that a block's first line says it is."""
    named = re.match(r"# (\w+\.(?:toml|py))\b", text)
    return named and named[1]


def edited(study, text):
    """A study with a block's keys added. Another kind of selection replaces its own."""

    def merged(table, changes):
        return table | {
            key: merged(table[key], value) if isinstance(value, dict) and key in table else value
            for key, value in changes.items()
        }

    changes = tomllib.loads(text)
    if changes.get("selection", {}).keys() & _SOURCES - study["selection"].keys():
        study = study | {"selection": {}}
    return merged(study, changes)
