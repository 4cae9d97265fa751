"""Bands, the guideline rules that can raise them, and the rules that choose the next step."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from diseases.advice import ClinicalAction
from diseases.answers import Answers, Floats, Mask, Predicate
from diseases.messages import join_sentences
from diseases.messages import mark_text as _

OWN_CHOICE = _("Pretest's own cautious choice")


class Band(IntEnum):
    """A result's band, ordered by urgency: the maximum of two is the more conservative."""

    NONE = 0
    LOW = 1
    INTERMEDIATE = 2
    HIGH = 3
    URGENT = 4

    @property
    def word(self) -> str | None:
        return self.name.lower() if self else None


@dataclass(frozen=True)
class Guideline:
    """A finding that sets a minimum band.

    A finding about the disease itself has no `action`: it raises the work-up band, and the
    disease's `steps` choose one action from all such findings, so that no two compete. A finding
    with an `action` is a separate concern, such as blood pressure. Its action is the next step if
    its band is above the work-up band, or equal to it with `is_immediate`. Otherwise it is further
    advice.

    `withholds` is the reason why no probability goes with the finding. `stops_workup` drops the
    work-up step. A rule with `needs_estimate` applies only beside a probability.
    """

    id: str
    band: Band
    when: Predicate
    _: KW_ONLY
    finding: str
    source: str
    action: ClinicalAction | None = None
    withholds: str = ""
    is_immediate: bool = False
    stops_workup: bool = False
    needs_estimate: bool = False

    def format_text(self, advice_text: str) -> str:
        return join_sentences(self.finding, advice_text)


@dataclass(frozen=True)
class Workup:
    """The input of a step's condition, with a row per patient.

    `estimate_band` comes from the estimate alone, and `band` also from the guidelines that have no
    action of their own. `probability` is NaN where there is none.
    """

    answers: Answers
    probability: Floats
    estimate_band: NDArray[np.intp]
    band: NDArray[np.intp]


@dataclass(frozen=True)
class WorkupStep:
    """A row of a disease's decision list. The first whose condition and action apply is given.

    A step with `is_reassuring` is dropped when a separate concern outranks it.
    """

    action: ClinicalAction
    when: Callable[[Workup], Mask] | None = None
    _: KW_ONLY
    is_reassuring: bool = False
