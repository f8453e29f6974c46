"""Store a pipeline and a feature table under the keypoints of release dd8c324.

Run it with that release installed: python tests/storage/make_keypoint_fixture.py
"""

import gzip
import pickle
import tempfile
from pathlib import Path

import skimage.data
from PIL import Image
from sklearn.pipeline import make_pipeline

from svm2k import SVM2K
from svm2k.images import PictureViews, extract_table

FIXTURE = Path(__file__).with_name("keypoints.pickle.gz")


def write_pictures(folder):
    """Four crops of bricks, and four of gravel."""
    files = []
    for name in ("brick", "gravel"):
        for top in range(0, 400, 100):
            files.append(Path(folder, f"{name}-{top}.png"))
            Image.fromarray(getattr(skimage.data, name)()[top : top + 80, :112]).save(files[-1])
    return files


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        files = write_pictures(scratch)
        pipeline = make_pipeline(PictureViews("keypoints"), SVM2K(kernel="linear", C_eta=1e-4))
        pipeline.fit(files, [1, 1, None, None, 0, 0, None, None])
        stored = {
            "pipeline": pickle.dumps(pipeline),
            "scores": pipeline.decision_function(files).tolist(),
            "table": extract_table(scratch, features="keypoints").to_bytes(),
        }
    FIXTURE.write_bytes(gzip.compress(pickle.dumps(stored), mtime=0))
