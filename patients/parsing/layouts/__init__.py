"""Rewriting other table layouts as one row per visit and one column per field."""
