"""Describe and parse `patient-view` requests. A service reads only its prefetch."""

from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext

from assessments.integrations.cds_hooks.prefetch import build_templates, find_missing_prefetch
from assessments.integrations.cds_hooks.types import CdsServiceBody
from assessments.integrations.extraction.elements import Element
from assessments.integrations.extraction.resources import (
    BundleEntry,
    extract_answers,
    find_patient,
    flatten_bundle,
)
from assessments.integrations.extraction.values import ExtractedAnswers
from assessments.integrations.formatting import (
    describe_estimate_scope,
)
from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from diseases.messages import mark_text as _
from diseases.value_sets.index import ConceptIndex

HOOK = "patient-view"


class MissingPrefetchError(ServiceError):
    """Raised when a hook request prefetches no Patient."""

    status = 412


def describe_service(disease: Disease, concept_index: ConceptIndex) -> CdsServiceBody:
    """Return the discovery entry of `disease`, with prefetch templates from `concept_index`."""
    return {
        "hook": HOOK,
        "id": disease.key,
        "title": translate_text(_("{disease} probability", disease=disease.name)),
        "description": describe_estimate_scope(disease),
        "prefetch": build_templates(disease, concept_index),
    }


def parse_request(
    body: Any, disease: Disease, index: ConceptIndex, errors: Sequence[ErrorDetail]
) -> ExtractedAnswers:
    """Extract the answers for `disease` from the hook request `body`.

    Resources are identified by `resourceType`, not by prefetch key. `errors` are those that the
    JSON parser reported.
    """
    if not isinstance(body, dict):
        raise ServiceError(gettext("Send a JSON object."))
    request = Element(body, "")
    context, prefetch = request.get_child("context"), request.get_child("prefetch")
    if request.get_string("hook") != HOOK:
        raise request.build_error(
            "hook", "invalid", gettext("This service answers the {hook} hook.").format(hook=HOOK)
        )
    for element, name in ((request, "hookInstance"), (context, "userId"), (context, "patientId")):
        if not element.get_string(name):
            raise element.build_error(name, "required", gettext("CDS Hooks requires this."))
    resources: list[BundleEntry] = []
    for key in prefetch.data:
        resources += flatten_bundle(prefetch.get_child(key)) if key in prefetch else []
    if not (patient := find_patient(resources)):
        detail = gettext("Prefetch the patient. This service never calls a FHIR server itself.")
        raise MissingPrefetchError.for_field("prefetch.patient", "required", detail)
    if patient.get_string("id") != context.get_string("patientId").removeprefix("Patient/"):
        detail = gettext("The prefetch is for another patient than context.patientId names.")
        raise patient.build_error("id", "other_patient", detail)
    missing_parts = find_missing_prefetch(disease, prefetch)
    return extract_answers(disease, index, resources, errors, missing_parts)
