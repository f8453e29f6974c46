"""Rebuild the data that ships in the package: the codebooks, and the feature tables.

    python book/tools/bundle_features.py PATH/TO/fergus2003 halves|keypoints [--codebooks]

Run it after any change to the recipe. k-means is sensitive to rounding, so new codebooks differ
from the shipped ones, and every stored benchmark must then be run again. For the keypoints, each
pass over the pictures takes about an hour of one core, and --codebooks makes two.
"""

import argparse
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from svm2k._utils.files import atomic_write
from svm2k.images import _halves as halves
from svm2k.images import _keypoints as keypoints
from svm2k.images import extract_table, image_files, read_grey
from svm2k.images._tasks import BUNDLED
from svm2k_book.recipes import learn_codebook, learn_vocabulary, training_pictures

FOLDERS = {
    "airplanes": "airplanes_side",
    "faces": "faces",
    "motorbikes": "motorbikes_side",
    "background": "background",
}
CREDIT = (
    "Computed from photographs collected by R. Fergus, P. Perona and A. Zisserman, 'Object class "
    "recognition by unsupervised scale-invariant learning', CVPR 2003."
)


def write_codebooks() -> None:
    pictures = training_pictures()
    arrays = {}
    for name, descriptor in halves.DESCRIPTORS.items():
        grids = np.array([descriptor(picture) for picture in pictures])
        codebook = learn_codebook(grids, **halves.RECIPE["codebook"])
        for part in ("mean", "projection", "words"):
            arrays[f"{name}_{part}"] = getattr(codebook, part).astype(np.float32)
    write_arrays(halves.CODEBOOK_FILE, arrays)


def write_keypoint_words(collection: Path) -> None:
    """Learn from all the collection's interest points, whatever their class."""
    files = [file for folder in FOLDERS.values() for file in image_files(collection / folder)]
    pictures = (keypoints.within_area(read_grey(f), keypoints.RECIPE["most_pixels"]) for f in files)
    words = learn_vocabulary(list(map(keypoints.local_descriptors, pictures)))
    write_arrays(keypoints.WORDS_FILE, vars(words))


def write_arrays(path: Path, arrays: dict) -> None:
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)
    atomic_write(path, content.getvalue())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("collection", type=Path, help="the folder that holds the class folders")
    parser.add_argument("features", choices=list(BUNDLED), help="the recipe")
    parser.add_argument("--codebooks", action="store_true", help="learn the codebooks again too")
    arguments = parser.parse_args()
    collection, recipe = arguments.collection, arguments.features
    if arguments.codebooks and recipe == "halves":
        write_codebooks()
    elif arguments.codebooks:
        write_keypoint_words(collection)
    for name, folder in FOLDERS.items():
        table = extract_table(collection / folder, features=recipe, progress=True)
        replace(table, name=name, credit=CREDIT).save(BUNDLED[recipe] / f"{name}.npz")


if __name__ == "__main__":
    main()
