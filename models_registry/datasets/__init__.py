"""Record selection and dataset snapshots. Nothing here imports SciPy or scikit-learn."""
