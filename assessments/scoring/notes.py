"""Result notes, which state the limitations of an estimate."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

from assessments.scoring import Scores
from assessments.scoring.bands import classify_probability
from assessments.scoring.estimates import CombinedEstimator
from assessments.scoring.note_texts import format_note
from assessments.scoring.types import Result, ResultNote
from diseases.definition import Disease
from diseases.fields import Number
from models_registry.serving import ServedModel


def build_note(disease: Disease, code: str, **parameters: Any) -> ResultNote:
    return {"code": code, "parameters": parameters, "text": format_note(disease, code, parameters)}


def _round_range_inward(low: float, high: float) -> tuple[float, float]:
    """Round to two significant digits, because the exact bounds are two patients' values."""
    rounded_low, rounded_high = (
        float(Context(prec=2, rounding=rounding).create_decimal(str(bound)))
        for bound, rounding in ((low, ROUND_CEILING), (high, ROUND_FLOOR))
    )
    return min(rounded_low, rounded_high), rounded_high


class NoteBuilder:
    def __init__(self, scores: Scores) -> None:
        self._disease, self._model = scores.disease, scores.model
        self._estimator = scores.estimates.estimator
        probability_band = classify_probability(scores.policy, scores.estimates.probability)
        self._is_band_kept = (scores.advice.estimate_band > probability_band).tolist()
        self._field_notes: defaultdict[int, list[ResultNote]] = defaultdict(list)
        if scores.model:
            self._add_range_notes(scores.model, scores)
            self._add_lower_bound_notes(scores)

    def build_notes(
        self, row: int, result: Result, known: dict[str, float]
    ) -> Iterator[ResultNote]:
        if self._model and "synthetic" in self._model.card.sources:
            yield build_note(self._disease, "synthetic")
        has_probability = result["probability"] is not None
        if self._is_band_kept[row] and not result["raised_by"]:
            code = "band_kept_after_test" if has_probability else "band_from_partial_answers"
            yield build_note(self._disease, code)
        if self._estimator and has_probability:
            yield from self._build_estimate_notes(self._estimator, row, result, known)

    def _build_estimate_notes(
        self, estimator: CombinedEstimator, row: int, result: Result, known_values: dict[str, float]
    ) -> Iterator[ResultNote]:
        disease, model = self._disease, estimator.model
        if names := result["not_counted"]:
            yield build_note(disease, "not_counted", fields=names)
            for term in disease.evidence_terms:
                uncounted = [name for name in term.fields if name in names]
                if term.group and uncounted and set(model.inputs).isdisjoint(term.fields):
                    yield build_note(disease, "correlated_test", field=uncounted[0])
        for note in self._field_notes.get(row, ()):
            if note["parameters"]["field"] not in result["unused"]:
                yield note
        if names := [name for name in disease.assumed_no if name not in known_values]:
            yield build_note(disease, "assumption", fields=names)
        prevalence = estimator.prevalence
        if prevalence.origin != "model" and prevalence.value is not None:
            code = "prevalence" if prevalence.origin == "assumed" else "site_prevalence"
            if prevalence.is_from_other_clinics:
                code = "other_clinics_prevalence"
            yield build_note(disease, code, prevalence=prevalence.value)
        if not model.predictor.is_exact:
            yield build_note(disease, "approximate")

    def _add_range_notes(self, model: ServedModel, scores: Scores) -> None:
        inputs, (lows, highs) = scores.answers.get_matrix(model.inputs), model.predictor.ranges
        rows, columns = ((inputs < lows) | (inputs > highs)).nonzero()
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            field = self._disease.fields[model.inputs[column]]
            if isinstance(field, Number):
                value = float(inputs[row, column])
                low, high = _round_range_inward(lows[column], highs[column])
                note = build_note(
                    self._disease,
                    "beyond_training_range",
                    field=field.name,
                    value=value,
                    low=low,
                    high=high,
                )
                self._field_notes[row].append(note)

    def _add_lower_bound_notes(self, scores: Scores) -> None:
        answers = scores.answers
        for name in self._disease.lower_bounded_fields:
            for row in answers.is_derived(name).nonzero()[0].tolist():
                value = float(answers[name][row])
                note = build_note(self._disease, "derived_lower_bound", field=name, value=value)
                self._field_notes[row].append(note)
