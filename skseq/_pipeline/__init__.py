"""Forecasts through the steps of a Pipeline, in the units of its raw columns."""
