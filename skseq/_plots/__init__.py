"""Displays. Each stores computed values, and its ``plot`` method draws them with matplotlib."""
