"""What SVM2KCV tries, how it scores that on held-out rows, and how it averages the best."""
