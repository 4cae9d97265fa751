"""Row problems grouped by cause, so that each cause is reported once with its count."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from patients.parsing.parsed_table import RowProblem

MAX_LISTED_ROWS = 10
MAX_LISTED_VALUES = 5


class ProblemGroup(NamedTuple):
    """The `count` problems with one column and code, with the first few `rows` and `values`."""

    column: str
    code: str
    detail: str
    count: int  # type: ignore[assignment]
    rows: list[int]
    values: list[str]

    def __str__(self) -> str:
        first = RowProblem(self.rows[0], self.column, self.values[0], self.code, self.detail)
        line = f"Row {first.row}: {first}"
        if self.count == 1:
            return line
        others = ", ".join(map(str, self.rows[1:])) + (", …" if self.count > len(self.rows) else "")
        noun = "row" if self.count == 2 else "rows"
        return f"{line} The same cause in {self.count - 1:,} more {noun}: {others}"


def group_problems(problems: Iterable[RowProblem]) -> list[ProblemGroup]:
    """Return one group per column and code, in order of first occurrence."""
    groups: dict[tuple[str, str], ProblemGroup] = {}
    counts: Counter[tuple[str, str]] = Counter()
    for problem in problems:
        cause = problem.column, problem.code
        counts[cause] += 1
        if cause not in groups:
            groups[cause] = ProblemGroup(*cause, problem.detail, 0, [], [])
        group = groups[cause]
        if len(group.rows) < MAX_LISTED_ROWS:
            group.rows.append(problem.row)
        if len(group.values) < MAX_LISTED_VALUES and problem.value not in group.values:
            group.values.append(problem.value)
    return [group._replace(count=counts[cause]) for cause, group in groups.items()]
