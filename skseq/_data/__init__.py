"""The only reader of X, y and exog."""
