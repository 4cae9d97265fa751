"""Detection of columns that may identify a person. Ambiguous columns count as identifying."""

import re
from collections.abc import Mapping

import numpy as np

from diseases.answers import Floats
from patients.parsing.column_contents import FULL_NAME
from patients.parsing.dates import MONTHS, is_date, remove_time
from patients.parsing.header_aliases import SERIAL_NUMBERS
from patients.parsing.words import make_key, split_words

# Matched inside a word, because headings are often run together, as in "firstname".
IDENTIFYING_STEMS = re.compile(
    r"name|address|phone|mobile(?!r)|e?mail|passport|postcode|postal|zipcode|birthda|identi|"
    r"village|street|initials|latitude|longitude|apellido|nombre|prenom|prénom|adresse|direcci|"
    r"tel[eé]fon|endere|fecha"
)
IDENTIFYING_WORDS = {
    *("id", "ids", "uid", "uuid", "guid", "mrn", "nin", "ssn", "nhs", "aadhaar", "cpf", "dni"),
    *("serial", "barcode", "accession", "ref", "reference", "account", "licence", "license"),
    *("tel", "fax", "whatsapp", "simu", "addr", "zip", "town", "city", "parish", "residence"),
    *("landmark", "location", "gps", "lat", "lon", "lng", "nom", "nome", "jina", "alias", "kin"),
    *("guardian", "caregiver", "supporter", "employer", "doctor", "clinician", "nurse"),
    *("physician", "consultant", "interviewer", "signature", "date", "dates", "dt", "dob", "dod"),
    *("datetime", "timestamp", "datum", "note", "notes", "comment", "comments", "remarks"),
}
# "Lab number" is an identifier and "Number of rooms" is not.
IDENTIFYING_LAST_WORDS = {"no", "nr", "num", "number", "code", "key", "by", "at", "on"}
IDENTIFYING_TEXT = re.compile(
    r"(?i)@|://|\d(?:[\s()./-]*\d){5}|\d:\d\d|^[a-z]{1,4}[-/]?\d{3,}|"
    r"\b(street|st|road|rd|avenue|ave|lane|drive|plot|box|village|mrs?|ms|miss|dr)\b"
)
MIN_DISTINCT_COUNT = 10  # fewer distinct integers are a scale, however they are distributed


def is_identifying_heading(heading: str) -> bool:
    words = split_words(heading)
    return (
        not words
        or make_key(heading) in SERIAL_NUMBERS
        or any(IDENTIFYING_STEMS.search(word) for word in words)
        or not IDENTIFYING_WORDS.isdisjoint(word.rstrip("0123456789") for word in words)
        or (words[-1] in IDENTIFYING_LAST_WORDS and words[-2:] != ("yes", "no"))
    )


def has_identifying_texts(counts: Mapping[str, int]) -> bool:
    """Return whether the distinct cells in `counts` resemble names, addresses, codes or dates."""
    name_count = sum(
        bool(FULL_NAME.fullmatch(text)) and (text.istitle() or text.isupper()) for text in counts
    )
    return 2 * name_count > len(counts) or any(
        IDENTIFYING_TEXT.search(text) or text.casefold() in MONTHS or is_date(remove_time(text))
        for text in counts
    )


def has_identifying_numbers(texts: list[str], values: Floats, *, has_unit: bool) -> bool:
    """Return whether numbers resemble identifiers, telephone numbers, dates or coordinates.

    `texts` are the distinct cells and `values` their numbers. `has_unit` is true if the column
    states a unit, which exempts it from the tests that a measurement can fail by chance.
    """
    if any(re.match(r"\+?0\d|\+?\d{8}", text) for text in texts):
        return True
    if has_unit:
        return False
    low, high = values.min(), values.max()
    if (values % 1).any():
        is_coordinate = high - low < 5 and all(re.search(r"[.,]\d{4}", text) for text in texts)
        return bool(is_coordinate or (low >= 20_000 and high < 60_000))  # a spreadsheet's dates
    distinct_count = len(np.unique(values))
    has_fixed_width = low >= 1000 and len(str(int(low))) == len(str(int(high)))
    is_sequence = distinct_count >= MIN_DISTINCT_COUNT and high - low < 1.1 * distinct_count
    return bool(has_fixed_width or low >= 10_000 or (is_sequence and high > 100))
