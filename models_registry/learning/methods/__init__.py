"""Trainable classification methods. `registry` lists them without importing scikit-learn."""
