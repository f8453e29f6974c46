"""Each way in which the paper could have scored its vote, which is 0 where the views differ."""

import numpy as np


def percent(is_right):
    return 100 * np.mean(is_right)


VOTE_SCORINGS = {
    "wrong": lambda votes, y: percent(votes == y),
    "half right": lambda votes, y: percent((1 + votes * y) / 2),
    "background": lambda votes, y: percent(np.where(votes > 0, 1, -1) == y),
    "object": lambda votes, y: percent(np.where(votes < 0, -1, 1) == y),
    "left out": lambda votes, y: percent((votes == y)[votes != 0]),
}


def accuracy_without(n_left_out, scores, y):
    """The accuracy of one classifier that may leave out the rows of which it is least sure."""
    kept = np.argsort(np.abs(scores))[n_left_out:]
    return percent(np.sign(scores[kept]) == y[kept])
