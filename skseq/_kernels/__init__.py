"""numba kernels. They take and return arrays, and know nothing of estimators or frames."""
