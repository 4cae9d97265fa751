"""An index of the composed texts that a result can hold without numbers, by their English."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import combinations, product

from assessments.scoring.estimates import format_missing_answers
from assessments.scoring.note_texts import format_note
from assessments.scoring.released_texts import RELEASED_GUIDELINES
from diseases.advice import ActionParameters, ClinicalAction
from diseases.definition import Disease
from diseases.messages import join_sentences, mark_text


def find_message(disease: Disease, english: str) -> str:
    """Return the stored text `english` as a `Message`, which stays English if it is not known.

    A text that is not in the index is looked up whole in the catalog.
    """
    return _build_index(disease).get(english) or mark_text(english)


@lru_cache(maxsize=16)
def _build_index(disease: Disease) -> dict[str, str]:
    return {str(message): message for message in _list_composed_messages(disease)}


def _list_composed_messages(disease: Disease) -> Iterator[str]:
    for action in disease.actions.values():
        yield from _list_advice_texts(disease, action)
    for guideline in disease.guidelines:
        candidate = guideline.action
        while candidate:
            yield from map(guideline.format_text, _list_advice_texts(disease, candidate))
            candidate = candidate.fallback
    for names in _list_subsets(disease.required):
        yield format_missing_answers(disease, names)
    for names in _list_subsets(disease.assumed_no):
        yield format_note(disease, "assumption", {"fields": names})
    for sentences in RELEASED_GUIDELINES:
        yield join_sentences(*sentences)


def _list_advice_texts(disease: Disease, action: ClinicalAction) -> Iterator[str]:
    """Yield the text of `action` for every value of its parameters."""
    if not action.tests:
        yield action.text
    for tests in _list_subsets(action.tests):
        repeatable = [key for key in tests if disease.tests[key].repeat_noun]
        optional_subsets = ([(), *_list_subsets(keys)] for keys in (tests, repeatable))
        for referrals, repeats in product(*optional_subsets):
            parameters = ActionParameters(
                tests=list(tests), referrals=list(referrals), repeats=list(repeats)
            )
            yield action.format_text(disease.tests, parameters)


def _list_subsets(keys: Collection[str]) -> Iterator[tuple[str, ...]]:
    """Yield each non-empty subset of `keys`, in their order."""
    for size in range(1, len(keys) + 1):
        yield from combinations(keys, size)
