"""Results that have been scored and serialized, but not yet stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import orjson

from assessments.history import (
    add_diagnosis_notes,
)
from assessments.inputs import AssessmentInput
from assessments.scoring import score_answers
from assessments.scoring.results import iter_results
from assessments.scoring.types import Result
from diseases.answers import Answers
from diseases.definition import Disease
from diseases.recall import RecallInterval, compute_recall_interval
from models_registry.serving import Policy, ServedModel, get_active_model_and_policy

SCORING_CHUNK_SIZE = 500  # bounds memory, since each row is estimated with many variants


class UnsavedAssessment(NamedTuple):
    """The values that an assessment stores."""

    probability: float | None
    monitored_probability: float | None
    band: int
    result_json: str
    recall_interval: RecallInterval


@dataclass(frozen=True)
class ScoredBatch:
    """Unsaved `rows`, with the model and policy that scored them."""

    disease: Disease
    model: ServedModel | None
    policy: Policy
    rows: list[UnsavedAssessment]

    @property
    def results(self) -> list[Result]:
        return [orjson.loads(row.result_json) for row in self.rows]

    def replace_result(self, result: Result, recall_interval: RecallInterval) -> ScoredBatch:
        """Return a copy of a one-row batch with `result`, whose estimate and band are unchanged."""
        [row] = self.rows
        result_json = orjson.dumps(result).decode()
        return replace(
            self, rows=[row._replace(result_json=result_json, recall_interval=recall_interval)]
        )


def score_with_active_model(disease: Disease, answers: Answers) -> ScoredBatch:
    """Score and serialize `answers`. Call it before the write transaction, to keep that short."""
    return score_with_model(disease, *get_active_model_and_policy(disease.key), answers)


def score_with_model(
    disease: Disease, model: ServedModel | None, site_policy: Policy, answers: Answers
) -> ScoredBatch:
    """Score and serialize `answers` with `model` and `site_policy`. Makes no query."""
    rows: list[UnsavedAssessment] = []
    for start in range(0, len(answers), SCORING_CHUNK_SIZE):
        chunk = answers.take(slice(start, start + SCORING_CHUNK_SIZE))
        scores = score_answers(disease, model, site_policy, chunk)
        bands, results = scores.advice.band.tolist(), iter_results(scores)
        rows += map(_build_unsaved_assessment, bands, results, strict=True)
    return ScoredBatch(disease, model, site_policy, rows)


def note_counted_diagnoses(batch: ScoredBatch, inputs: Sequence[AssessmentInput]) -> ScoredBatch:
    """Return `batch` with a note on each of the `counted_diagnoses` of each row's input."""
    rows = []
    for row, row_input in zip(batch.rows, inputs, strict=True):
        result = orjson.loads(row.result_json)
        add_diagnosis_notes(result, row_input.counted_diagnoses)
        rows.append(row._replace(result_json=orjson.dumps(result).decode()))
    return replace(batch, rows=rows)


def get_monitored_probability(result: Result) -> float | None:
    """Return the estimate of `result` without reference tests or, failing that, as it was shown."""
    probability = result.get("monitored_probability")
    return result["probability"] if probability is None else probability


def _build_unsaved_assessment(band: int, result: Result) -> UnsavedAssessment:
    return UnsavedAssessment(
        result["probability"],
        get_monitored_probability(result),
        band,
        orjson.dumps(result).decode(),
        compute_recall_interval(band, result["advice"]),
    )
