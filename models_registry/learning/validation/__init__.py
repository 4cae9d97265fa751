"""Splits, metrics and statistical tests on arrays. See docs/training.md."""
