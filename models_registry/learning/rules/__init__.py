"""Classification rules: representation, counting, mining, simplification and selection."""
