"""The final band, the next step and further advice. A guideline never lowers a band."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress, islice
from typing import NamedTuple, cast

import numpy as np

from assessments.scoring.types import Advice, BandWord, GuidelineFinding
from diseases.advice import ActionParameters, ClinicalAction
from diseases.answers import Answers, Floats, Mask
from diseases.definition import Disease
from diseases.guidelines import Band, Guideline, Workup
from diseases.messages import join_sentences
from models_registry.learning.features import Ints
from models_registry.serving import Policy

BAND_WORDS = cast(list[BandWord], [band.word for band in Band])


@dataclass(frozen=True)
class Recommendation:
    """A patient's band and advice. Patients who meet the same rules share one instance.

    `leader` is the id of the most urgent guideline met, which may be below `band`.
    """

    band: Band
    advice: list[Advice]
    guidelines: list[GuidelineFinding]
    leader: str | None


@dataclass(frozen=True)
class Recommendations:
    """A row per patient. `estimate_band` is the band before any guideline."""

    rows: list[Recommendation]
    band: Ints
    estimate_band: Ints

    @property
    def next_step(self) -> list[str]:
        return [row.advice[0]["text"] for row in self.rows]


class RedFlag(NamedTuple):
    finding: str
    action: str


def evaluate_guidelines(disease: Disease, answers: Answers) -> Mask:
    """Return which guidelines each patient meets, as (patients, guidelines)."""
    return np.array([guideline.when(answers) for guideline in disease.guidelines]).T


def find_red_flags(disease: Disease, answers: Answers, row: int = 0) -> list[RedFlag]:
    """Return one patient's urgent findings, one per action, even if other answers are invalid.

    Missing answers do not suppress a finding either.
    """
    patient = answers.take(slice(row, row + 1)).with_rejected_values()
    urgent = [g for g in disease.guidelines if g.band == Band.URGENT and g.when(patient)[0]]
    entered, pending = (matrix[0] for matrix in _find_test_states(disease, patient))
    adviser = _AdviceBuilder(disease, entered, pending, frozenset())
    findings: dict[str, str] = {}
    for guideline in urgent:
        if advice := adviser.build_advice(guideline.action, guideline.band, guideline.id):
            findings.setdefault(advice["text"], guideline.finding)
    return [RedFlag(finding, action) for action, finding in findings.items()]


def summarize_red_flags(disease: Disease, answers: Answers, row: int = 0) -> RedFlag | None:
    """Return all of one patient's red flags as one finding and one action, or None."""
    red_flags = find_red_flags(disease, answers, row)
    if not red_flags:
        return None
    return RedFlag(*(join_sentences(*texts) for texts in zip(*red_flags, strict=True)))


def compute_recommendations(
    disease: Disease, policy: Policy, answers: Answers, probability: Floats, estimate_band: Ints
) -> Recommendations:
    """Apply the disease's guidelines and steps to each row."""
    workup_bands, needs_estimate = _get_guideline_arrays(disease)
    is_met = evaluate_guidelines(disease, answers)
    is_met &= ~(np.isnan(probability)[:, None] & needs_estimate)
    workup_band = np.maximum(estimate_band, (is_met * workup_bands).max(axis=1))
    workup = Workup(answers, probability, estimate_band, workup_band)
    always = np.ones(len(answers), dtype=bool)
    step_holds = np.array([step.when(workup) if step.when else always for step in disease.steps]).T
    states = np.hstack(
        [workup_band[:, None], is_met, step_holds, *_find_test_states(disease, answers)],
        dtype=np.uint8,
        casting="unsafe",
    )
    unavailable, state_keys = policy.unavailable_tests, np.ascontiguousarray(states)
    rows = [
        _build_recommendation(disease, unavailable, key)
        for key in state_keys.view(f"V{states.shape[1]}").ravel().tolist()
    ]
    return Recommendations(rows, np.array([row.band for row in rows], dtype=np.intp), estimate_band)


@lru_cache
def _get_guideline_arrays(disease: Disease) -> tuple[Ints, Mask]:
    """Return each guideline's band in the work-up, and whether it needs an estimate."""
    guidelines = disease.guidelines
    workup_bands = np.array([Band.NONE if g.action else g.band for g in guidelines], dtype=np.intp)
    return workup_bands, np.array([g.needs_estimate for g in guidelines], dtype=bool)


def _find_test_states(disease: Disease, answers: Answers) -> tuple[Mask, Mask]:
    """Return which tests are entered and which are pending, each as (patients, tests)."""
    entered = disease.find_entered_tests(answers)
    pending = ~entered
    for index, test in enumerate(disease.diagnostic_tests):
        if test.applies or test.is_conclusive:
            pending[:, index] = test.find_pending_rows(answers, entered[:, index])
    return entered, pending


@lru_cache(maxsize=4096)
def _build_recommendation(
    disease: Disease, unavailable_tests: frozenset[str], state: bytes
) -> Recommendation:
    """Return the `Recommendation` of `disease` for `state`, given `unavailable_tests`.

    `state` is the work-up band, then a byte per guideline, step, entered and pending test.
    """
    workup_band, flags = Band(state[0]), iter(state[1:])
    is_met, step_holds, entered, pending = (
        bytes(islice(flags, len(items)))
        for items in (disease.guidelines, disease.steps, disease.tests, disease.tests)
    )
    adviser = _AdviceBuilder(disease, entered, pending, unavailable_tests)
    guidelines = sorted(
        compress(disease.guidelines, is_met), key=lambda g: (-g.band, not g.is_immediate)
    )
    band = max([workup_band, *(guideline.band for guideline in guidelines)])

    own_advice = {g.id: adviser.build_advice(g.action, g.band, g.id) for g in guidelines}
    leading: list[Advice] = []
    trailing: list[Advice] = []
    for guideline in guidelines:
        if advice := own_advice[guideline.id]:
            is_leading = (guideline.band, guideline.is_immediate) > (workup_band, False)
            (leading if is_leading else trailing).append(advice)
    if not any(guideline.stops_workup for guideline in guidelines):
        step, step_advice = next(
            (step, advice)
            for step in compress(disease.steps, step_holds)
            if (advice := adviser.build_advice(step.action, workup_band))
        )
        if not (leading and step.is_reassuring):
            leading.append(step_advice)
    texts = {key: advice["text"] for key, advice in own_advice.items() if advice}
    return Recommendation(
        band=band,
        advice=list(_remove_redundant_advice([*leading, *trailing])),
        guidelines=[_describe_guideline(g, texts.get(g.id)) for g in guidelines],
        leader=guidelines[0].id if guidelines else None,
    )


class _AdviceBuilder:
    """Formats actions as advice, for a patient with the given entered and pending tests."""

    def __init__(
        self,
        disease: Disease,
        entered: Iterable[int],
        pending: Iterable[int],
        unavailable: frozenset[str],
    ) -> None:
        self._disease, self._unavailable = disease, unavailable
        self._entered = frozenset(compress(disease.tests, entered))
        self._pending = frozenset(
            test.key
            for test in compress(disease.diagnostic_tests, pending)
            if test.needs_referral or test.key not in unavailable
        )

    def build_advice(
        self, action: ClinicalAction | None, band: Band, guideline_id: str | None = None
    ) -> Advice | None:
        resolved = action and action.resolve_tests(self._pending, self._entered, self._unavailable)
        if not resolved:
            return None
        action, parameters = resolved
        items = tuple((name, tuple(cast(list[str], keys))) for name, keys in parameters.items())
        return _format_advice(self._disease, action, items, band, guideline_id)


@lru_cache(maxsize=1024)
def _format_advice(
    disease: Disease,
    action: ClinicalAction,
    parameter_items: tuple[tuple[str, tuple[str, ...]], ...],
    band: Band,
    guideline_id: str | None,
) -> Advice:
    parameters = cast(ActionParameters, {name: list(keys) for name, keys in parameter_items})
    return {
        "code": action.code,
        "parameters": parameters,
        "text": action.format_text(disease.tests, parameters),
        "band": BAND_WORDS[band],
        "guideline": guideline_id,
    }


def _remove_redundant_advice(advice: Sequence[Advice]) -> Iterator[Advice]:
    """Yield each entry unless an earlier one has its code, or already asks for all its tests."""
    codes: set[str] = set()
    requested_tests: set[str] = set()
    for entry in advice:
        tests = entry["parameters"].get("tests", ())
        is_covered = tests and entry["guideline"] and requested_tests.issuperset(tests)
        if entry["code"] not in codes and not is_covered:
            yield entry
        codes.add(entry["code"])
        requested_tests.update(tests)


@lru_cache(maxsize=1024)
def _describe_guideline(guideline: Guideline, advice_text: str | None) -> GuidelineFinding:
    return {
        "id": guideline.id,
        "band": BAND_WORDS[guideline.band],
        "finding": guideline.finding,
        "text": guideline.format_text(advice_text) if advice_text else guideline.finding,
        "source": guideline.source,
    }
