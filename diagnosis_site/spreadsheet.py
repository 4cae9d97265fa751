"""CSV output with formulas escaped, so that it is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain
from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

# A leading apostrophe is also escaped, which makes `unescape_formula` an exact inverse.
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "\n", "'")
ROWS_PER_CHUNK = 2000


def escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to `cell` if it is text that starts with one of `FORMULA_PREFIXES`."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_PREFIXES) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_PREFIXES) else cell


def iter_csv_chunks(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    for chunk in batched(chain([header], rows), ROWS_PER_CHUNK, strict=False):
        text = io.StringIO()
        csv.writer(text).writerows(map(escape_formula, row) for row in chunk)
        yield text.getvalue()


def build_csv_response(
    filename: str, header: Sequence[str], rows: Iterable[Sequence[Any]]
) -> StreamingHttpResponse:
    """Stream `header` and `rows` as the attachment `filename`, with a BOM for Excel."""
    return StreamingHttpResponse(
        chain(["\N{BYTE ORDER MARK}"], iter_csv_chunks(header, rows)),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, filename)},
    )
