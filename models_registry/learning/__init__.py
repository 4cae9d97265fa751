"""Estimators, rules and validation on NumPy arrays, independent of Django and of any disease."""
