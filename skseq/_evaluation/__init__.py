"""Forecasting and evaluation functions for a regressor, a Pipeline or a fitted search."""
