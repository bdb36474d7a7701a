"""Training, as functions from ``TrainingData`` to weights.

The entry points are ``fit_replay_model``, ``update_replay_model``, ``fit_multiscale_model`` and
``fit_published_model``.
"""
