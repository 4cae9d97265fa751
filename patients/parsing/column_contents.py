"""Heuristics that infer a column's target from its cells."""

import re

from diseases.definition import Disease
from diseases.fields import Number
from patients.parsing.cells import is_missing
from patients.parsing.codebooks import get_codebook, normalize_value, uses_xpert_codes
from patients.parsing.dates import is_date
from patients.parsing.derived import PRESSURES
from patients.parsing.header_aliases import SERIAL_NUMBERS
from patients.parsing.headings import UNIT_HEADING, UNIT_SUFFIX, HeadingMatch, get_field
from patients.parsing.lab_results import parse_sputum_result
from patients.parsing.quantities import QUANTITY, is_quantity
from patients.parsing.table import TextColumn
from patients.parsing.units import get_unit_indexes
from patients.parsing.words import make_key, split_words

SAMPLE_SIZE = 200
MAX_CODE_COUNT = 12
MIN_AGE_ROWS = 10
PEAK_WORDS = {"max", "maximum", "maximal", "peak", "exercise", "stress", "achieved"}
TEST_RESULT = re.compile(r"(?i)pos|neg|[+-]ve|scanty|\d\+|\+\+|.*detected|.*\bafb")
TREATMENT_OUTCOME = re.compile(
    r"(?i)cured?|(treatment |tx )?(completed?|fail(ed|ure)|success)|died|dead|death|default(ed)?|"
    r"transfer.*|tc|ltfu|not evaluated|discharged|admitted|referred"
)
TEST_HEADING = re.compile(
    r"hivtest|cxr|(chest)?xray|(gene)?xpert|cbnaat|truenat|(sputum)?(smear|culture)|ccta|"
    r"stress(echo|cmr)|angiogra(m|phy)"
)
FULL_NAME = re.compile(r"[^\W\d_]+(?:[.,'’-]*\s+[^\W\d_]+|['’-][^\W\d_]+)+\.?")
AGE_GROUP = re.compile(r"(1[0-4]|\d)(\.0+)?|-?[0-3]?[.,]\d+")  # a group's code, or a rescaled age
CODE = re.compile(r"\D*\d{1,4}([.,]0+)?")
IDENTIFIER = re.compile(r"(?=.*\d)[\w/-]{2,40}( [\w/-]+)?")
NOT_IDENTIFIER = re.compile(r"(?i)phone|tel\b|mobile|contact|name|address|zip|post|time|date")


def get_values(column: TextColumn) -> list[tuple[str, int]]:
    """Return a sample of the distinct cells that are not missing, with their row counts."""
    return [
        (text, count) for text, count in column.count_values(SAMPLE_SIZE) if not is_missing(text)
    ]


def contains_names(column: TextColumn) -> bool:
    texts = [text for text, _ in get_values(column)]
    return 2 * sum(" " in text and bool(FULL_NAME.fullmatch(text)) for text in texts) > len(texts)


def find_mismatch(
    disease: Disease, column: TextColumn, match: HeadingMatch
) -> tuple[list[str], str] | None:
    """Return candidate targets and the question's reason, if `column` contradicts `match`."""
    if match.target == "patient" and contains_names(column):
        return ["patient"], " Its cells look like names, which are better left out."
    texts = [text for text, _ in get_values(column)]
    is_bare_age = match.target == "age" and match.unit is None and len(column.codes) >= MIN_AGE_ROWS
    if is_bare_age and texts and all(map(AGE_GROUP.fullmatch, texts)):
        return ["age"], " No value is above 14, so they may be codes for age groups."
    if match.target == "outcome" and any(map(TREATMENT_OUTCOME.fullmatch, texts)):
        return ["outcome"], " Its cells look like outcomes of treatment, not of diagnosis."
    if TEST_HEADING.fullmatch(make_key(column.heading)) and {"yes", "y"} & set(
        map(normalize_value, texts)
    ):
        return [match.target], " Its yes may only mean that the test was done."
    test = f"{match.target}_test_positive"
    if test in disease.fields and any(TEST_RESULT.match(text) for text in texts):
        return [test, match.target, "outcome"], " Its cells look like the results of a test."
    return None


def count_readable_rows(disease: Disease, target: str, column: TextColumn) -> int:
    """Return how many sampled rows hold a word that answers the yes/no or choice `target`."""
    codebook, values = get_codebook(disease, target), get_values(column)
    is_sputum = (
        target in ("outcome", "sputum_test_positive") and "sputum_test_positive" in disease.fields
    )
    allow_codes = uses_xpert_codes(column.heading, (normalize_value(text) for text, _ in values))
    return sum(
        count
        for text, count in values
        if codebook.get_answer(normalize_value(text))
        or (is_sputum and parse_sputum_result(normalize_value(text), allow_codes=allow_codes))
    )


def fits_target(disease: Disease, target: str, column: TextColumn) -> bool:
    """Return whether most cells of `column` are valid answers to `target`."""
    values, field = get_values(column), get_field(disease, target)
    if isinstance(field, Number):
        if {text for text, _ in values} <= {"0", "1"} and field.unit.high > 10:
            return False
        fitting_count = sum(
            occurrences
            for text, occurrences in values
            if is_quantity(text, field) or PRESSURES.fullmatch(text)
        )
    elif field or target == "outcome":
        fitting_count = count_readable_rows(disease, target, column)
        if len(values) <= MAX_CODE_COUNT:
            if fitting_count:
                return True
            fitting_count = sum(count for text, count in values if CODE.fullmatch(text))
    elif target.endswith("date"):
        fitting_count = sum(count for text, count in values if is_date(text))
    else:
        return bool(values)
    return 2 * fitting_count > sum(count for _, count in values)


def is_other_measurement(disease: Disease, target: str, heading: str) -> bool:
    """Return whether `heading` resembles `target` but names another quantity, such as "CD4 %"."""
    field, words = get_field(disease, target), set(split_words(heading))
    if not isinstance(field, Number):
        return bool(field) and "age" in words
    is_percentage = "percent" in words and "percent" not in get_unit_indexes(field)
    is_resting = target == "max_heart_rate" and words.isdisjoint(PEAK_WORDS)
    return is_percentage or is_resting


def is_candidate_for(disease: Disease, target: str, column: TextColumn) -> bool:
    """Return whether `column` may hold `target` although its heading does not match.

    The criteria are stricter than those of `fits_target`.
    """
    values, field = get_values(column), get_field(disease, target)
    row_count = sum(count for _, count in values)
    is_serial = make_key(column.heading) in SERIAL_NUMBERS
    if not values or is_serial or column.is_row_counter():
        return False
    if target == "patient":
        is_identifier = all(IDENTIFIER.fullmatch(text) for text, _ in values)
        is_measurement = all(re.fullmatch(r"[1-9]\d{0,2}|0", text) for text, _ in values)
        return (
            is_identifier
            and 2 * len(values) > row_count
            and not is_measurement
            and not NOT_IDENTIFIER.search(column.heading)
            and not all(is_date(text) and not text.isdigit() for text, _ in values)
        )
    if isinstance(field, Number):
        numbers = ((re.fullmatch(r"\d+(\.\d+)?", text), count) for text, count in values)
        plausible_count = sum(
            occurrences
            for number, occurrences in numbers
            if number and field.unit.is_plausible(float(number[0]))
        )
        return 2 * plausible_count > row_count and fits_target(disease, target, column)
    if all(re.fullmatch(r"\d(\.0)?", text) for text, _ in values):
        codes = {int(text[0]) for text, _ in values} - {8, 9}
        answer_count = len(get_codebook(disease, target).answers)
        is_numbered = codes <= set(range(answer_count)) or codes <= set(range(1, answer_count + 1))
        return is_numbered and 2 * len(codes) > answer_count
    # Two recurring words are a yes and a no in any language.
    is_binary = (
        len(values) == 2 and row_count > 3 and len(get_codebook(disease, target).answers) == 2
    )
    return is_binary or 2 * count_readable_rows(disease, target, column) > row_count


def contains_units(field: Number, column: TextColumn) -> bool:
    """Return whether `column` holds units of `field`; under a unit heading, some cells suffice."""
    texts, indexes = [text for text, _ in get_values(column)], get_unit_indexes(field)
    unit_texts = [
        text for text in texts if make_key(text) in indexes and not QUANTITY.fullmatch(text)
    ]
    if UNIT_HEADING.fullmatch(make_key(column.heading)):
        is_concentration = any(re.fullmatch(r"\w*(g|mol|Eq)/\w+", text) for text in texts)
        return bool(unit_texts) or (is_concentration and field.unit.name.startswith("mg/"))
    # A column of one letter is more often an answer, such as Y for yes.
    return len(unit_texts) == len(texts) and len("".join(unit_texts)) > 1


def list_unit_targets(disease: Disease, column: TextColumn, targets: list[str]) -> list[str]:
    """Return the unit target of each of `targets` whose units `column` holds."""
    return [
        target + UNIT_SUFFIX
        for target in targets
        if isinstance(field := get_field(disease, target), Number) and contains_units(field, column)
    ]
