"""The examples in the README and the guides run as they are printed."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs" / "guides").glob("*.md"))]
BLOCK = re.compile(r"(<!-- [^\n]* -->)?\n+```(\w+)\n(.*?)\n```", re.DOTALL)
LINK = re.compile(r"\]\(([^)#:]+)(?:#[^)]*)?\)")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, ran = {"__name__": "__main__"}, 0
    for note, language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if saved := re.fullmatch(r"<!-- file: (\S+) -->", note):
            Path(saved[1]).write_text(code, encoding="utf-8")
        elif note != "<!-- not run -->" and language == "python":
            exec(compile(code, page.name, "exec"), names)
            ran += 1
        elif note != "<!-- not run -->" and language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if words := shlex.split(line, comments=True):
                    assert words[0] == "htekit"
                    status, _, errors = command(*words[1:])
                    assert status == 0, errors
                    ran += 1
    assert ran


def test_links_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
    links = [page.parent / to for page in pages for to in LINK.findall(page.read_text("utf-8"))]
    assert links
    assert [link for link in links if not link.exists()] == []
