"""Exceptions raised while parsing a file."""


class UnreadableFileError(ValueError):
    """The file cannot be parsed. The message gives the cause and the remedy."""


class InvalidMappingError(ValueError):
    """A mapping has an invalid answer or an unknown id. `name` is the question id, if any."""

    def __init__(self, detail: str, name: str = "") -> None:
        super().__init__(detail)
        self.name = name
