"""Case and accent folding for search. It runs in Python because SQLite folds only ASCII."""

import re
import unicodedata

# Marks that users omit when typing: accents, Hebrew and Arabic vowel points, apostrophes.
# The marks of Indic and Thai scripts distinguish letters, and are kept.
IGNORED_MARKS = re.compile(
    "[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u200c\u200d'`\u2018\u2019\u02bc]"
)
# Letters whose stroke or missing dot Unicode does not treat as a mark.
BASE_LETTERS = str.maketrans("\u0131øłđħ", "ioldh")


def fold_text(text: str) -> str:
    """Return `text` case-folded, without `IGNORED_MARKS`, and mapped to `BASE_LETTERS`."""
    caseless = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return IGNORED_MARKS.sub("", caseless).translate(BASE_LETTERS)
