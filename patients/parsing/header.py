"""Detecting the header among title rows, and merging multi-row headers."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import pairwise, starmap, zip_longest

from patients.parsing.headings import DATE_HINT, OTHER_SUBJECT, YES_NO_HINT
from patients.parsing.lab_results import find_test_type
from patients.parsing.units import is_unit

NUMERIC = re.compile(r"[-+]?[\d.,]+|\?")
RELATIVES = re.compile(r"(?i)\b(family|relatives?|parents?|mother|father|partner|spouse)\b")
QUALIFYING_GROUP = re.compile(r"(?i)\b(history|past|previous|treatment|follow\W?up)\b")
MAX_HEADING_LENGTH = 120
MAX_HEADER_ROWS = 3


def find_header(
    first_rows: list[list[str]], count_headings: Callable[[list[str]], int]
) -> tuple[list[str], bool, int]:
    """Return unique headings, whether `first_rows` has a header, and the first data row's index."""
    filled_counts = [sum(map(bool, row)) for row in first_rows]
    heading_counts = [count_headings(row) for row in first_rows]
    # A patient's cells may name fields too, as in "30, cough, fever".
    header_width = 0
    for index, row in enumerate(first_rows):
        if heading_counts[index] and _is_text_row(row):
            header_width = max(header_width, filled_counts[index])
        elif filled_counts[index] <= header_width:
            heading_counts[index] = 0
    header_index = heading_counts.index(max(heading_counts))
    # One known word may be a title ("Diabetes") or a cell, unless its row is as wide as the table.
    if heading_counts[header_index] < 2 and not (
        heading_counts[header_index]
        and filled_counts[header_index] == max(filled_counts)
        and _is_text_row(first_rows[header_index])
    ):
        header_index = next(
            row for row, cells in enumerate(filled_counts) if cells * 2 > max(filled_counts)
        )
        if not _is_text_row(first_rows[header_index]) or _has_repeated_values(
            first_rows[header_index], first_rows[header_index + 1 :]
        ):
            width = Counter(map(len, first_rows[header_index:])).most_common(1)[0][0]
            return _deduplicate_headings([""] * width), False, header_index
    headings, header_index = _merge_header_rows(first_rows, header_index, count_headings)
    below = first_rows[header_index + 1 :]
    if not headings[-1] and below and all(len(row) < len(headings) for row in below):
        headings = headings[: max(*map(len, below), _get_filled_width(headings))]
    elif len(below) > 1 and _has_row_names(headings, below):
        headings = ["", *headings]
    if below and _is_unit_row(headings, below[0]):
        hints = [cell.strip("-–—=") for cell in below[0]] + [""] * len(headings)
        headings = [_append_hint(name, hint) for name, hint in zip(headings, hints, strict=False)]
        header_index += 1
    return _deduplicate_headings(headings), True, header_index + 1


def choose_heading(name: str, label: str, count_headings: Callable[[list[str]], int]) -> str:
    """Return one heading for a variable's `name` and its descriptive `label`.

    A label that gives a unit or another subject changes the name's meaning, so it is kept.
    """
    if not label or label == name:
        return name
    if not count_headings([name]):
        return label
    if count_headings([label]):
        return max(label, name, key=len)
    if OTHER_SUBJECT.search(label):
        return f"{name} ({label})"
    units = filter(is_unit, re.split(r"[\s()\[\],]+", label)[::-1])
    with_unit = (f"{name} ({unit})" for unit in units if unit != "in" or label.endswith("(in)"))
    return next((heading for heading in with_unit if count_headings([heading])), name)


def _merge_header_rows(
    first_rows: list[list[str]], row_index: int, count_headings: Callable[[list[str]], int]
) -> tuple[list[str], int]:
    """Return the headings and the index of their last row, where a header spans several rows."""
    headings, above = first_rows[row_index], first_rows[row_index - 1] if row_index else []
    if _is_label_row(above, headings, count_headings):
        headings = _choose_headings(above, headings, count_headings)
    elif any(above[1:]) and _is_text_row(above) and not any(cell.endswith(":") for cell in above):
        headings = _join_header_rows(above, _clear_repeated_cells(headings, above), count_headings)
    for below in first_rows[row_index + 1 : row_index + MAX_HEADER_ROWS]:
        lower = _clear_repeated_cells(below, first_rows[row_index])
        is_unique = not _has_repeated_values(below, first_rows[row_index + 2 :])
        is_coded = set(lower) in ({"", "0", "1"}, {"", "1", "2"}) and not lower[0]
        if not any(lower) or not (_is_text_row(lower) or is_coded):
            break
        if _has_subheadings(headings, lower):
            headings = _join_header_rows(headings, lower, count_headings, is_two_rows=True)
        elif is_coded:
            break
        elif is_unique and _is_label_row(below, headings, count_headings):
            headings = _choose_headings(headings, below, count_headings)
        elif is_unique and _adds_known_headings(headings, lower, count_headings):
            headings = _join_header_rows(headings, lower, count_headings)
        elif not all(cell.startswith("#") and cell[1:2].islower() for cell in lower if cell):
            break  # a row of HXL hashtags only describes the columns
        row_index += 1
    return headings, row_index


def _clear_repeated_cells(lower: list[str], upper: list[str]) -> list[str]:
    """Clear the cells of `lower` that continue a vertically merged cell of `upper`."""
    pairs = zip_longest(lower, upper[: len(lower)], fillvalue="")
    return ["" if cell == title else cell for cell, title in pairs]


def _is_label_row(
    row: list[str], headings: list[str], count_headings: Callable[[list[str]], int]
) -> bool:
    """Return whether `row` names the same columns as `headings` a second time."""
    has_same_gaps = list(map(bool, row)) == list(map(bool, headings))
    return (
        has_same_gaps
        and _is_text_row(row)
        and count_headings(_clear_repeated_cells(row, headings)) >= 2
    )


def _choose_headings(
    names: list[str], labels: list[str], count_headings: Callable[[list[str]], int]
) -> list[str]:
    pairs = zip(names, labels, strict=True)
    return [choose_heading(name, label, count_headings) for name, label in pairs]


def _has_subheadings(upper: list[str], lower: list[str]) -> bool:
    """Return whether `lower` is filled only under headings that span columns, or with units."""
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    spanned: set[int] = set()
    for index, ((title, left), (next_title, right)) in enumerate(pairwise(pairs)):
        if left and right and next_title in ("", title) and (title or index in spanned):
            spanned |= {index, index + 1}
    others = (pair for index, pair in enumerate(pairs) if pair[1] and index not in spanned)
    return bool(spanned) and all(starmap(_is_hint, others))


def _adds_known_headings(
    upper: list[str], lower: list[str], count_headings: Callable[[list[str]], int]
) -> bool:
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    if not (
        any(title and not heading for title, heading in pairs)
        and any(heading and not title for title, heading in pairs)
    ):
        return False
    return count_headings(_join_header_rows(upper, lower, count_headings)) > count_headings(upper)


def _is_answer_hint(cell: str) -> bool:
    return bool(YES_NO_HINT.fullmatch(cell) or re.search(r"\w\s*=\s*\w", cell))


def _is_hint(heading: str, cell: str) -> bool:
    """Return whether `cell` gives a unit, a date format or a legend such as "1=yes"."""
    if cell == "m":  # elsewhere it is a patient's sex
        return bool(re.search(r"(?i)height|\bht\b", heading))
    return is_unit(cell) or _is_answer_hint(cell) or bool(DATE_HINT.fullmatch(cell))


def _append_hint(heading: str, hint: str) -> str:
    if _is_answer_hint(hint):
        return f"{heading} ({hint.strip('()[]')})"
    return f"{heading} {hint}".strip()


def _join_header_rows(
    upper: list[str],
    lower: list[str],
    count_headings: Callable[[list[str]], int],
    *,
    is_two_rows: bool = False,
) -> list[str]:
    """Return the `lower` headings, prefixed by their `upper` group where it changes the meaning."""
    headings, group = [], ""
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    is_two_rows |= any(title and not heading for title, heading in pairs)
    for title, heading in pairs:
        group = (title or group) if heading else ""
        combined = _append_hint(group, heading) if group else heading
        is_unrecognized = is_two_rows and not count_headings([heading])
        needs_group = is_unrecognized or count_headings([combined]) or RELATIVES.search(group)
        is_test_date = heading.casefold() == "date" and find_test_type(group) is not None
        if not needs_group and (is_test_date or QUALIFYING_GROUP.search(group)):
            combined, needs_group = f"{group}: {heading}", True
        headings.append((combined if needs_group else heading) or title)
    return headings


def _is_unit_row(headings: list[str], row: list[str]) -> bool:
    """Return whether `row`, directly under `headings`, holds units or a horizontal rule."""
    pairs = zip_longest(headings, row, fillvalue="")
    cells = [(heading, cell) for heading, cell in pairs if cell.strip("-–—=+")]
    if not cells:
        return "+" not in row and set(row) != {"-"}  # those are a patient's plus and minus
    return 2 * sum(starmap(_is_hint, cells)) >= len(cells) and _is_text_row(row)


def _is_text_row(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    if cells in ([str(n) for n in range(first, first + len(cells))] for first in (0, 1)):
        return len(cells) > 3  # numbered columns, as data frames are saved
    return not any(NUMERIC.fullmatch(cell) for cell in cells)


def _has_repeated_values(row: list[str], below: list[list[str]]) -> bool:
    """Return whether a text cell of `row` recurs in its column in `below`, as data cells do."""
    return any(
        cell and cell == other_cell
        for other in below
        if other != row
        for cell, other_cell in zip(row, other, strict=False)
        if not NUMERIC.fullmatch(cell)
    )


def _get_filled_width(row: list[str]) -> int:
    return max(position for position, cell in enumerate(row, 1) if cell)


def _has_row_names(headings: list[str], below: list[list[str]]) -> bool:
    """Return whether each row of `below` starts with a row number that has no heading, as in R."""
    return all(
        len(row) == len(headings) + 1 and row[-1] and row[0] == str(number)
        for number, row in enumerate(below, 1)
    )


def _deduplicate_headings(headings: list[str]) -> list[str]:
    unique: dict[str, str] = {}
    for position, heading in enumerate(headings, 1):
        name = (
            " ".join(heading.replace("\0", "").split())[:MAX_HEADING_LENGTH] or f"column {position}"
        )
        while name.casefold() in unique:
            name = f"{name} [{position}]"
        unique[name.casefold()] = name
    return list(unique.values())
