"""The searches that a service asks a client to prefetch, and which of them a request lacks."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from urllib.parse import quote

from assessments.integrations.extraction.completeness import find_missing_parts
from assessments.integrations.extraction.elements import Element
from diseases.definition import Disease
from diseases.messages import mark_text as _
from diseases.value_sets.definitions import OBSERVATION_ROLES, ConceptRole
from diseases.value_sets.index import ConceptIndex, get_standard_index
from diseases.value_sets.loader import DEFAULT_POLICY, get_policy, get_system_uri

PATIENT_FILTER = "patient={{context.patientId}}"
PAGE_SIZE = 500
SEARCHED_ROLES = OBSERVATION_ROLES | {ConceptRole.ALERT_TEST}


def build_templates(disease: Disease, concept_index: ConceptIndex) -> dict[str, str]:
    """Return the prefetch templates of `disease`, by key.

    Pressures and laboratory results have their own searches, so that frequent vital signs cannot
    displace a rare result from the first page.
    """
    templates = {"patient": "Patient/{{context.patientId}}"}
    for key, tokens in sorted(_group_search_tokens(disease, concept_index).items()):
        parameters = f"code={','.join(tokens)}&_sort=-date&_count={PAGE_SIZE}"
        templates[key] = f"Observation?{PATIENT_FILTER}&{parameters}"
    return templates | {"conditions": f"Condition?{PATIENT_FILTER}&_count={PAGE_SIZE}"}


def find_missing_prefetch(disease: Disease, prefetch: Element) -> Iterator[str]:
    """Yield each reason why `prefetch` is incomplete.

    An absent key was not supplied; a null one has no data. A client may send every Observation
    under one key that names the type, in place of the separate searches.
    """
    keys = [key.lower() for key in prefetch.data]
    if not any("condition" in key for key in keys):
        # Translators: this and the next two follow "The record is incomplete:". Conditions and
        # observations are types of health record entry.
        yield _("no conditions were sent")
    expected_keys = _list_observation_keys(disease)
    if set(keys) & (expected_keys - {DEFAULT_POLICY.search}):
        for key in sorted(expected_keys - set(keys)):
            yield _("the {key} search was not sent", key=key)
    elif expected_keys and not any("observation" in key for key in keys):
        yield _("no observations were sent")
    for key in prefetch.data:
        yield from find_missing_parts(prefetch.get_child(key))


@cache
def _list_observation_keys(disease: Disease) -> frozenset[str]:
    return frozenset(_group_search_tokens(disease, get_standard_index()))


def _group_search_tokens(disease: Disease, concept_index: ConceptIndex) -> dict[str, list[str]]:
    tokens: defaultdict[str, set[str]] = defaultdict(set)
    for concept in concept_index:
        is_observed = concept.role in SEARCHED_ROLES and concept.field_name in disease.fields
        if is_observed or (concept.role is ConceptRole.ASSERTION and concept.code.system != "hl7"):
            system, code = get_system_uri(concept.code.system), concept.code.code
            tokens[get_policy(concept.field_name).search].add(
                f"{_escape_search_token(system)}|{_escape_search_token(code)}"
            )
    return {key: sorted(group) for key, group in tokens.items()}


def _escape_search_token(text: str) -> str:
    """Escape FHIR's search separators in `text`, then percent-encode it."""
    return quote(text.translate({ord(char): f"\\{char}" for char in "\\,|$"}), safe=":/")
