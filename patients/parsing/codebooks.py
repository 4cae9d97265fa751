"""The words and numeric codes that denote each answer of a categorical field or the outcome."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from diseases.definition import Disease
from diseases.fields import Choice
from patients.parsing.cells import (
    normalize_digits,
)
from patients.parsing.dataset_conventions import MAX_OUTCOME_GRADE
from patients.parsing.headings import get_field
from patients.parsing.lab_results import (
    find_test_type,
)
from patients.parsing.mapping import UNKNOWN

CHECK_MARKS = ("✓", "✔", "√", "☑", "✅")


YES_WORDS = (
    *("yes", "y", "true", "t", "positive", "pos", "+", "+ve", "present", "reactive", "detected"),
    *("checked", *CHECK_MARKS, "ja", "oui", "si", "sí", "sim", "wahr", "vrai", "verdadero", "да"),
)


NO_WORDS = (
    *("no", "n", "false", "f", "negative", "neg", "-ve", "absent", "non reactive", "not detected"),
    *("unchecked", "nein", "non", "não", "nao", "falsch", "faux", "falso", "нет", "nil"),
    *("✗", "✘", "☐", "undetected"),
)


# Field-specific (yes words, no words), keyed by a word of the field's name.
FIELD_SPECIFIC_WORDS = {
    "abnormal": (("abnormal", "suggestive", "suggestive of tb"), ("normal", "clear", "nad")),
    "smoked": (
        ("current", "former", "ex", "past", "ever", "smoker", "ex smoker", "former smoker",
         "current smoker", "formerly smoked", "smokes"),
        ("never", "never smoked", "never smoker"),
    ),
    "active": (("active",), ("inactive", "sedentary")),
    "hiv": (
        ("hiv+", "hiv positive", "known positive", "new positive", "seropositive", "on art"),
        ("hiv-", "hiv negative", "seronegative"),
    ),
    "obstructive": (("obstructive", "obstructive cad"), ("non obstructive", "normal", "no cad")),
    **dict.fromkeys(("stress", "pet"), (("abnormal", "ischaemia", "ischemia"), ("normal",))),
    "art": (("on art",), ("not on art", "naive", "art naive")),
    "ketones": (("small", "moderate", "large"), ()),
    "resistant": (("resistant", "rr"), ("sensitive", "susceptible")),
    "outcome": (
        ("presence", "disease", "diseased", "sick", "case", "confirmed", "tested positive",
         "mtb detected"),
        ("absence", "no disease", "healthy", "control", "normal", "tested negative",
         "mtb not detected"),
    ),
}  # fmt: skip


DIAGNOSES = {
    "tb": ("ptb", "pulmonary tb", "rr-tb", "mdr-tb", "ds-tb"),
    "diabetes": ("t1dm", "t2dm", "type 1 diabetes", "type 2 diabetes", "diabetes mellitus"),
}


NO_RESULT_WORDS = (
    "indeterminate",
    "inconclusive",
    "invalid",
    "lost",
    "lost to follow up",
    "awaited",
)


INTEGER = re.compile(r"([-+]?\d{1,9})([.,]0*)?")


LABELLED = re.compile(r"\d+\s*[-=:.,)]\s*(\D.*)|(\D+?)\s*\(\d+\)")


def normalize_value(text: str) -> str:
    """Return `text` casefolded, with whitespace collapsed and integers in canonical form."""
    normalized = " ".join(normalize_digits(text).casefold().replace("−", "-").split())
    return str(int(number[1])) if (number := INTEGER.fullmatch(normalized)) else normalized


def _strip_punctuation(text: str) -> str:
    """Return `text` without punctuation, except a leading or trailing sign, as in "HIV-"."""
    return re.sub(r"(?<=.)-(?=.)|[\s_./'\"()]", "", text.casefold())


def make_value_key(text: str) -> str:
    """Return the form of `text` by which a codebook compares words."""
    return _strip_punctuation(normalize_value(text))


@dataclass(frozen=True)
class Codebook:
    """One target's answers in stored order, and the answer for each word and numeric code."""

    answers: tuple[str, ...]
    words: dict[str, str]
    documented_codes: dict[str, str]

    def get_answer(self, value: str) -> str | None:
        """Return the answer for the normalized `value`, ignoring a code prefix, or None."""
        if answer := self.words.get(_strip_punctuation(value)):  # a choice may be "1-2 rooms"
            return answer
        labelled = LABELLED.fullmatch(value)
        return self.words.get(_strip_punctuation(labelled[1] or labelled[2])) if labelled else None


@cache
def get_codebook(disease: Disease, target: str) -> Codebook:
    """Return the codebook of `target`, which is a field name or "outcome"."""
    field = get_field(disease, target)
    if isinstance(field, Choice):
        answers_by_word = {
            make_value_key(name): option.word
            for option in field.options
            for name in (option.word, option.label, option.phrase, *option.synonyms)
            if name
        }
        codes = {
            str(option.code): option.word for option in field.options if option.code is not None
        }
        return Codebook(field.words, answers_by_word, codes)
    words_by_answer = {"yes": list(YES_WORDS), "no": list(NO_WORDS), UNKNOWN: list(NO_RESULT_WORDS)}
    for part in set(target.split("_")) & FIELD_SPECIFIC_WORDS.keys():
        words_by_answer["yes"] += FIELD_SPECIFIC_WORDS[part][0]
        words_by_answer["no"] += FIELD_SPECIFIC_WORDS[part][1]
    codes = {"0": "no", "1": "yes"}
    if target == "outcome":
        names = [disease.name, *disease.outcome_synonyms]
        words_by_answer["yes"] += (*names, *DIAGNOSES.get(disease.key, ()))
        words_by_answer["no"] += [
            f"{negation} {name}" for name in names for negation in ("no", "not", "non")
        ]
        codes |= {
            str(grade): "yes" for grade in range(2, MAX_OUTCOME_GRADE.get(disease.key, 1) + 1)
        }
    answers_by_word = {
        _strip_punctuation(name): answer
        for answer, names in words_by_answer.items()
        for name in names
    }
    return Codebook(("no", "yes"), answers_by_word, codes)


def uses_xpert_codes(heading: str, values: Iterable[str]) -> bool:
    """Return whether letters such as T and I in `values` are WHO laboratory register codes."""
    is_molecular = find_test_type(heading) not in (None, "smear", "culture")
    return is_molecular or not {"rr", "ti", "tt"}.isdisjoint(values)
