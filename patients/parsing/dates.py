"""Parsing date columns. Day and month order is inferred from the whole column, or asked."""

import re
from contextlib import suppress
from datetime import date, timedelta

from patients.parsing.cells import (
    ParsedColumn,
    is_missing,
    normalize_digits,
    resolve_missing_markers,
)
from patients.parsing.headings import DATE_HINT
from patients.parsing.mapping import MappingDecisions
from patients.parsing.table import TextColumn

ORDERS = ("day_first", "month_first", "year_first")
TIME = re.compile(
    r"(?i)(t|,?\s+(at )?|:)\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?"
    r"\s*(z|utc|gmt|[-+]\d\d:?(\d\d)?)?$"
)
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
MONTHS = {name: n for n, full in enumerate(MONTH_NAMES, 1) for name in (full, full[:3], full[:4])}
WEEKDAY = re.compile(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
SPREADSHEET_EPOCH = date(1899, 12, 30)
MIN_DATE = date(1900, 1, 1)
# SAS, Stata and R use epochs of 1960 or 1970, so their day numbers decode to much earlier dates.
MIN_SERIAL_VISIT_DATE = date(1990, 1, 1)
SERIAL = re.compile(r"(\d{5})([.,]\d+)?")
DATE_CELL = re.compile(r"\d{4}-\d\d-\d\d|\d{5}([.,]\d+)?")
SWAPPED = "swapped"


def is_date(text: str) -> bool:
    return bool(_parse_candidates(text, date.max, 2099))


def remove_time(text: str) -> str:
    return TIME.sub("", WEEKDAY.sub("", normalize_digits(text[:60])))


def parse_date_column(
    target: str, column: TextColumn, decisions: MappingDecisions, today: date
) -> ParsedColumn:
    """Return `column` parsed to `date.toordinal` values. Dates after `today` are invalid."""
    cells, missing_markers = (
        ParsedColumn.create_empty(column),
        resolve_missing_markers(decisions, target, column.heading),
    )
    latest = today + timedelta(days=1)  # allows for a time zone ahead of the server's
    candidates = {}
    for index, text in enumerate(column.texts.tolist()):
        if (
            is_missing(text)
            or text.casefold() in missing_markers
            or text.casefold() in ("none", "0000-00-00")
        ):
            cells.count_unknown_rows(index)
        elif column.counts[index]:
            candidates[index] = _parse_candidates(text, latest, latest.year)
    pending_indexes = _resolve_swapped_cells(target, column, candidates, decisions, latest)
    cells.pending_questions |= dict.fromkeys(pending_indexes, f"date_cells:{target}")
    name = f"date_order:{target}"
    order = _resolve_order(name, column, candidates, decisions)
    for index, dates_by_order in candidates.items():
        day = dates_by_order.get("") or dates_by_order.get(order or "")
        is_early = day and day < MIN_SERIAL_VISIT_DATE and target != "birth_date"
        if is_early and SERIAL.fullmatch(column.texts[index]):
            cells.errors[index] = (
                "invalid_date",
                f"As a spreadsheet counts days this is {day}, so it may be another program's "
                "count. Write it as year-month-day.",
            )
        elif day:
            cells.values[index] = day.toordinal()
        elif dates_by_order and order is None:
            cells.pending_questions[index] = name
        elif dates_by_order:
            cells.errors[index] = (
                "invalid_date",
                f"The other dates are written {str(order).replace('_', ' ')}, and this one cannot "
                "be. Write it as year-month-day.",
            )
        else:
            cells.errors[index] = (
                "invalid_date",
                "This is not a whole date between 1900 and today. Write it as year-month-day, "
                "or clear it.",
            )
    return cells


def _resolve_swapped_cells(
    target: str,
    column: TextColumn,
    candidates: dict[int, dict[str, date]],
    decisions: MappingDecisions,
    latest: date,
) -> list[int]:
    """Ask about dates whose day and month a spreadsheet may have swapped, and update `candidates`.

    A spreadsheet in another locale misparses the dates with a day up to 12, and leaves the others
    as text. Return the indexes that are pending the answer.
    """
    if not any(
        dates_by_order and "" not in dates_by_order for dates_by_order in candidates.values()
    ):
        return []
    converted = {
        index: day
        for index in candidates
        if DATE_CELL.fullmatch(text := remove_time(str(column.texts[index])))
        and (day := _parse_candidates(text, date.max, latest.year).get(""))
    }
    swappable = {index: day for index, day in converted.items() if day.day != day.month}
    if not swappable or any(day.day > 12 for day in converted.values()):
        return []
    example = next(iter(swappable.values()))
    texts = [
        dates_by_order
        for dates_by_order in candidates.values()
        if dates_by_order and "" not in dates_by_order
    ]
    answer = decisions.resolve(
        f"date_cells:{target}",
        f"“{column.heading}” mixes text with date cells, none of which has a day above 12. A "
        f"spreadsheet may have swapped their day and month. Is {example} really "
        f"{_swap_day_and_month(example)}?",
        (SWAPPED, "as_written"),
        column=column.heading,
        rows=int(column.counts[list(swappable)].sum()),
        suggestion="as_written"
        if any(_is_ambiguous(dates_by_order) for dates_by_order in texts)
        else SWAPPED,
        samples=column.get_samples(),
        labels={SWAPPED: "Yes, swap day and month back", "as_written": "No, they are correct"},
    )
    for index, day in swappable.items():
        if answer is None:
            del candidates[index]
        elif answer == SWAPPED:
            swapped = _swap_day_and_month(day)
            candidates[index] = {"": swapped} if swapped <= latest else {}
    return [] if answer else list(swappable)


def _swap_day_and_month(day: date) -> date:
    return day.replace(month=day.day, day=day.month)


def _is_ambiguous(candidates: dict[str, date]) -> bool:
    return {"day_first", "month_first"} <= candidates.keys()


def _resolve_order(
    name: str,
    column: TextColumn,
    candidates: dict[int, dict[str, date]],
    decisions: MappingDecisions,
) -> str | None:
    order_dependent = {
        index: dates_by_order
        for index, dates_by_order in candidates.items()
        if dates_by_order and "" not in dates_by_order
    }
    if not order_dependent:
        return ORDERS[0]
    possible_orders = [
        order
        for order in ORDERS
        if all(order in dates_by_order for dates_by_order in order_dependent.values())
    ]
    if hint := DATE_HINT.search(column.heading):
        heading_order = {"d": "day_first", "m": "month_first", "y": "year_first"}[
            hint[1][0].lower()
        ]
        possible_orders = [heading_order] if heading_order in possible_orders else possible_orders
    if possible_orders and decisions.saved.get(name) not in possible_orders:
        decisions.discard_saved_answers(name)
    if len(possible_orders) == 1:
        decisions.inferred[name] = possible_orders[0]
    ambiguous_indexes = [
        index
        for index, dates_by_order in order_dependent.items()
        if len({dates_by_order[other] for other in possible_orders}) != 1
    ]
    example = column.texts[
        ambiguous_indexes[0] if ambiguous_indexes else next(iter(order_dependent))
    ]
    return decisions.resolve(
        name,
        f"Which comes first in the dates of the column “{column.heading}”, such as {example}?",
        [
            order
            for order in ORDERS
            if any(order in dates_by_order for dates_by_order in order_dependent.values())
        ],
        None if ambiguous_indexes else possible_orders[0],
        column=column.heading,
        suggestion=min(
            possible_orders, key=lambda order: _compute_span(order_dependent, order), default=None
        ),
        samples=column.get_samples(),
    )


def _compute_span(candidates: dict[int, dict[str, date]], order: str) -> timedelta:
    """Return the range of the dates under `order`. The shortest range is most probable."""
    days = [dates_by_order[order] for dates_by_order in candidates.values()]
    return max(days) - min(days)


def _parse_candidates(text: str, latest: date, current_year: int) -> dict[str, date]:
    """Return each valid date up to `latest` that `text` can denote, keyed by component order.

    The key is "" if the text is unambiguous by its format.
    """
    text = remove_time(text)
    if serial := SERIAL.fullmatch(text):
        day = SPREADSHEET_EPOCH + timedelta(days=int(serial[1]))
        return {"": day} if day <= latest else {}
    dates_by_order = {}
    for order, (year, month, day_of_month) in _split_date_parts(text).items():
        if len(year) not in (2, 4) or len(month) > 2 or len(day_of_month) > 2:
            continue
        full_year = int(year)
        if len(year) == 2:
            full_year += 2000 if full_year + 2000 <= current_year else 1900
            if order == "year_first" and full_year < 2000:
                continue
        with suppress(ValueError):
            dates_by_order[order] = date(full_year, int(month), int(day_of_month))
    return {order: day for order, day in dates_by_order.items() if MIN_DATE <= day <= latest}


def _split_date_parts(text: str) -> dict[str, tuple[str, str, str]]:
    """Return the (year, month, day) strings of `text` for each possible component order."""
    if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?", text):
        return {"": (text[:4], text[4:6], text[6:8])}
    normalized = re.sub(r"(?<=\d)(st|nd|rd|th)\b|\bof\b|[年月日]", " ", text.casefold())
    parts = re.findall(r"\d+|[^\W\d_]+", normalized)
    numbers = [part for part in parts if part.isdecimal()]
    if len(parts) != 3:
        return {}
    if len(numbers) == 2:
        month = MONTHS.get(next(part for part in parts if not part.isdecimal()))
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return {"": (year, str(month), day)} if month else {}
    if len(numbers) != 3:
        return {}
    first, second, third = numbers
    if len(first) == 4:
        return {"": (first, second, third)}
    return {
        "day_first": (third, second, first),
        "month_first": (third, first, second),
        "year_first": (first, second, third),
    }
