"""Keeps what a screening added to a result, when only that result's visit is corrected."""

from collections.abc import Mapping
from typing import Any

from assessments.batches import ScoredBatch
from assessments.models import Assessment
from diseases.screening.implications import DERIVED_NOTE_CODE, RED_FLAG_NOTE_CODE
from diseases.screening.recall import compute_screening_interval
from patients.models import Visit


def apply_screening_context(
    visit: Visit, answers: Mapping[str, Any], batch: ScoredBatch
) -> ScoredBatch:
    """Return the one-row `batch` of `answers`, adapted if a screening created `visit`.

    It gets the screening's recall interval, and those notes of the last result that still apply.
    """
    assessments = Assessment.objects.filter(visit=visit, visit__screening_link__isnull=False)
    if not (previous := assessments.select_related("revision").order_by("id").last()):
        return batch
    [result] = batch.results
    for note in previous.result["notes"]:
        if note["code"] == RED_FLAG_NOTE_CODE and result["band"] != "urgent":
            result["notes"].insert(0, note)
        elif note["code"] == DERIVED_NOTE_CODE:
            name = note["parameters"]["field"]
            if answers.get(name) == previous.revision.answers.get(name):
                result["notes"].append(note)
    interval = compute_screening_interval(result, batch.rows[0].recall_interval)
    return batch.replace_result(result, interval)
