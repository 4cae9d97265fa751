"""The listed rows of a scored file in the active language. The stored summary is English."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from assessments.scoring.translation import translate_stored_text
from diseases.definition import Disease


def translate_rows(disease: Disease, rows: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return copies of `rows`, which are serialized `ScoredRow`s, with their advice translated."""
    translate = partial(translate_stored_text, disease)
    translated_rows = []
    for row in rows:
        # A summary that an earlier release stored has no `further_advice_texts`.
        texts = row.get("further_advice_texts") or [row.get("further_advice", "")]
        translated_rows.append(
            {
                **row,
                "next_step": translate(row["next_step"]),
                "reason": translate(row["reason"]),
                "further_advice": " ".join(map(translate, texts)),
            }
        )
    return translated_rows
