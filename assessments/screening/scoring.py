"""Scores one patient's answers for several diseases, and orders the results. Stores nothing."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from assessments.batches import ScoredBatch, score_with_active_model, score_with_model
from assessments.history import add_diagnosis_notes
from assessments.inputs import AssessmentInput, validate_input
from assessments.scoring import find_red_flags
from assessments.scoring.types import Result, ResultNote
from diseases import get_disease
from diseases.answers import Answers
from diseases.guidelines import Band
from diseases.screening.implications import (
    DERIVED_NOTE_CODE,
    RED_FLAG_NOTE_CODE,
    RED_FLAG_NOTE_TEXT,
    Implication,
)
from diseases.screening.questionnaire import get_questionnaire
from diseases.screening.recall import compute_screening_interval

SCREENING_NOTE_CODES = (DERIVED_NOTE_CODE, RED_FLAG_NOTE_CODE)
BANDS_BY_WORD = {band.word: band for band in Band}


@dataclass(frozen=True)
class ScoredDisease:
    """The `answers` that one disease received, and its `result` with the screening's notes."""

    answers: dict[str, Any]
    result: Result
    batch: ScoredBatch


@dataclass(frozen=True)
class ScoredScreening:
    """The questionnaire's validated `answers`, and the scores by disease key."""

    answers: Answers
    record_number: str
    diseases: dict[str, ScoredDisease]


def score_screening(
    assessment_input: AssessmentInput,
    disease_keys: Collection[str] | None = None,
    previous: ScoredScreening | None = None,
) -> ScoredScreening:
    """Score `assessment_input` for `disease_keys`, or for all, or raise its validation error.

    A disease outside `disease_keys` is added if it has a red flag that those do not report.
    `previous` supplies the models and policies that it was scored with.
    """
    questionnaire = get_questionnaire()
    answers, record_number = validate_input(questionnaire.definition, assessment_input)
    split_answers = questionnaire.split_answers(answers)
    parsed_answers = {
        key: validate_input(get_disease(key), AssessmentInput(disease_answers.answers))[0]
        for key, disease_answers in split_answers.items()
    }
    batches = {
        key: _score_disease(key, parsed_answers[key], previous)
        for key in _select_disease_keys(parsed_answers, disease_keys)
    }
    results = {key: batch.results[0] for key, batch in batches.items()}
    is_urgent = any(result["band"] == "urgent" for result in results.values())
    diseases = {}
    for key, result in results.items():
        result["notes"] += map(build_derivation_note, split_answers[key].implications)
        add_diagnosis_notes(result, assessment_input.counted_diagnoses)
        if is_urgent and result["band"] != "urgent":
            result["notes"].insert(
                0, {"code": RED_FLAG_NOTE_CODE, "parameters": {}, "text": RED_FLAG_NOTE_TEXT}
            )
        interval = compute_screening_interval(result, batches[key].rows[0].recall_interval)
        batch = batches[key].replace_result(result, interval)
        diseases[key] = ScoredDisease(split_answers[key].answers, result, batch)
    return ScoredScreening(answers, record_number, diseases)


def _score_disease(key: str, answers: Answers, previous: ScoredScreening | None) -> ScoredBatch:
    if previous and key in previous.diseases:
        batch = previous.diseases[key].batch
        return score_with_model(batch.disease, batch.model, batch.policy, answers)
    return score_with_active_model(get_disease(key), answers)


def _select_disease_keys(
    answers_by_key: Mapping[str, Answers], requested_keys: Collection[str] | None
) -> list[str]:
    if requested_keys is None:
        return list(answers_by_key)
    red_flags = {
        key: set(find_red_flags(get_disease(key), answers))
        for key, answers in answers_by_key.items()
    }
    reported = {flag for key in requested_keys for flag in red_flags[key]}
    keys = []
    for key, flags in red_flags.items():
        if key in requested_keys or not flags <= reported:
            keys.append(key)
            reported |= flags
    return keys


def build_derivation_note(rule: Implication) -> ResultNote:
    parameters = {"field": rule.field, "rule": rule.id}
    return {"code": DERIVED_NOTE_CODE, "parameters": parameters, "text": rule.text}


def compute_urgency(result: Mapping[str, Any]) -> tuple[float, ...]:
    """Return a sort key that is greater for a more urgent `result`.

    A result with no band for lack of answers outranks `low`, so that it cannot be overlooked.
    """
    rank: float = BANDS_BY_WORD[result["band"]]
    if result["band"] is None and result["reason_code"] == "missing_answers":
        rank = Band.LOW + 0.5
    guideline_id = result["advice"][0]["guideline"]
    guidelines = [g for g in get_disease(result["disease"]).guidelines if g.id == guideline_id]
    return (
        rank,
        any(guideline.stops_workup for guideline in guidelines),
        any(guideline.is_immediate for guideline in guidelines),
        1 if result["probability"] is None else result["probability"],
    )


def sort_results[R: Mapping[str, Any]](results: Iterable[R]) -> list[R]:
    return sorted(results, key=compute_urgency, reverse=True)


def list_urgent_steps(results: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return the distinct texts of the urgent advice in the sorted `results`."""
    advice = (item for result in results for item in result["advice"])
    return list(dict.fromkeys(i["text"] for i in advice if i["band"] == "urgent"))
