"""Phone numbers. They are stored as text, in the user's format, and have no default country."""

import re
import unicodedata

MAX_PHONE_LENGTH = 32
MIN_DIGIT_COUNT = 5
MAX_DIGIT_COUNT = 18  # the 15 of E.164, after an international prefix such as 011
PHONE_PATTERN = re.compile(
    r"(?P<number>\(?\+?[0-9 ()./-]+?),?(?: ?(?:x|ext\.?) ?(?P<extension>[0-9]{1,6}))?",
    re.IGNORECASE,
)


def normalize_phone(text: str) -> str:
    """Return `text` with ASCII digits and hyphens, single spaces and no directional marks."""
    characters = (
        "-" if category == "Pd" else str(unicodedata.decimal(character, character))
        for character in unicodedata.normalize("NFKC", text)
        if (category := unicodedata.category(character)) != "Cf"
    )
    return " ".join("".join(characters).split())


def build_phone_uri(phone: str) -> str | None:
    """Return the `tel:` URI of the normalized `phone`, or None if it is not one phone number."""
    if len(phone) > MAX_PHONE_LENGTH or not (match := PHONE_PATTERN.fullmatch(phone)):
        return None
    prefix = "+" if "+" in phone else ""
    # In "+44 (0)20", the trunk prefix is dialled only without the country code.
    number = match["number"].replace("(0)", "") if prefix else match["number"]
    digits = re.sub("[^0-9]", "", number)
    if not MIN_DIGIT_COUNT <= len(digits) <= MAX_DIGIT_COUNT:
        return None
    suffix = f";ext={match['extension']}" if match["extension"] else ""
    return f"tel:{prefix}{digits}{suffix}"
