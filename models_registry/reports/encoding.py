"""Conversion of NumPy values and named tuples to JSON-compatible values."""

from typing import Any

import orjson


def to_json_compatible(value: Any) -> Any:
    """Return `value` with arrays as lists, named tuples as dicts, and NaN as None."""
    encoded = orjson.dumps(value, default=_encode_json_fallback)
    return orjson.loads(encoded)


def _encode_json_fallback(value: Any) -> Any:
    return value._asdict() if hasattr(value, "_asdict") else value.tolist()
