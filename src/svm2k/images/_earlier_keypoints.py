"""The keypoints under the words that were learned from a scaled copy of part of the collection.

Stored feature tables name this recipe, and a stored pipeline needs it to predict as it did.
"""

from numpy.typing import NDArray

from svm2k.images import _keypoints as keypoints

FINGERPRINT = "0f628148fa13529a"
_WORDS_FILE = keypoints.WORDS_FILE.with_name("keypoint_words_partial.npz")
_MOST_PIXELS = 600_000


def describe(grey: NDArray) -> tuple[NDArray, NDArray]:
    descriptors = keypoints.local_descriptors(keypoints.within_area(grey, _MOST_PIXELS))
    return keypoints.vocabulary(_WORDS_FILE).count(*descriptors)
