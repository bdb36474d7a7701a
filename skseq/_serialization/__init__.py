"""The saved form of the estimators."""
