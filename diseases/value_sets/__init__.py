"""Terminology bindings of the form fields. README.md describes the data files."""
