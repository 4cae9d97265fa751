"""Request and response bodies of the patient, visit and outcome endpoints."""

from typing import Any

from django.utils.translation import gettext
from drf_spectacular.utils import extend_schema_field, extend_schema_serializer
from rest_framework import serializers

from assessments.api.schemas import CONFIRM_HISTORY_HELP_TEXT
from assessments.clinic.selectors.visits import VisitHistory
from assessments.history import OmissionPolicy
from assessments.inputs import AssessmentInput
from diagnosis_site.api.clinics import ClinicRequestField, ClinicResponseField
from diagnosis_site.api.serializers import StrictSerializer
from diseases import list_disease_keys
from patients.models import Outcome, OutcomeStatus, Patient, Revision
from patients.services.visits import OutcomeInput


class StrictCharField(serializers.CharField):
    """Rejects JSON numbers, which lose the leading zeros of a record number such as 007."""

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise serializers.ValidationError(gettext("Send a string."), "invalid_type")
        return super().to_internal_value(data)


class StrictBooleanField(serializers.BooleanField):
    """Accepts only JSON booleans, not strings or numbers."""

    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            raise serializers.ValidationError(gettext("Send true or false."), "invalid_type")
        return data


class NewPatientSerializer(StrictSerializer):
    clinic = ClinicRequestField()
    record_number = StrictCharField(max_length=64)
    name = StrictCharField(max_length=200, allow_blank=True, required=False)
    birth_date = serializers.DateField(allow_null=True, required=False)
    phone = StrictCharField(
        max_length=64,
        allow_blank=True,
        required=False,
        help_text="One number, in a national or international format.",
    )


class PatientChangesSerializer(NewPatientSerializer):
    clinic = None  # type: ignore[assignment]
    record_number = StrictCharField(max_length=64, required=False)
    version = serializers.IntegerField(
        required=False,
        help_text="The version that you read. If it has moved on, the status is 409.",
    )


class PatientSearchSerializer(StrictSerializer):
    clinic = ClinicRequestField()
    text = StrictCharField(
        max_length=200, help_text="Part of a record number or name, in any case."
    )


@extend_schema_serializer(component_name="Merger")
class PatientMergeSerializer(StrictSerializer):
    duplicate = serializers.UUIDField(help_text="The patient whose records move to this one.")


class PatientConfirmationSerializer(StrictSerializer):
    confirm_patient = StrictBooleanField(
        required=False,
        help_text="True stores answers whose sex or age contradicts the patient's.",
    )


@extend_schema_serializer(component_name="NewRecord")
class NewVisitSerializer(PatientConfirmationSerializer):
    clinic = ClinicRequestField()
    disease = serializers.ChoiceField(list_disease_keys())
    answers = serializers.DictField(help_text="As for an assessment.")
    patient = StrictCharField(max_length=64, required=False, help_text="The record number.")
    date = serializers.DateField(allow_null=True, required=False)
    site = StrictCharField(max_length=100, allow_blank=True, required=False)


class CorrectionSerializer(PatientConfirmationSerializer):
    answers = serializers.DictField(help_text="All the answers, not only those that changed.")
    revises = serializers.IntegerField(help_text="The number of the revision that you read.")
    patient = StrictCharField(
        max_length=64, required=False, help_text="A record number to move it to."
    )
    confirm_history = StrictBooleanField(required=False, help_text=CONFIRM_HISTORY_HELP_TEXT)


class NewOutcomeSerializer(StrictSerializer):
    outcome = StrictBooleanField(
        allow_null=True,
        required=False,
        help_text="Needed unless the status is `indeterminate` or `lost`.",
    )
    status = serializers.ChoiceField(OutcomeStatus.choices, allow_null=True, required=False)
    test = StrictCharField(max_length=100, allow_blank=True, allow_null=True, required=False)
    date = serializers.DateField(allow_null=True, required=False)
    type = StrictCharField(max_length=30, allow_blank=True, allow_null=True, required=False)
    revises = serializers.IntegerField(
        required=False,
        help_text="The number of the outcome that you read, or 0 for none. Any other gives 409.",
    )
    confirm_outcome = StrictBooleanField(
        required=False,
        help_text="True stores an outcome that was questioned with `outcome_before_visit` or "
        "`result_without_diagnosis`.",
    )


def build_assessment_input(body: dict[str, Any]) -> AssessmentInput:
    """Convert the validated `body` of a new visit or a correction."""
    confirm_patient = body.get("confirm_patient", False)
    policy = OmissionPolicy.from_confirmation(body.get("confirm_history", False))
    return AssessmentInput(body["answers"], body.get("patient", ""), (), confirm_patient, policy)


def parse_outcome(body: dict[str, Any]) -> OutcomeInput:
    """Convert the validated `body` of `NewOutcomeSerializer`."""
    details = {key: body[key] for key in ("status", "test", "date", "type") if body.get(key)}
    return OutcomeInput(result=body.get("outcome"), **details)


class PatientSerializer(serializers.ModelSerializer[Patient]):
    clinic = ClinicResponseField()

    class Meta:
        model = Patient
        read_only_fields = (
            "id",
            "record_number",
            "name",
            "birth_date",
            "phone",
            "version",
        )
        fields = (*read_only_fields, "clinic")


class PatientMatchesSerializer(serializers.Serializer[Any]):
    results = PatientSerializer(many=True)
    hidden = serializers.ListField(
        child=serializers.UUIDField(),
        help_text="The results that only a withdrawn or unfinished import names. Admins only.",
    )


class ErasureSerializer(serializers.Serializer[Any]):
    """How many of each were deleted."""

    duplicates = serializers.IntegerField()
    records = serializers.IntegerField()
    revisions = serializers.IntegerField()
    assessments = serializers.IntegerField()
    outcomes = serializers.IntegerField()
    destroyed_models = serializers.ListField(child=serializers.CharField())
    open_imports = serializers.IntegerField(
        help_text="Uncommitted imports that named the patient, and were abandoned."
    )
    scored_files = serializers.IntegerField()
    upgrade_backups = serializers.IntegerField()


class RevisionSerializer(serializers.ModelSerializer[Revision]):
    answers = serializers.DictField(read_only=True)

    class Meta:
        model = Revision
        fields = read_only_fields = ("id", "number", "answers", "created_at")


class OutcomeSerializer(serializers.ModelSerializer[Outcome]):
    record = serializers.UUIDField(source="visit_id", read_only=True)
    outcome = serializers.BooleanField(source="result", allow_null=True, read_only=True)

    class Meta:
        model = Outcome
        read_only_fields = ("id", "number", "status", "test", "date", "type", "created_at")
        fields = ("record", "outcome", *read_only_fields)


@extend_schema_serializer(component_name="Record")
class VisitSerializer(serializers.Serializer[VisitHistory]):
    """One visit for one disease, with its current answers and outcome."""

    id = serializers.UUIDField(source="visit.id")
    clinic = ClinicResponseField("visit.clinic_id")
    patient = serializers.UUIDField(source="visit.patient_id", allow_null=True)
    disease = serializers.CharField(source="visit.disease")
    date = serializers.DateField(source="visit.date", allow_null=True)
    site = serializers.CharField(source="visit.site", allow_blank=True)
    source = serializers.CharField(source="visit.source")  # type: ignore[assignment]
    revision = serializers.IntegerField(source="revision.number")
    answers = serializers.DictField(source="revision.answers")
    outcome = OutcomeSerializer(allow_null=True)
    assessments = serializers.SerializerMethodField(help_text="Ids, oldest first.")

    @extend_schema_field(serializers.ListField(child=serializers.UUIDField()))
    def get_assessments(self, history: VisitHistory) -> list[str]:
        return [str(assessment.id) for assessment in history.assessments]


@extend_schema_serializer(component_name="RecordHistory")
class VisitHistorySerializer(VisitSerializer):
    """A record with every revision and outcome, oldest first."""

    revisions = RevisionSerializer(many=True)
    outcomes = OutcomeSerializer(many=True)
