"""Merges the registered diseases into one definition, and splits its answers by disease."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from diseases import list_diseases
from diseases.answers import Answers
from diseases.definition import Disease
from diseases.fields import Choice, Field, Section
from diseases.messages import mark_text as _
from diseases.screening import questions
from diseases.screening.implications import (
    ALIAS_DERIVATIONS,
    CONTRADICTIONS,
    FIELD_ALIASES,
    IMPLICATIONS,
    Implication,
)

SCREENING_KEY = "screening"


class DiseaseAnswers(NamedTuple):
    """One disease's `answers` in the API's form, and the `implications` that set some of them."""

    answers: dict[str, Any]
    implications: list[Implication]


@dataclass(frozen=True, eq=False)
class Questionnaire:
    """The questions of `diseases`, each asked once.

    `definition` has the fields and rules of all of them, for the form, the validator and red
    flags. It is never scored. `question_names` maps a disease key and a field name to the name
    of that field in `definition`.
    """

    diseases: tuple[Disease, ...]
    definition: Disease
    question_names: Mapping[str, Mapping[str, str]]

    def split_answers(self, answers: Answers) -> dict[str, DiseaseAnswers]:
        """Return the answers of each disease, by key, from one row of `definition`'s `answers`."""
        [entered] = answers.serialize_rows()
        for alias, name in FIELD_ALIASES.items():
            if (answer := entered.get(name, entered.get(alias))) is not None:
                entered[alias] = entered[name] = answer
        applied = []
        for rule in IMPLICATIONS:
            is_settable = rule.overrides or rule.field not in entered
            if is_settable and entered.get(rule.field) != rule.answer and rule.when(answers)[0]:
                field = self.definition.fields[rule.field]
                value = field.words.index(rule.answer) if isinstance(field, Choice) else rule.answer
                answers = answers.with_values({rule.field: float(value)})
                entered[rule.field] = rule.answer
                applied.append(rule)
        return {
            key: DiseaseAnswers(
                {name: entered[source] for name, source in names.items() if source in entered},
                [rule for rule in applied if rule.field in names],
            )
            for key, names in self.question_names.items()
        }


def get_questionnaire() -> Questionnaire:
    """Return the questionnaire of every registered disease, with the site's custom fields."""
    return build_questionnaire(tuple(list_diseases()))


@lru_cache(maxsize=8)
def build_questionnaire(diseases: tuple[Disease, ...]) -> Questionnaire:
    question_names = _assign_question_names(diseases)

    def merge_attribute(name: str, key: Callable[[Any], Hashable] = id) -> tuple[Any, ...]:
        items = (item for disease in diseases for item in getattr(disease, name))
        return tuple({key(item): item for item in items}.values())

    definition = Disease(
        key=SCREENING_KEY,
        name=_("Screening"),
        noun="",
        outcome="",
        population="",
        sections=_build_sections(diseases, question_names),
        required=merge_attribute("required", str),
        exclusions=merge_attribute("exclusions"),
        guidelines=merge_attribute("guidelines"),
        steps=merge_attribute("steps"),
        published_score=diseases[0].published_score,
        thresholds=diseases[0].thresholds,
        diagnostic_tests=merge_attribute("diagnostic_tests", lambda test: test.key),
        finding_terms=merge_attribute("finding_terms"),
        derivations=(*merge_attribute("derivations"), *ALIAS_DERIVATIONS),
        contradictions=(
            *merge_attribute("contradictions", lambda rule: (rule.field, rule.detail)),
            *CONTRADICTIONS,
        ),
    )
    return Questionnaire(diseases, definition, question_names)


def _assign_question_names(diseases: Iterable[Disease]) -> dict[str, dict[str, str]]:
    """Give each field its own name, or `KEY.NAME` if custom fields of that name differ."""
    signatures: defaultdict[str, set[Hashable]] = defaultdict(set)
    for disease in diseases:
        for field in disease.fields:
            signatures[field.name].add(get_question_signature(field))
    return {
        disease.key: {
            field.name: f"{disease.key}.{field.name}"
            if field.is_custom and len(signatures[field.name]) > 1
            else field.name
            for field in disease.fields
        }
        for disease in diseases
    }


def get_question_signature(field: Field) -> Hashable:
    """Return a value that is equal for fields that ask the same question."""
    return tuple(getattr(field, name, None) for name in ("label", "units", "words"))


def _build_sections(
    diseases: Iterable[Disease], question_names: Mapping[str, Mapping[str, str]]
) -> tuple[Section, ...]:
    """Return `QUESTION_GROUPS`, a section per source of other fields, then tests and the rest."""
    fields: dict[str, Field] = {}
    default_titles: dict[str, str] = {}
    for disease in diseases:
        for section in disease.sections:
            for field in section.fields:
                name = question_names[disease.key][field.name]
                if name not in fields or fields[name].is_retired:
                    fields[name] = _adapt_field(field, name)
                    default_titles[name] = _get_default_title(disease, section, field)
    sections = [
        Section(group.title, tuple(map(fields.pop, (*group.checklist, *group.questions))))
        for group in questions.QUESTION_GROUPS
    ]
    collapsed_titles = (questions.TESTS_TITLE, questions.OPTIONAL_TITLE)
    other_titles = [default_titles[n] for n in fields if default_titles[n] not in collapsed_titles]
    for title in dict.fromkeys([*other_titles, *collapsed_titles]):
        members = tuple(field for name, field in fields.items() if default_titles[name] == title)
        sections.append(Section(title, members, folded=title in collapsed_titles))
    return tuple(sections)


def _adapt_field(field: Field, name: str) -> Field:
    return replace(
        field,
        name=name,
        label=questions.LABELS.get(name, field.label),
        shown_when=(*field.shown_when, *questions.EXTRA_CONDITIONS.get(name, ())),
    )


def _get_default_title(disease: Disease, section: Section, field: Field) -> str:
    if field.test or field.name in questions.LABORATORY_FIELDS:
        return questions.TESTS_TITLE
    if section.folded or field.name in questions.OPTIONAL_FIELDS:
        return questions.OPTIONAL_TITLE
    return section.title if field.is_custom else disease.name
