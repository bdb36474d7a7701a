"""Fitted models and inference. Other packages run a model through ``FittedModel``."""
