"""Wrap any classifier as a `Predictor` with calibration, intervals, explanations and rules."""
