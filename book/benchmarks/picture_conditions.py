"""The paper's pictures under three conditions, which leave less and less to their size and scenery.

"original size" is the files as they are. At the "backgrounds' size" each object's picture is scaled
to the area of a background that is drawn at random. In "boxes" each object is cut out along its box
in ImageData.mat, and each background is cut to the proportions of a random box. The object is then
scaled as if it had been cut from a random background, so both classes have the same shapes.
"""

from functools import partial

import joblib
import numpy as np
from PIL import Image
from scipy import io
from scipy.spatial.distance import cdist
from svm2k.images import _halves as halves
from svm2k.images import _keypoints as keypoints
from svm2k.images import load_bundled, load_task, read_grey
from svm2k.images._collections import class_folders, match_class
from svm2k_book.recipes import learn_vocabulary

from two_view_tasks import data_folder

ORIGINAL, SCALED, BOXES = CONDITIONS = ("original size", "backgrounds' size", "boxes")


def pictures(name, condition):
    """Yield the grey picture of each row of the class's task."""
    task, folders = load_task(name), class_folders(data_folder() / "fergus2003")
    folder = folders[match_class(name, folders)]
    boxes = dict(zip(load_bundled(name).files, read_boxes(folder), strict=True))
    aspects = [(right - left) / (bottom - top) for left, top, right, bottom in boxes.values()]
    background_shapes = task.sizes[task.y < 0]
    rng = np.random.default_rng(0)
    for file, label in zip(task.files, task.y, strict=True):
        is_object = label > 0
        grey = read_grey((folder if is_object else folders["background"]) / file).astype(np.float32)
        if condition == SCALED and is_object:
            yield keypoints.with_area(grey, rng.choice(background_shapes).prod())
        elif condition == BOXES and is_object:
            yield cut_out(grey, boxes[file], rng.choice(background_shapes))
        elif condition == BOXES:
            yield central_window(grey, rng.choice(aspects))
        else:
            yield grey


def read_boxes(folder):
    """The left, top, right and bottom of each file's box. The corners were clicked one by one."""
    corners = io.loadmat(folder / "ImageData.mat")["SubDir_Data"]
    x, y = corners[0::2] - 1, corners[1::2] - 1  # MATLAB counts pixels from 1.
    return np.column_stack([x.min(axis=0), y.min(axis=0), x.max(axis=0) + 1, y.max(axis=0) + 1])


def window_shape(shape, aspect):
    """The height and width of the largest window of this aspect ratio in a picture."""
    height, width = shape
    return round(min(height, width / aspect)), round(min(width, height * aspect))


def central_window(grey, aspect):
    height, width = window_shape(grey.shape, aspect)
    top, left = (grey.shape[0] - height) // 2, (grey.shape[1] - width) // 2
    return grey[top : top + height, left : left + width]


def cut_out(grey, box, background_shape):
    left, top, right, bottom = box
    height, width = window_shape(background_shape, (right - left) / (bottom - top))
    within_picture = np.clip(box, 0, np.tile(grey.shape[::-1], 2))
    resized = Image.fromarray(grey).resize(
        (width, height), Image.Resampling.BICUBIC, tuple(within_picture)
    )
    return np.asarray(resized).clip(0, 1)


def describe_condition(condition, classes, local_descriptors=keypoints.local_descriptors):
    """For each class, what its task's rows give: word counts, least distances, and more.

    The original pictures keep the words that ship with svm2k. Each other condition learns words
    from its own pictures, in the same way.
    """
    descriptors, described = {}, {}
    for name in classes:
        greys = list(pictures(name, condition))
        descriptors[name] = list(map(local_descriptors, greys))
        described[name] = {
            "sizes": np.array([grey.shape for grey in greys]),
            "sharpness": np.array(list(map(halves.sharpness, greys))),
        }
        if condition == BOXES:
            described[name]["halves"] = as_views(map(halves.describe, greys))
    if condition == ORIGINAL:
        words = keypoints.vocabulary()
    else:
        words = learn_vocabulary([pair for own in descriptors.values() for pair in own])
    for name, own in descriptors.items():
        described[name]["counts"] = as_views(words.count(*pair) for pair in own)
        distances = as_views(least_distances(words, *pair) for pair in own)
        described[name]["least distance"] = list(map(in_common_units, distances))
    return described


def cached_describe_condition(folder):
    """`describe_condition`, with its results kept in `folder`.

    Each picture's descriptors are kept too, because the classes share their backgrounds.
    """
    memory = joblib.Memory(folder, verbose=0)
    describe = memory.cache(describe_condition, ignore=["local_descriptors"])
    return partial(describe, local_descriptors=memory.cache(keypoints.local_descriptors))


def as_views(rows):
    return [np.array(view) for view in zip(*rows, strict=True)]


def least_distances(words, sift, moments):
    """For each word, its distance to the nearest descriptor of the picture; infinite if none."""
    pairs = (sift, words.sift_words), (moments / words.moment_scale, words.moment_words)
    return [cdist(found, own).min(axis=0, initial=np.inf) for found, own in pairs]


def in_common_units(distances):
    """Bring a view to unit variance, since the two descriptors' distances differ a hundredfold.

    A picture with no interest point is put as far from each word as the farthest other picture.
    """
    is_finite = np.isfinite(distances)
    distances = np.where(is_finite, distances, distances.max(axis=0, where=is_finite, initial=0))
    distances -= distances.mean(axis=0)
    return distances / np.sqrt(distances.var(axis=0).sum())
