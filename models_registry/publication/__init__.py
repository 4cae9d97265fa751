"""The publication bundle of a model version, and its held-out predictions."""
