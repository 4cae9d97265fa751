"""Extract the answers to a form from one patient's FHIR resources."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from django.utils.translation import gettext

from assessments.integrations.extraction import patient as patients
from assessments.integrations.extraction.concepts import ConceptMatcher
from assessments.integrations.extraction.conditions import extract_condition, extract_procedure
from assessments.integrations.extraction.elements import Element
from assessments.integrations.extraction.observations import (
    describe_validation_errors,
    extract_observation,
)
from assessments.integrations.extraction.responses import extract_response
from assessments.integrations.extraction.selection import select_values
from assessments.integrations.extraction.values import ExtractedAnswers
from diagnosis_site.api.views import MAX_REPORTED_ERRORS
from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from diseases.formatting import (
    format_number,
)
from diseases.messages import mark_text as _
from diseases.value_sets.index import ConceptIndex

MAX_RESOURCES = 10_000
TOO_MANY_RESOURCES = _("Send up to {count} resources.", count=format_number(MAX_RESOURCES, ","))
EXTRACTORS: dict[str, Callable[[ExtractedAnswers, ConceptMatcher, Element], None]] = {
    "Observation": extract_observation,
    "DiagnosticReport": extract_observation,
    "Condition": extract_condition,
    "Procedure": extract_procedure,
}
PATIENT_EXTRACTORS = (
    patients.extract_age,
    patients.extract_sex,
    patients.extract_ancestry,
    patients.extract_identity,
)
RESPONSE = "QuestionnaireResponse"


class BundleEntry(NamedTuple):
    resource: Element
    full_url: str = ""


def flatten_bundle(resource: Element) -> list[BundleEntry]:
    """Return the resources in `resource` and its nested Bundles, or itself if it is no Bundle."""
    if resource.resource_type != "Bundle":
        return [BundleEntry(resource)]
    raw_entries = resource.data.get("entry")
    if isinstance(raw_entries, list) and len(raw_entries) > MAX_RESOURCES:
        raise resource.build_error("entry", "too_many", translate_text(TOO_MANY_RESOURCES))
    entries = []
    for entry in resource.list_children("entry"):
        if (inner := entry.get_child("resource")).resource_type == "Bundle":
            entries += flatten_bundle(inner)
        elif inner:
            entries.append(BundleEntry(inner, entry.get_string("fullUrl")))
    return entries


def find_patient(resources: Sequence[BundleEntry]) -> Element | None:
    """Return the Patient in `resources`, or None. Raise if two Patients differ."""
    patient_resources = [
        resource for resource, _ in resources if resource.resource_type == "Patient"
    ]
    if second := next(
        (other for other in patient_resources if other.data != patient_resources[0].data), None
    ):
        raise second.build_error(
            "", "two_patients", gettext("There are two patients. Send one at a time.")
        )
    return patient_resources[0] if patient_resources else None


def extract_answers(
    disease: Disease,
    concept_index: ConceptIndex,
    resources: Sequence[BundleEntry],
    errors: Sequence[ErrorDetail] = (),
    missing_parts: Iterable[str] = (),
) -> ExtractedAnswers:
    """Return the answers that `resources` give for the form of `disease`.

    `errors` are those of the request's JSON, and `missing_parts` the causes for which the record
    is incomplete. A malformed resource does not stop the others from being read.
    """
    if len(resources) > MAX_RESOURCES:
        raise ServiceError(translate_text(TOO_MANY_RESOURCES))
    extracted, patient = ExtractedAnswers(errors=list(errors)), find_patient(resources)
    others = [resource for resource, _ in resources if resource.resource_type != "Patient"]
    if len(responses := [r for r in others if r.resource_type == RESPONSE]) > 1:
        raise responses[1].build_error(
            "", "duplicate", gettext("Send one QuestionnaireResponse at a time.")
        )
    others += [
        c for r in others for c in r.list_children("contained") if c.resource_type in EXTRACTORS
    ]
    if patient:
        urls = {url for resource, url in resources if resource.resource_type == "Patient" and url}
        _check_subjects(patients.PatientIdentity(patient, urls), others)
        extracted.subject = patient.source if patient.get_string("id") else min(urls, default="")
        for extractor in PATIENT_EXTRACTORS:
            _collect_errors(extractor, extracted, disease, patient)
    try:
        for cause in missing_parts:
            extracted.mark_incomplete(cause)
    except ServiceError:
        extracted.mark_incomplete(_("a Bundle is malformed"))
    matcher = ConceptMatcher(disease, concept_index)
    for resource in others:
        _extract_resource(extracted, disease, matcher, resource)
    select_values(extracted, disease)
    del extracted.errors[MAX_REPORTED_ERRORS:]
    return extracted


def _extract_resource(
    extracted: ExtractedAnswers, disease: Disease, matcher: ConceptMatcher, resource: Element
) -> None:
    if resource.resource_type in EXTRACTORS:
        try:
            EXTRACTORS[resource.resource_type](extracted, matcher, resource)
        except ServiceError as error:
            extracted.ignore_resource(resource.path, describe_validation_errors(error))
            extracted.mark_incomplete(_("an entry is malformed"))
    elif resource.resource_type == RESPONSE and "modifierExtension" not in resource:
        _collect_errors(extract_response, extracted, disease, resource)
    elif resource.resource_type in (RESPONSE, ""):
        reason = _("It has no resource type, or a modifier extension.")
        extracted.ignore_resource(resource.source, reason)
        extracted.mark_incomplete(_("an entry cannot be read"))
    else:
        extracted.ignore_resource(resource.source, _("No question uses this type of resource."))


def _check_subjects(identity: patients.PatientIdentity, resources: list[Element]) -> None:
    for resource in resources:
        if resource.resource_type in (*EXTRACTORS, RESPONSE) and not identity.is_subject_of(
            resource
        ):
            raise resource.build_error(
                "subject", "other_patient", gettext("This is about another patient.")
            )


def _collect_errors(
    extractor: Callable[[ExtractedAnswers, Disease, Element], None],
    extracted: ExtractedAnswers,
    disease: Disease,
    resource: Element,
) -> None:
    """Call `extractor` on `resource`, and add any errors to `extracted.errors`."""
    try:
        extractor(extracted, disease, resource)
    except ServiceError as error:
        extracted.errors += error.errors
