"""Investigations that a site can order, and how their results are classified."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from diseases.answers import Answers, Floats, Mask, Predicate
from diseases.evidence import EvidenceTerm

# Field values in stated units, each a constant or a function of the other answers.
FieldValues = Mapping[str, float | Callable[[Answers], Floats]]


@dataclass(frozen=True, eq=False)
class DiagnosticTest:
    """An investigation. Fields join it by naming its `key` in `Question.test`.

    Attributes
    ----------
    noun, repeat_noun
        Its name inside advice, before and after a result has been entered.
    result_fields
        The test counts as entered when any of these is known.
    applies, is_conclusive
        Whom the test is for, and whose entered result needs no repeat. None means every patient.
    is_positive, is_negative
        A positive result never lowers the estimate, and a negative one never raises it.
    is_normal
        A result with no abnormal finding that may fall short of negative. It never raises the
        estimate of a model that has learned the test.
    positive_example, negative_example
        The results that `next_tests` assumes. A test without them is not projected.
    superseded_by
        Keys of tests whose entered result replaces this one's.
    band_floor
        The least `Band` to which a result that is not positive can lower the band.
    negative_boundary
        The nearest less severe answers at which a negative result would not count. The estimate
        is kept at or above theirs, or worsening that answer would lower it.
    is_reference
        The test can define the outcome, so it is never trained on or validated.
    needs_referral
        A site that cannot order it is advised to refer. Otherwise advice leaves it out.
    """

    key: str
    label: str
    noun: str
    result_fields: tuple[str, ...] = ()
    _: KW_ONLY
    repeat_noun: str = ""
    applies: Predicate | None = None
    is_conclusive: Predicate | None = None
    is_positive: Predicate | None = None
    is_negative: Predicate | None = None
    is_normal: Predicate | None = None
    term: EvidenceTerm | None = None
    positive_example: FieldValues = field(default_factory=dict)
    negative_example: FieldValues = field(default_factory=dict)
    positive_is_diagnostic: bool = False
    defines_outcome: bool = False
    superseded_by: tuple[str, ...] = ()
    band_floor: int = 0
    negative_boundary: FieldValues = field(default_factory=dict)
    is_reference: bool = False
    needs_referral: bool = True
    reveals_hiv: bool = False

    @property
    def is_signed(self) -> bool:
        return self.is_positive is not None

    def format_noun(self, *, is_repeat: bool) -> str:
        return self.repeat_noun if is_repeat else self.noun

    def find_entered_rows(self, answers: Answers) -> Mask:
        if not self.result_fields:
            return np.zeros(len(answers), dtype=bool)
        return answers.is_known(*self.result_fields)

    def find_pending_rows(self, answers: Answers, is_entered: Mask) -> Mask:
        """Return the mask of rows for which advice may recommend this test."""
        pending = ~(is_entered & self.is_conclusive(answers) if self.is_conclusive else is_entered)
        return pending & self.applies(answers) if self.applies else pending

    def classify_results(self, answers: Answers) -> Floats:
        """Return 1 for a positive result, -1 for a negative one, and 0 for any other or none."""
        if not (self.is_positive and self.is_negative):
            return np.zeros(len(answers))
        return self.is_positive(answers).astype(float) - self.is_negative(answers)
