"""The disease definition, which drives the form, API schema, import mapping and model inputs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from diseases.advice import ActionParameters, ClinicalAction
from diseases.answers import Answers, Mask, Predicate, trace_fields
from diseases.diagnostic_tests import DiagnosticTest
from diseases.evidence import EvidenceTerm
from diseases.fields import FieldSet, FieldUse, Section
from diseases.guidelines import Guideline, Workup, WorkupStep
from diseases.scores import PublishedScore


@dataclass(frozen=True)
class Contradiction:
    """Answers that are each plausible but cannot all be true. The error is set on `field`."""

    field: str
    when: Predicate
    detail: str


@dataclass(frozen=True)
class Exclusion:
    """A criterion that excludes patients from this disease's training and estimation."""

    id: str
    when: Predicate
    reason: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Disease:
    """One disease's fields, evidence and clinical rules.

    Attributes
    ----------
    noun
        Its name in a rule, as in "THEN ... is twice as likely".
    steps
        The decision list for the next step. The last entry must have no condition.
    published_score, other_scores
        A result shows the first that applies. Validation compares with `published_score`.
    thresholds
        The default probabilities from which the bands `intermediate` and `high` start.
    diagnostic_tests
        In the order of the work-up, with a test before any that supersedes it.
    finding_terms
        Evidence terms of findings that are not tests, and so belong to the pre-test probability.
    min_negative_ratio
        The lower limit on the product of all negative terms; 0 for none.
    assumed_prevalence
        The prevalence for case-control models, until a site sets its own.
    assumed_no
        For each field that counts as no while unknown, that assumption in words.
    lower_bounded_fields
        Numbers whose derived value is only a lower bound.
    derivations
        Functions that fill in answers implied by other answers, in place and in order.
    """

    key: str
    name: str
    noun: str
    outcome: str
    population: str
    sections: tuple[Section, ...]
    required: tuple[str, ...]
    exclusions: tuple[Exclusion, ...]
    guidelines: tuple[Guideline, ...]
    steps: tuple[WorkupStep, ...]
    published_score: PublishedScore
    other_scores: tuple[PublishedScore, ...] = ()
    thresholds: tuple[float, float]
    diagnostic_tests: tuple[DiagnosticTest, ...] = ()
    finding_terms: tuple[EvidenceTerm, ...] = ()
    min_negative_ratio: float = 0
    assumed_prevalence: float | None = None
    assumed_no: Mapping[str, str] = field(default_factory=dict)
    contradictions: tuple[Contradiction, ...] = ()
    derivations: tuple[Callable[[Answers], None], ...] = ()
    lower_bounded_fields: tuple[str, ...] = ()
    outcome_synonyms: tuple[str, ...] = ()
    outcome_types: Mapping[str, str] = field(default_factory=dict)
    outcome_tests: tuple[str, ...] = ()

    @cached_property
    def fields(self) -> FieldSet:
        return FieldSet(self.sections)

    @cached_property
    def starter_inputs(self) -> tuple[str, ...]:
        return tuple(f.name for f in self.fields if f.use is FieldUse.STARTER)

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """Every field that a model may be trained on."""
        return tuple(name for name in self.all_predictors if not self.fields[name].is_retired)

    @cached_property
    def all_predictors(self) -> tuple[str, ...]:
        """`predictors` with the retired fields, which stored records and models may still have."""
        return tuple(f.name for f in self.fields if f.use is not FieldUse.GUIDELINE)

    @cached_property
    def tests(self) -> dict[str, DiagnosticTest]:
        return {test.key: test for test in self.diagnostic_tests}

    @cached_property
    def test_fields(self) -> dict[str, tuple[str, ...]]:
        """The names of each test's own fields, by test key."""
        return {key: tuple(f.name for f in self.fields if f.test == key) for key in self.tests}

    @cached_property
    def reference_fields(self) -> tuple[str, ...]:
        return tuple(f.name for f in self.fields if f.test and self.tests[f.test].is_reference)

    @cached_property
    def outcome_test_fields(self) -> tuple[str, ...]:
        """The fields of reference tests, and of a test that defines the outcome."""
        keys = [key for key, test in self.tests.items() if test.defines_outcome]
        return (*self.reference_fields, *(name for key in keys for name in self.test_fields[key]))

    @cached_property
    def withholding_rules(self) -> tuple[tuple[str, Predicate, str], ...]:
        """The code, condition and text of each reason to give no probability, in priority order."""
        return (
            *((rule.id, rule.when, rule.withholds) for rule in self.guidelines if rule.withholds),
            *((rule.id, rule.when, rule.reason) for rule in self.exclusions),
        )

    @cached_property
    def evidence_terms(self) -> tuple[EvidenceTerm, ...]:
        return (*self.finding_terms, *(test.term for test in self.diagnostic_tests if test.term))

    @cached_property
    def actions(self) -> dict[str, ClinicalAction]:
        """Every action that a result can advise, by code."""
        actions = {}
        for action in [rule.action for rule in self.guidelines] + [s.action for s in self.steps]:
            while action:
                actions[action.code] = action
                action = action.fallback
        return actions

    @cached_property
    def rule_fields(self) -> frozenset[str]:
        """The fields that a guideline, exclusion or step reads."""

        def evaluate_rules(answers: Answers) -> None:
            bands = np.zeros(1, dtype=np.intp)
            workup = Workup(answers, np.zeros(1), bands, bands)
            for predicate in [g.when for g in self.guidelines] + [e.when for e in self.exclusions]:
                predicate(answers)
            for step in self.steps:
                if step.when:
                    step.when(workup)

        return self.add_source_fields(trace_fields(self.fields, evaluate_rules))

    @cached_property
    def _result_field_indicators(self) -> NDArray[np.float32]:
        """Whether each field is one of each test's `result_fields`, as (fields, tests)."""
        indicators = [
            [f.name in t.result_fields for t in self.diagnostic_tests] for f in self.fields
        ]
        return np.array(indicators, dtype=np.float32)

    def find_entered_tests(self, answers: Answers) -> Mask:
        """Return whether each patient has a result of each test, as (patients, tests)."""
        return ~np.isnan(answers.values) @ self._result_field_indicators > 0

    def find_estimable_rows(self, answers: Answers) -> Mask:
        """Return the mask of rows that meet no withholding rule, ignoring `outcome_test_fields`."""
        untested = answers.drop_fields(self.outcome_test_fields)
        return ~np.logical_or.reduce([when(untested) for _, when, _ in self.withholding_rules])

    def format_patient_advice(self, code: str, parameters: ActionParameters) -> str:
        """Return the patient's text for the stored advice entry with `code` and `parameters`."""
        return self.actions[code].format_patient_text(self.tests, parameters)

    def get_used_fields(self, model_inputs: Iterable[str]) -> frozenset[str]:
        """Return the fields that the model, an evidence term or a rule reads."""
        term_fields = (name for term in self.evidence_terms for name in term.fields)
        return self.add_source_fields({*model_inputs, *term_fields}) | self.rule_fields

    def add_source_fields(self, names: Iterable[str]) -> frozenset[str]:
        """Return `names` with the fields that any of them is derived from."""
        targets = frozenset(names)
        return targets | {f.name for f in self.fields if f.derives in targets}
