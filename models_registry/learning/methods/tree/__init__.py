"""Decision trees: the shared structure, growing, pruning, grafting and the tree estimators."""
