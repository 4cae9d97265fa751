"""Validation metrics, model comparisons, activation checks, verdicts, charts and labels."""
