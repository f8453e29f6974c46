"""The frozen recipe "halves" and its settings on five classes of Caltech 101, over 50 splits.

    SVM2K_DATA=DATA python book/benchmarks/caltech101.py

DATA holds caltech101, as `svm2k download` leaves it. The images are by F.-F. Li, M. Andreeto,
M. Ranzato and P. Perona, doi:10.22002/D1.20086.
"""

from dataclasses import asdict

import pandas as pd
from svm2k.experiment import Settings, collect_splits
from svm2k.images import extract_table, make_task
from svm2k_book import save_benchmark, sized

from two_view_tasks import data_folder

CLASSES = sized(("airplanes", "Faces", "Motorbikes", "watch", "Leopards"), ("watch",))
BACKGROUND, SEEDS = sized("BACKGROUND_Google", "Leopards"), sized(range(50), [0])


def main():
    collection, settings = data_folder() / "caltech101", Settings()
    background, rows, counts = extract_table(collection / BACKGROUND), [], {}
    for name in CLASSES:
        task = make_task(extract_table(collection / name), background)
        counts[name] = [(task.y > 0).sum(), (task.y < 0).sum()]
        rows.append(collect_splits(task, SEEDS, settings))
    notes = {"recipe": background.recipe, "images": counts, **asdict(settings)}
    save_benchmark("caltech101", pd.concat(rows).drop(columns="data").round(4), **notes)


if __name__ == "__main__":
    main()
