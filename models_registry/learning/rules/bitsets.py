"""Sets of rows as integer bitsets, for fast counting of the rows that match a rule."""

import numpy as np

from models_registry.learning.features import Floats, Ints, Mask
from models_registry.learning.rules.conditions import Condition


class RowBitsets:
    """Builds and counts bitsets over the rows of `X`. Bit i represents row i.

    `y` holds indices into `class_weights`.
    """

    def __init__(self, X: Floats, y: Ints, class_weights: Floats) -> None:
        self.X = np.asfortranarray(X)
        self.all_rows = (1 << len(X)) - 1
        self.class_rows = [pack_bitset(y == label) for label in range(len(class_weights))]
        self._weighted_classes = list(zip(self.class_rows, class_weights.tolist(), strict=True))
        self._cache: dict[Condition, int] = {}

    def pack_indices(self, indices: Ints) -> int:
        """Return the bitset of the rows at `indices`."""
        return pack_bitset(np.bincount(indices) > 0)

    def match_rows(self, *conditions: Condition) -> int:
        """Return the bitset of the rows that satisfy all `conditions`."""
        rows = self.all_rows
        for condition in conditions:
            if (matches := self._cache.get(condition)) is None:
                matches = self._cache[condition] = pack_bitset(condition.evaluate(self.X))
            rows &= matches
        return rows

    def count_classes(self, rows: int) -> list[float]:
        """Return the weighted count of each class in the bitset `rows`."""
        return [(rows & members).bit_count() * weight for members, weight in self._weighted_classes]


def pack_bitset(mask: Mask) -> int:
    """Return the integer whose bit i is `mask[i]`."""
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")
