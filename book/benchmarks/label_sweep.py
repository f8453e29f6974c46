"""Accuracy and gain against the share of labels, by `svm2k reproduce --sweep`.

python book/benchmarks/label_sweep.py
"""

import tempfile
from pathlib import Path

import pandas as pd
from svm2k import cli
from svm2k.experiment import load_results
from svm2k_book import save_benchmark, sized

COMMAND = sized(
    "svm2k reproduce --features halves --sweep labeled_fraction=0.01,0.02,0.1 -p n_splits 20",
    "svm2k reproduce --sweep labeled_fraction=0.05 -p n_splits 1 --classes faces",
)
METHODS = ("svm_concatenated", "svm2k", "self_training")


def main():
    with tempfile.TemporaryDirectory() as out:
        if cli.main([*COMMAND.split()[1:], "--out", out, "--jobs", "1", "--quiet"]):
            raise SystemExit("The sweep failed.")
        results = [load_results(path) for path in sorted(Path(out).glob("sweep/*/results/*.json"))]
    rows = pd.concat(r.assign(fraction=r.attrs["settings"]["labeled_fraction"]) for r in results)
    kept = rows.loc[
        rows["method"].isin(METHODS), ["fraction", "class", "seed", "method", "accuracy"]
    ]
    save_benchmark("label_sweep", kept.round(4), sweep=COMMAND)


if __name__ == "__main__":
    main()
