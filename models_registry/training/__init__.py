"""The training pipeline: settings, validation plans, fitting and report building."""
