"""Extract age, sex, ancestry and record number from a Patient, and match references to it."""

from django.conf import settings
from django.utils import timezone

from assessments.integrations.extraction.elements import IDENTIFIER_TYPES, Element
from assessments.integrations.extraction.values import ExtractedAnswers, ExtractedValue, ValueOrigin
from diseases.definition import Disease
from diseases.messages import mark_text as _
from diseases.value_sets.definitions import ConceptRole
from diseases.value_sets.loader import list_concepts, normalize_code
from patients.ages import compute_age

US_CORE = "http://hl7.org/fhir/us/core/StructureDefinition"
# In order of precedence: the models were trained on sex at birth.
SEX_EXTENSIONS = tuple(
    f"{US_CORE}/us-core-{name}" for name in ("birthsex", "individual-sex", "sex")
)
ANCESTRY_EXTENSIONS = (f"{US_CORE}/us-core-race", f"{US_CORE}/us-core-ethnicity")
SEXES = dict.fromkeys(("F", "female", "248152002"), "female")
SEXES |= dict.fromkeys(("M", "male", "248153007"), "male")


def extract_sex(extracted: ExtractedAnswers, disease: Disease, patient: Element) -> None:
    """Add the sex from the first of `SEX_EXTENSIONS` that gives one, or else from `gender`."""
    if "sex" not in disease.fields:
        return
    codes = []
    for url in SEX_EXTENSIONS:
        for extension in (
            e for e in patient.list_children("extension") if e.get_string("url") == url
        ):
            codes += [
                extension.get_string("valueCode"),
                extension.get_child("valueCoding").get_string("code"),
            ]
            codes += [code for _, code in extension.list_codings("valueCodeableConcept")]
    if sexes := [SEXES[code] for code in (*codes, patient.get_string("gender")) if code in SEXES]:
        value = ExtractedValue(disease.fields["sex"], sexes[0], patient.source, ValueOrigin.PATIENT)
        extracted.candidates.append(value)
    else:
        reason = _("Its gender is neither female nor male, so sex is unknown.")
        extracted.ignore_resource(patient.source, reason)


def extract_ancestry(extracted: ExtractedAnswers, disease: Disease, patient: Element) -> None:
    """Add the ancestry that the US Core race and ethnicity give, if they give exactly one."""
    if "ancestry" not in disease.fields:
        return
    ancestry_by_code = {
        concept.code: concept.value for concept in list_concepts("ancestry", ConceptRole.RESULT)
    }
    codes = {
        normalize_code(coding.get_string("system"), coding.get_string("code"))
        for extension in patient.list_children("extension")
        if extension.get_string("url") in ANCESTRY_EXTENSIONS
        for part in extension.list_children("extension")
        for coding in [part.get_child("valueCoding")]
    }
    ancestries = {ancestry_by_code[code] for code in codes if code in ancestry_by_code}
    # As in the development cohort, Hispanic ethnicity takes precedence over race.
    if len(ancestries := ancestries & {"hispanic"} or ancestries) == 1:
        field = disease.fields["ancestry"]
        extracted.candidates.append(
            ExtractedValue(field, ancestries.pop(), patient.source, ValueOrigin.PATIENT)
        )


def extract_age(extracted: ExtractedAnswers, disease: Disease, patient: Element) -> None:
    """Add the age in years from the `birthDate` of `patient`."""
    if "age" not in disease.fields or not (birth_date := patient.get_datetime("birthDate")):
        return
    age = compute_age(birth_date.date(), timezone.localdate())
    is_partial = len(patient.get_string("birthDate")) < len("2000-01-01")
    remark = _("from a partial date of birth") if is_partial else ""
    extracted.candidates.append(
        ExtractedValue(
            disease.fields["age"], age, patient.source, ValueOrigin.PATIENT, remark=remark
        )
    )


def extract_identity(extracted: ExtractedAnswers, disease: Disease, patient: Element) -> None:
    """Set `record_number` and `is_deceased` on `extracted` from `patient`."""
    extracted.is_deceased = bool(
        patient.get_boolean("deceasedBoolean") or patient.get_string("deceasedDateTime")
    )
    numbers = find_record_numbers(patient.list_children("identifier"))
    if len(numbers) == 1:
        extracted.record_number = numbers.pop()
    else:
        reason = (
            _("It has several record numbers, so the result is filed under no patient.")
            if numbers
            else _("It has no record number, so the result is filed under no patient.")
        )
        extracted.ignore_resource(patient.source, reason)


def find_record_numbers(identifiers: list[Element]) -> set[str]:
    """Return the values of the current `identifiers` that are record numbers.

    A resource id is never used, because it could equal another patient's record number.
    """
    current = [
        identifier
        for identifier in identifiers
        if identifier.get_string("value") and identifier.get_string("use") != "old"
    ]
    if system := settings.RECORD_NUMBER_SYSTEM:
        return {
            identifier.get_string("value")
            for identifier in current
            if identifier.get_string("system") == system
        }
    return {
        identifier.get_string("value")
        for identifier in current
        if (IDENTIFIER_TYPES, "MR") in identifier.list_codings("type")
    }


class PatientIdentity:
    """The id, URLs and identifiers by which other resources can refer to a patient."""

    def __init__(self, patient: Element, full_urls: set[str]) -> None:
        self._id = patient.get_string("id")
        self._urls = full_urls | {f"urn:uuid:{self._id}"}
        self._has_absolute_urls = any("://" in url for url in full_urls)
        self._identifiers = [
            _get_identifier_key(identifier) for identifier in patient.list_children("identifier")
        ]

    def is_subject_of(self, resource: Element) -> bool:
        """Return whether the `subject` of `resource` is this patient, or is absent."""
        subject = resource.get_child("subject")
        if reference := subject.get_string("reference").partition("/_history/")[0]:
            relative = f"Patient/{self._id}"
            # If the Bundle has absolute URLs, the same id on another server is another patient.
            is_absolute = reference.endswith(f"/{relative}") and not self._has_absolute_urls
            return reference == relative or reference in self._urls or is_absolute
        identifier = subject.get_child("identifier")
        return not identifier or _get_identifier_key(identifier) in self._identifiers


def _get_identifier_key(identifier: Element) -> tuple[str, str]:
    return identifier.get_string("system"), identifier.get_string("value")
