"""Finding whether an uploaded file mentions a patient, for their export and erasure."""

import re
from collections.abc import Mapping
from itertools import batched, chain

from django.core.files.storage import default_storage

from diagnosis_site.inventory import DataSubject
from diagnosis_site.spreadsheet import unescape_formula
from diseases.definition import Disease
from patients.imports.mappings import read_file
from patients.imports.storage import get_local_path
from patients.normalization import fold_text
from patients.parsing.exceptions import InvalidMappingError, UnreadableFileError
from patients.parsing.formats import iter_rows

SEARCH_BATCH_ROWS = 1_000
# A record number like this also occurs as an age, a measurement or a code.
AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2}|.")


def compile_subject_pattern(subject: DataSubject) -> re.Pattern[str]:
    """Return a pattern for the subject's names and unambiguous numbers, as whole folded words.

    The words of a name match in either order, as in "Family, Given".
    """
    numbers = [
        number for number in subject.record_numbers if not AMBIGUOUS_NUMBER.fullmatch(number)
    ]
    alternatives = [re.escape(fold_text(number)) for number in numbers]
    for name in subject.names:
        words = [re.escape(word) for word in fold_text(name).replace(",", " ").split()]
        orders = (words, words[-1:] + words[:-1], words[1:] + words[:1])
        alternatives += [r"[\W_]+".join(order) for order in orders if order]
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(alternatives) or '(?!)'})(?![^\W_])")


def file_mentions_subject(
    name: str, disease: Disease, answers: Mapping[str, str], subject: DataSubject
) -> bool:
    """Search the stored file `name`, read with `answers`. An unreadable file counts as a match."""
    if not default_storage.exists(name):
        return False
    pattern = compile_subject_pattern(subject)
    try:
        with get_local_path(name) as path:
            has_number_cell = False
            for rows in batched(iter_rows(path), SEARCH_BATCH_ROWS, strict=False):
                cells = list(chain.from_iterable(rows))
                if pattern.search(fold_text("\n".join(cells))):
                    return True
                texts = (unescape_formula(cell.strip()) for cell in set(cells))
                has_number_cell = has_number_cell or not subject.record_numbers.isdisjoint(texts)
            numbers = read_file(disease, path, answers, to_score=True).cells.get("patient")
    except UnreadableFileError, InvalidMappingError:
        return True
    if numbers is None:
        return has_number_cell
    return any(text in subject.record_numbers for text, _ in numbers.column.count_values())
