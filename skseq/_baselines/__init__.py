"""Linear baselines, which the networks start from and correct. ``base.py`` is their interface."""
