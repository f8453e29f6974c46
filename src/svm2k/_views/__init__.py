"""One view: its kernel function, its Gram matrix, and the test that a matrix is a kernel."""
