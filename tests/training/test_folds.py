import numpy as np
import pytest

from svm2k._data.labels import read_labels
from svm2k._training.cross_validation import deal_folds


@pytest.mark.parametrize("seed", range(30))
def test_folds_keep_groups_whole_and_train_on_every_class(seed):
    rng = np.random.RandomState(seed)
    y = rng.choice([0, 1, 2, np.nan], 60, p=[0.4, 0.15, 0.05, 0.4])
    groups = rng.randint(rng.choice([4, 12, 40]), size=60)
    labels = read_labels(y)
    folds = deal_folds(labels, groups, 3, rng)
    tested = [row for fold in folds for row in fold.test]
    assert len(set(tested)) == len(tested) > 0
    assert labels.is_labeled[tested].all()
    for train, test in folds:
        assert train.tolist() == np.flatnonzero(~np.isin(groups, groups[test])).tolist()
        assert np.isin(labels.classes, y[train]).all()
