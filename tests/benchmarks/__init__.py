"""Benchmarks against other libraries. Run ``python -m tests.benchmarks --help``."""
