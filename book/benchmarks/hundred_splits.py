"""Table 1 over split seeds 0 to 99, from the bundled features.

python book/benchmarks/hundred_splits.py [keypoints] [halves]
"""

import sys
from dataclasses import asdict

import pandas as pd
from svm2k.experiment import Settings, collect_splits
from svm2k.images import load_task
from svm2k_book import save_benchmark, sized

CLASSES, SEEDS = sized(("airplanes", "faces", "motorbikes"), ("faces",)), sized(range(100), [0])


def main():
    for features in sys.argv[1:] or ("keypoints", "halves"):
        settings, tasks = Settings.for_features(features), [load_task(n, features) for n in CLASSES]
        rows = pd.concat([collect_splits(task, SEEDS, settings) for task in tasks]).round(4)
        notes = {"data": {task.name: task.fingerprint for task in tasks}, **asdict(settings)}
        save_benchmark(f"hundred-{features}", rows.drop(columns="data"), **notes)


if __name__ == "__main__":
    main()
