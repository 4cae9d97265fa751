"""The default model: monotone additive logistic regression. See docs/models.md."""
