"""Scoring the rows of a parsed file without storing them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from assessments.scoring import score_answers
from assessments.scoring.notes import build_note
from assessments.scoring.recommendations import summarize_red_flags
from assessments.scoring.results import BAND_WORDS
from assessments.scoring.types import ResultNote
from diseases.definition import Disease
from diseases.guidelines import Band
from models_registry.serving import get_active_model_and_policy, resolve_prevalence
from patients.parsing.parsed_table import ParsedTable, RowBatch, replace_unprintable


class ScoredRow(NamedTuple):
    row: int
    patient: str
    probability: float | None
    band: str | None
    next_step: str
    reason: str  # why a valid row has no probability
    problem: str
    further_advice: str = ""
    pretest_probability: float | None = None
    further_advice_texts: Sequence[str] = ()  # the parts of `further_advice`, for translation

    @property
    def csv_cells(self) -> tuple[object, ...]:
        return self[: len(CSV_COLUMNS)]


CSV_COLUMNS = ScoredRow._fields[:-1]


def score_rows(
    parsed_table: ParsedTable, progress: Callable[[float], None] = lambda _: None
) -> Iterator[ScoredRow]:
    """Yield a result for each row of `parsed_table`, passing the fraction done to `progress`.

    An invalid row gets no probability, but is still checked for red flags.
    """
    disease = parsed_table.disease
    model, policy = get_active_model_and_policy(disease.key)
    required_fields = model.card.required if model else []
    questions = {
        question.id: replace_unprintable(question.text)
        for question in parsed_table.decisions.questions
    }
    pending_rows = parsed_table.get_pending_rows_by_question()
    for batch in parsed_table.iter_batches():
        scores = score_answers(disease, model, policy, batch.answers)
        problems = {
            index: list(map(str, row_problems)) for index, row_problems in batch.problems.items()
        }
        for name, rows in pending_rows.items():
            for index in np.flatnonzero(rows[batch.rows]).tolist():
                problems.setdefault(index, []).append(questions[name])
        lines = parsed_table.table.lines[batch.rows].tolist()
        patients = parsed_table.get_texts("patient", batch.rows)
        probabilities = scores.estimates.probability.tolist()
        pretest_probabilities = scores.estimates.pretest_probability.tolist()
        reasons, missing_answers = (
            scores.estimates.reason.tolist(),
            _describe_missing_answers(batch, required_fields),
        )
        for index, recommendation in enumerate(scores.advice.rows):
            if index in problems:
                red_flag = summarize_red_flags(disease, batch.answers, index)
                band, action = (
                    (BAND_WORDS[Band.URGENT], red_flag.action) if red_flag else (None, "")
                )
                problem = " ".join(problems[index])
                yield ScoredRow(lines[index], patients[index], None, band, action, "", problem)
                continue
            next_step, *further_advice = (advice["text"] for advice in recommendation.advice)
            reason = reasons[index] or ""
            yield ScoredRow(
                row=lines[index],
                patient=patients[index],
                probability=None if reason else probabilities[index],
                band=BAND_WORDS[recommendation.band],
                next_step=next_step,
                reason=reason,
                problem=missing_answers[index] if reason else "",
                further_advice=" ".join(further_advice),
                pretest_probability=None if reason else pretest_probabilities[index],
                further_advice_texts=further_advice,
            )
        progress(batch.rows[-1] / len(parsed_table))


def list_model_notes(disease: Disease) -> list[ResultNote]:
    """Return the caveats of the active model and policy, which apply to every scored row."""
    model, policy = get_active_model_and_policy(disease.key)
    if model is None:
        return []
    notes = [build_note(disease, "synthetic")] if "synthetic" in model.card.sources else []
    if (prevalence := resolve_prevalence(model, policy)) and prevalence.origin == "assumed":
        notes.append(build_note(disease, "prevalence", prevalence=prevalence.value))
    return notes


def _describe_missing_answers(batch: RowBatch, required_fields: list[str]) -> list[str]:
    """Return, for each row of `batch`, a message naming its missing `required_fields`, or ""."""
    messages = [""] * len(batch.rows)
    is_missing = np.isnan(batch.answers.get_matrix(required_fields))
    for index in np.flatnonzero(is_missing.any(axis=1)).tolist():
        names = [
            name
            for name, is_absent in zip(required_fields, is_missing[index], strict=True)
            if is_absent
        ]
        messages[index] = f"An estimate needs an answer for {', '.join(names)}."
    return messages
