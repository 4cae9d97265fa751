"""Look up a code's concepts in the built-in value sets and in a site's own mappings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from diseases.value_sets.definitions import Code, Concept, ConceptRole
from diseases.value_sets.loader import load_concepts, load_policies

ICD_CATEGORY_LENGTH = 3


class ConceptIndex:
    """Concepts by code. `parent` is an index whose concepts this one extends."""

    def __init__(self, concepts: Iterable[Concept], parent: ConceptIndex | None = None) -> None:
        self._parent = parent
        self._by_code: defaultdict[Code, list[Concept]] = defaultdict(list)
        for concept in _expand_includes(concepts):
            self._by_code[concept.code].append(concept)

    def __iter__(self) -> Iterator[Concept]:
        yield from self._parent or ()
        for concepts in self._by_code.values():
            yield from concepts

    def find_concepts(self, code: Code) -> list[Concept]:
        """Return the concepts of `code`. For ICD-10, each field's longest prefix applies."""
        if code.system != "icd10":
            return self._find_exact_matches(code)
        concepts: list[Concept] = []
        for length in range(min(len(code.code), 8), ICD_CATEGORY_LENGTH - 1, -1):
            matched_fields = {concept.field_name for concept in concepts}
            candidates = self._find_exact_matches(Code(code.system, code.code[:length]))
            concepts += [c for c in candidates if c.field_name not in matched_fields]
        return concepts

    def _find_exact_matches(self, code: Code) -> list[Concept]:
        inherited = self._parent._find_exact_matches(code) if self._parent else []
        return [*inherited, *self._by_code.get(code, ())]


@cache
def get_standard_index() -> ConceptIndex:
    """Return the index of the shipped value sets."""
    return ConceptIndex(load_concepts())


def _expand_includes(concepts: Iterable[Concept]) -> Iterator[Concept]:
    """Yield each concept, and a copy for each field whose policy includes the concept's field."""
    includers, resolved_includers = defaultdict(list), defaultdict(list)
    for name, policy in load_policies().items():
        for included in filter(None, (policy.same_as, *policy.includes)):
            includers[included].append(name)
        for included in policy.includes_resolved:
            resolved_includers[included].append(name)
    for concept in concepts:
        yield concept
        for name in includers[concept.field_name]:
            yield replace(concept, field_name=name)
        if concept.role is ConceptRole.EPISODE:
            for name in resolved_includers[concept.field_name]:
                yield replace(concept, field_name=name, role=ConceptRole.RESOLVED)
