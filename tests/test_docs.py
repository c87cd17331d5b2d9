"""The manual's examples run, its commands parse, and its links lead somewhere."""

import re
import shlex

import pytest

from recatvton_core.cli import main as core
from recatvton_train.cli import main as train
from support.models import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = {"recatvton": core, "recatvton-train": train}


def blocks(page, marker):
    return re.findall(rf"^```{marker}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(block):
    lines = (shlex.split(line, comments=True) for line in re.split(r"&&|\n", block))
    return [(PROGRAMS[words[0]], words[1:]) for words in lines if words and words[0] in PROGRAMS]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
    for program, arguments in commands("\n".join(blocks(page, "sh tested"))):
        assert program.main(arguments) == 0
    for code in blocks(page, "python tested"):
        assert core.main(["demo"]) == 0
        exec(code, {})
    for program, arguments in commands("\n".join(blocks(page, "sh"))):
        monkeypatch.setattr(program, "run_command", lambda parser, words: parser.parse_args(words))
        assert program.main(arguments).run
