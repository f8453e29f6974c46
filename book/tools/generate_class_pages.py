"""Write the book's page for each class from the template that ships in the package.

python book/tools/generate_class_pages.py
"""

from pathlib import Path

import nbformat
from svm2k._utils.files import atomic_write
from svm2k.experiment._notebook import fill_template

CLASSES = ("airplanes", "faces", "motorbikes")
PAGES = Path(__file__).resolve().parents[1] / "appendices" / "classes"


def main() -> None:
    from refresh_notebooks import refresh

    for name in CLASSES:
        path = PAGES / f"{name}.ipynb"
        atomic_write(path, nbformat.writes(fill_template({"name": name})))
        refresh(path)


if __name__ == "__main__":
    main()
