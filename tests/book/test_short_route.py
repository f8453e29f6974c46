"""The opening page's route through the book in one hour leads to real sections."""

import re
from pathlib import Path

import nbformat

BOOK = Path(__file__).parents[2] / "book"
CHAPTERS = sorted((BOOK / "chapters").glob("[0-9]*"))


def prose(page):
    if page.suffix == ".md":
        return page.read_text(encoding="utf-8")
    cells = nbformat.read(page, as_version=4).cells
    return "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def test_the_short_route_names_sections_that_exist():
    route = prose(BOOK / "index.ipynb").partition("in one hour")[2].partition("\n#")[0]
    named = [
        (CHAPTERS[int(number) - 1], title)
        for number, rest in re.findall(r"`Chapter (\d+) <(.*)", route)
        for title in re.findall(r'"(.+?)"', rest)
    ]
    assert named
    assert [title for chapter, title in named if f"## {title}\n" not in prose(chapter)] == []
