"""Match a resource's codings to the fields of one form."""

import re
from collections.abc import Collection

from assessments.integrations.extraction.elements import Element
from diseases.definition import Disease
from diseases.fields import Field
from diseases.value_sets.definitions import Code, Concept, ConceptRole
from diseases.value_sets.index import ConceptIndex
from diseases.value_sets.loader import get_policy, load_systems, normalize_code

MAX_TEXT_LENGTH = 500
NON_AFFIRMING_ROLES = frozenset(
    {
        ConceptRole.EXCLUDED,
        ConceptRole.RESULT,
        ConceptRole.RESOLVED,
        ConceptRole.ABSENT,
        ConceptRole.ALERT,
        ConceptRole.ALERT_TEST,
    }
)
NOT_ABOUT_A_FINDING = re.compile(
    r"family|at risk|risk (of|for|score|assess)|education|ruled out|\bno (known|history)"
)


class ConceptMatcher:
    """Resolves CodeableConcepts against `index`, for the fields of `disease`."""

    def __init__(self, disease: Disease, index: ConceptIndex) -> None:
        self.fields = disease.fields
        self._index = index
        self._concepts_by_code: dict[Code, list[Concept]] = {}
        self._codes_by_text: dict[str, list[Code]] = {}
        self._keyword_fields = [f for f in disease.fields if get_policy(f.name).keywords]

    def list_codes(self, concept: Element) -> list[Code]:
        """Return the normalized codings of the CodeableConcept `concept`.

        Results are cached, because records repeat few distinct concepts.
        """
        key = repr(concept.data)
        if key not in self._codes_by_text:
            self._codes_by_text[key] = [
                normalize_code(coding.get_string("system"), code)
                for coding in concept.list_children("coding")
                if (code := coding.get_string("code"))
            ]
        return self._codes_by_text[key]

    def find_concepts(self, concept: Element, roles: Collection[ConceptRole]) -> list[Concept]:
        """Return the matches of `concept` that have one of `roles`, for this form or shared."""
        matches = (
            match for code in self.list_codes(concept) for match in self._get_cached_concepts(code)
        )
        return [
            match
            for match in matches
            if match.role in roles and (not match.field_name or match.field_name in self.fields)
        ]

    def is_mapped(self, concept: Element) -> bool:
        """Return whether any coding of `concept` is in a value set, of any disease."""
        return any(self._get_cached_concepts(code) for code in self.list_codes(concept))

    def guess_fields(self, concept: Element, *, is_diagnosis: bool = False) -> list[Field]:
        """Return the fields that an unmapped `concept` resembles, by its text or its bare code.

        With `is_diagnosis`, text that mentions screening is a reason for a visit, not a finding.
        """
        names = {
            match.field_name
            for code in self.list_codes(concept)
            if not code.code.isdigit() or len(code.code) > 7  # short numbers collide by chance
            for key in ("loinc", "snomed", "icd10")
            if key != "icd10" or re.fullmatch(r"[A-Z]\d\w(\.\w+)?", code.code)
            for match in self._get_cached_concepts(
                normalize_code(load_systems()[key]["uri"], code.code)
            )
            if match.role not in NON_AFFIRMING_ROLES
        }
        displays = [coding.get_string("display") for coding in concept.list_children("coding")]
        for text in filter(None, [concept.get_string("text"), *displays]):
            folded = text[:MAX_TEXT_LENGTH].casefold()
            if not (is_diagnosis and "screening" in folded):
                names |= self._match_keywords(folded)
        return [field for field in self.fields if field.name in names] if names else []

    def _match_keywords(self, text: str) -> set[str]:
        if NOT_ABOUT_A_FINDING.search(text):
            return set()
        policies = {field.name: get_policy(field.name) for field in self._keyword_fields}
        return {
            name
            for name, policy in policies.items()
            if re.search(policy.keywords, text)
            and not (policy.excluded_keywords and re.search(policy.excluded_keywords, text))
        }

    def _get_cached_concepts(self, code: Code) -> list[Concept]:
        if code not in self._concepts_by_code:
            self._concepts_by_code[code] = self._index.find_concepts(code)
        return self._concepts_by_code[code]
