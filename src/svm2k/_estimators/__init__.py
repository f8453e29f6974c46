"""SVM2K, SVM2KCV and LabeledKFold: the scikit-learn interface."""
