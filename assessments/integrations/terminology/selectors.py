"""Read a site's code mappings and unmapped codes."""

from django.db.models import QuerySet

from assessments.integrations.models import CodeMapping, UnmappedCode
from assessments.integrations.terminology.meanings import build_concepts
from diagnosis_site.accounts.models import User
from diseases.value_sets.definitions import Code
from diseases.value_sets.index import ConceptIndex, get_standard_index


def get_site_index() -> ConceptIndex:
    """Return the shipped value sets, extended by the site's mappings."""
    concepts = (
        concept
        for system, code, meaning in CodeMapping.objects.values_list("system", "code", "meaning")
        for concept in build_concepts(Code(system, code), meaning)
    )
    return ConceptIndex(concepts, parent=get_standard_index())


def list_mappings(*, user: User) -> QuerySet[CodeMapping]:
    """Return the code mappings that `user` can manage."""
    return CodeMapping.objects.order_by("system", "code", "meaning")


def list_unmapped_codes(*, user: User) -> list[UnmappedCode]:
    """Return the received codes that are still unmapped, the most frequent first."""
    index = get_site_index()
    received = UnmappedCode.objects.order_by("-request_count", "system", "code", "usage")
    return [row for row in received if not index.find_concepts(Code(row.system, row.code))]
