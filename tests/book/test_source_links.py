"""Each class and function of the API page links to its source."""

from bs4 import BeautifulSoup


def test_every_entry_links_to_its_own_definition(site):
    folder = site / "book" / "reference"
    page = BeautifulSoup((folder / "api.html").read_text(encoding="utf-8"), "html.parser")
    entries = page.select("dl.py.class > dt, dl.py.function > dt")
    assert {"svm2k.SVM2K", "svm2k.SVM2KCV"} <= {entry["id"] for entry in entries}
    for entry in entries:
        link = entry.select_one("a:has(.viewcode-link)")
        assert link, entry["id"]
        file, anchor = link["href"].split("#")
        assert anchor == entry["id"].rpartition(".")[2]
        assert f'id="{anchor}"' in (folder / file).read_text(encoding="utf-8")
