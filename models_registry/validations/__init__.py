"""Validation of an existing model version on stored records, without training."""
