"""Merging groups of rows into one row each."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from diseases.answers import Mask
from patients.parsing.cells import VALUE_SEPARATOR
from patients.parsing.table import TextColumn, TextTable

Indexes = NDArray[np.intp]
MAX_LISTED_VALUES = 3


def encode_texts(column: TextColumn) -> Indexes:
    """Return an integer per row that is equal where the cells are equal."""
    return np.unique(column.texts, return_inverse=True)[1][column.codes]


@dataclass(frozen=True)
class RowGroups:
    """Input row `sources[i]` belongs to output row `targets[i]`. Earlier pairs take precedence."""

    sources: Indexes
    targets: Indexes
    size: int

    def filter_rows(self, mask: Mask) -> RowGroups:
        """Return the pairs whose input row is true in `mask`."""
        kept = mask[self.sources]
        return RowGroups(self.sources[kept], self.targets[kept], self.size)

    def merge_column(self, column: TextColumn, *, list_conflicts: bool = False) -> TextColumn:
        """Return each group's first filled cell.

        With `list_conflicts`, differing cells are joined, which makes the cell unreadable.
        """
        pairs = self.filter_rows(column.get_non_empty_mask())
        used_codes, codes = np.unique(column.codes[pairs.sources], return_inverse=True)
        texts: list[str] = [*column.texts[used_codes].tolist(), ""]
        merged = np.full(self.size, len(texts) - 1)
        targets, first_pairs = np.unique(pairs.targets, return_index=True)
        merged[targets] = codes[first_pairs]
        conflicts: defaultdict[int, list[str]] = defaultdict(list)
        if list_conflicts:
            for pair in np.flatnonzero(codes != merged[pairs.targets]).tolist():
                conflicts[int(pairs.targets[pair])].append(texts[codes[pair]])
        for target, others in conflicts.items():
            values = list(dict.fromkeys([texts[merged[target]], *others]))
            merged[target] = len(texts)
            texts.append(VALUE_SEPARATOR.join(values[:MAX_LISTED_VALUES]))
        return replace(TextColumn.from_texts(column.heading, texts, merged), name=column.name)

    def build_table(self, table: TextTable, columns: list[TextColumn]) -> TextTable:
        """Return `table` with the merged `columns`. A group has its most irregular row's width."""
        first_pairs = np.unique(self.targets, return_index=True)[1]
        widths = table.widths[self.sources]
        order = np.argsort(-np.abs(widths - len(table.columns)), kind="stable")
        widest_pairs = order[np.unique(self.targets[order], return_index=True)[1]]
        lines = table.lines[self.sources[first_pairs]]
        return replace(table, columns=columns, lines=lines, widths=widths[widest_pairs])
