"""Splitting headings into comparable words."""

import re
import unicodedata


def split_words(text: str) -> tuple[str, ...]:
    """Return the casefolded words of `text`, splitting at punctuation and camel case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])", " ", text)
    plain = unicodedata.normalize("NFKC", spaced).casefold()
    return tuple(re.findall(r"[^\W_]+", plain.replace("%", " percent ").replace("#", " no ")))


def make_key(text: str) -> str:
    return "".join(split_words(text))
