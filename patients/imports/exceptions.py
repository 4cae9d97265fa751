"""Exceptions of the import commit."""


class StalePlanError(Exception):
    """A user's write after the plan was built changes the commit's rows or questions."""
