"""Two jobs against one, for feature extraction and for the batch. Needs SVM2K_DATA.

Every timing is of a fresh process with an empty cache and output folder, so it includes starting
Python, the workers and the notebooks' kernels. Each process has one BLAS thread.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import pandas as pd
from svm2k_book import save_benchmark, sized

from two_view_tasks import data_folder

EXTRACT = """
import sys
from svm2k.images import extract_table
extract_table(sys.argv[1], jobs=int(sys.argv[2]), cache="cache")
"""


def seconds(*arguments: str) -> float:
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | one_thread,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, nargs="+", default=sized([10], []))
    counts = parser.parse_args().splits
    images = (data_folder() / sized("fergus2003/background", "caltech101/Leopards")).resolve()

    batch = ["-m", "svm2k", "reproduce", "--quiet", "-p", "n_splits"]
    cases = {"Features of the 900 backgrounds": ["-c", EXTRACT, str(images)]}
    cases |= {f"Batch of 3 classes, {n} splits": [*batch, str(n), "--jobs"] for n in counts}
    if counts:
        seconds(*batch, "1", "--classes", "faces")  # fills the compiler's and the disk's caches

    rows = []
    for case, command in cases.items():
        one, two = seconds(*command, "1"), seconds(*command, "2")
        rows.append({"case": case, "one_job_s": one, "two_jobs_s": two, "speedup": one / two})
        print(f"{case}: {one:.1f} s on one job, {two:.1f} s on two, {one / two:.2f} times")
    save_benchmark("parallel", pd.DataFrame(rows), repeats=1)


if __name__ == "__main__":
    main()
