"""The targets of a code mapping: a field, `field=option`, a result, or `ignored`."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from diseases import list_diseases
from diseases.fields import Choice
from diseases.value_sets.definitions import PRESENT_ROLES, Code, Concept, ConceptRole
from diseases.value_sets.index import get_standard_index
from diseases.value_sets.loader import load_policies

IGNORED = "ignored"
GENERAL_MEANINGS = {
    "=yes": "A result that means yes, positive or detected",
    "=no": "A result that means no, negative or not detected",
    IGNORED: "Nothing that Pretest uses",
}


def list_meanings_by_group() -> dict[str, dict[str, str]]:
    """Return the label of each meaning, under the first disease whose form has its field."""
    groups, seen = {"General": GENERAL_MEANINGS}, set()
    for disease in list_diseases():
        labels = groups[disease.name] = {}
        for field in disease.fields:
            policy = load_policies().get(field.name)
            if (name := (policy and policy.same_as) or field.name) in seen:
                continue
            seen.add(name)
            if isinstance(field, Choice):
                labels |= {f"{name}={o.word}": f"{field.label}: {o.label}" for o in field.options}
            else:
                labels[name] = field.label
    return groups


def get_meaning_labels() -> dict[str, str]:
    return {k: label for group in list_meanings_by_group().values() for k, label in group.items()}


def build_concepts(code: Code, meaning: str) -> Iterator[Concept]:
    """Yield the value set rows that make `code` mean `meaning`."""
    field_name, _, value = meaning.partition("=")
    if meaning == IGNORED:
        yield Concept("", code, ConceptRole.EXCLUDED)
    elif not field_name:
        yield Concept("", code, ConceptRole.RESULT, value)
    else:
        yield Concept(field_name, code, ConceptRole.OBSERVATION, value)
        yield Concept(field_name, code, _get_condition_role(field_name), value)


@cache
def _get_condition_role(field_name: str) -> ConceptRole:
    """Return the most frequent role among the built-in diagnoses of `field_name`."""
    concepts = (c for c in get_standard_index() if c.field_name == field_name)
    counts = Counter(concept.role for concept in concepts if concept.role in PRESENT_ROLES)
    return max(counts, key=counts.__getitem__, default=ConceptRole.DIAGNOSIS)
