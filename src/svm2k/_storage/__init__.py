"""What a saved estimator holds, its format version, and the migrations from earlier formats."""
