"""REST endpoints for patients, visits and outcomes. The API calls a visit a record."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponse
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.response import Response

from assessments.clinic.api.filters import OutcomeFilterSet, PatientFilterSet, VisitFilterSet
from assessments.clinic.api.serializers import (
    CorrectionSerializer,
    ErasureSerializer,
    NewOutcomeSerializer,
    NewPatientSerializer,
    NewVisitSerializer,
    OutcomeSerializer,
    PatientChangesSerializer,
    PatientMatchesSerializer,
    PatientMergeSerializer,
    PatientSearchSerializer,
    PatientSerializer,
    VisitHistorySerializer,
    VisitSerializer,
    build_assessment_input,
    parse_outcome,
)
from assessments.clinic.selectors.patients import (
    audit_listed_patients,
    select_unmerged_patients,
    view_patient,
)
from assessments.clinic.selectors.visits import (
    VisitHistory,
    filter_own_outcomes,
    get_visit_history,
    prefetch_history,
    select_current_outcomes,
    select_visits,
    view_visit,
)
from assessments.clinic.services.patients import erase_patient, export_patient
from assessments.clinic.services.visits import correct_visit, create_visit, record_outcome
from assessments.selectors import get_assessment
from diagnosis_site.accounts.decorators import allow_assessors, allow_clinicians, allow_doctors
from diagnosis_site.api.requests import ApiRequest
from diagnosis_site.api.views import ApiView
from diseases import get_disease
from patients.models import Outcome, Patient, Visit
from patients.selectors import find_hidden_ids, search_patients
from patients.services.patients import add_patient, edit_patient, merge_patients

MAX_SEARCH_RESULTS = 50
tag_patients = extend_schema(tags=["patients"])
tag_records = extend_schema(tags=["records"])
add_outcome_schema = extend_schema(request=NewOutcomeSerializer, responses={201: OutcomeSerializer})


class AuditedListView(ApiView):
    """Filters and paginates a list, and audits each patient on the returned page."""

    filter_backends = [DjangoFilterBackend]

    def get_patient_id(self, row: Any) -> UUID | None:
        raise NotImplementedError

    def wrap_row(self, row: Any) -> Any:
        """Return the object that `serializer_class` reads for `row`."""
        return row

    @property
    def is_history(self) -> bool:
        """Whether the list is of one patient or record, and so spans their numbering group."""
        return any(map(self.request.query_params.get, ("patient", "record")))

    def list_rows(self, request: ApiRequest, queryset: QuerySet[Any]) -> Response:
        def serialize_rows(rows: list[Any]) -> Any:
            audit_listed_patients(request.user, map(self.get_patient_id, rows))
            return self.get_serializer([self.wrap_row(row) for row in rows], many=True).data

        return self.build_paginated_response(queryset, serialize_rows)


@tag_patients
class PatientListView(AuditedListView):
    queryset = Patient.objects.none()  # names the model for the OpenAPI schema
    serializer_class = PatientSerializer
    filterset_class = PatientFilterSet
    takes_clinic = True

    def get_patient_id(self, row: Patient) -> UUID:
        return row.id

    @allow_clinicians
    @extend_schema(operation_id="list_patients", responses=PatientSerializer(many=True))
    def get(self, request: ApiRequest) -> Response:
        """Patients, newest first."""
        return self.list_rows(request, select_unmerged_patients(request.user))

    @allow_clinicians
    @extend_schema(
        operation_id="add_patient", request=NewPatientSerializer, responses={201: PatientSerializer}
    )
    def post(self, request: ApiRequest) -> Response:
        """Add a patient. A record number that is taken gives 409."""
        patient = add_patient(user=request.user, **self.validate_body(NewPatientSerializer))
        headers = {"Location": f"{request.path}/{patient.id}"}
        return Response(PatientSerializer(patient).data, 201, headers=headers)


@tag_patients
class PatientSearchView(ApiView):
    takes_idempotency_key = False  # a search creates nothing
    takes_clinic = True
    requires_clinic = False

    @allow_clinicians
    @extend_schema(
        operation_id="search_patients",
        request=PatientSearchSerializer,
        responses=PatientMatchesSerializer,
    )
    def post(self, request: ApiRequest) -> Response:
        """Up to 50 matches, an exact record number first. A POST keeps names out of addresses."""
        text = self.validate_body(PatientSearchSerializer)["text"]
        patients = search_patients(text, MAX_SEARCH_RESULTS, include_hidden=request.user.is_admin)
        audit_listed_patients(request.user, [patient.id for patient in patients])
        matches = {"results": patients, "hidden": sorted(find_hidden_ids(patients))}
        return Response(PatientMatchesSerializer(matches).data)


@tag_patients
class PatientDetailView(ApiView):
    @allow_clinicians
    @extend_schema(operation_id="get_patient", responses=PatientSerializer)
    def get(self, request: ApiRequest, id: UUID) -> Response:
        """A merged duplicate's id gives the patient who was kept."""
        return Response(PatientSerializer(view_patient(user=request.user, patient_id=id)).data)

    @allow_clinicians
    @extend_schema(
        operation_id="edit_patient", request=PatientChangesSerializer, responses=PatientSerializer
    )
    def patch(self, request: ApiRequest, id: UUID) -> Response:
        """Change the details given, and leave the rest."""
        changes = self.validate_body(PatientChangesSerializer)
        version = changes.pop("version", None)
        patient = edit_patient(user=request.user, patient_id=id, changes=changes, version=version)
        return Response(PatientSerializer(patient).data)

    @extend_schema(operation_id="erase_patient", responses={200: ErasureSerializer})
    def delete(self, request: ApiRequest, id: UUID) -> Response:
        """Erase a patient for good, with their records and any model that holds their data."""
        return Response(ErasureSerializer(erase_patient(user=request.user, patient_id=id)).data)


@tag_patients
class PatientMergeView(ApiView):
    @extend_schema(
        operation_id="merge_patients", request=PatientMergeSerializer, responses=PatientSerializer
    )
    def post(self, request: ApiRequest, id: UUID) -> Response:
        """Merge a duplicate into this patient. It cannot be undone."""
        duplicate_id = self.validate_body(PatientMergeSerializer)["duplicate"]
        patient = merge_patients(user=request.user, keep_id=id, duplicate_id=duplicate_id)
        return Response(PatientSerializer(patient).data)


@tag_patients
class PatientExportView(ApiView):
    @extend_schema(operation_id="export_patient", responses=OpenApiTypes.OBJECT)
    def get(self, request: ApiRequest, id: UUID) -> HttpResponse:
        """Everything held on this patient, as a list of rows per table."""
        content = export_patient(user=request.user, patient_id=id)
        return HttpResponse(content, content_type="application/json")


@tag_records
class VisitListView(AuditedListView):
    queryset = Visit.objects.none()
    serializer_class = VisitSerializer
    filterset_class = VisitFilterSet
    takes_clinic = True

    def get_patient_id(self, row: Visit) -> UUID | None:
        return row.patient_id

    def wrap_row(self, row: Visit) -> VisitHistory:
        return VisitHistory(row)

    @allow_doctors
    @extend_schema(operation_id="list_records", responses=VisitSerializer(many=True))
    def get(self, request: ApiRequest) -> Response:
        """Records as they stand, newest first."""
        visits = select_visits(request.user)
        if not self.is_history:
            visits = visits.filter_selected_clinics()  # type: ignore[attr-defined]
        return self.list_rows(request, prefetch_history(visits))

    @allow_doctors
    @extend_schema(
        operation_id="add_record",
        request=NewVisitSerializer,
        responses={201: VisitHistorySerializer},
    )
    def post(self, request: ApiRequest) -> Response:
        """Store a past visit. It is not assessed, so it gets no advice and raises no red flag."""
        body = self.validate_body(NewVisitSerializer)
        visit_id = create_visit(
            user=request.user,
            disease=get_disease(body["disease"]),
            assessment_input=build_assessment_input(body),
            date=body.get("date"),
            site=body.get("site", ""),
        )
        history = get_visit_history(user=request.user, visit_id=visit_id)
        headers = {"Location": f"{request.path}/{visit_id}"}
        return Response(VisitHistorySerializer(history).data, 201, headers=headers)


@tag_records
class VisitDetailView(ApiView):
    @allow_doctors
    @extend_schema(operation_id="get_record", responses=VisitHistorySerializer)
    def get(self, request: ApiRequest, id: UUID) -> Response:
        """A record with every revision and outcome, oldest first."""
        return Response(VisitHistorySerializer(view_visit(user=request.user, visit_id=id)).data)


@tag_records
class RevisionCreateView(ApiView):
    @allow_doctors
    @extend_schema(
        operation_id="correct_record",
        request=CorrectionSerializer,
        responses={201: VisitHistorySerializer},
    )
    def post(self, request: ApiRequest, id: UUID) -> Response:
        """Correct a record and assess it again. If someone else got there first, it gives 409."""
        body = self.validate_body(CorrectionSerializer)
        correct_visit(
            user=request.user,
            visit_id=id,
            assessment_input=build_assessment_input(body),
            revises=body["revises"],
        )
        history = view_visit(user=request.user, visit_id=id)
        return Response(VisitHistorySerializer(history).data, 201)


@tag_records
class OutcomeListView(AuditedListView):
    queryset = Outcome.objects.none()
    serializer_class = OutcomeSerializer
    filterset_class = OutcomeFilterSet

    def get_patient_id(self, row: Outcome) -> UUID | None:
        return row.visit.patient_id

    @allow_doctors
    @extend_schema(operation_id="list_outcomes", responses=OutcomeSerializer(many=True))
    def get(self, request: ApiRequest) -> Response:
        """Each record's standing outcome, newest first."""
        outcomes = select_current_outcomes(request.user)
        return self.list_rows(
            request, outcomes if self.is_history else filter_own_outcomes(outcomes)
        )


@tag_records
class VisitOutcomeView(ApiView):
    @allow_doctors
    @extend_schema(operation_id="record_outcome_of_record")
    @add_outcome_schema
    def post(self, request: ApiRequest, id: UUID) -> Response:
        """Record an outcome. An earlier one stays in the record's history."""
        return _create_outcome(request, id, self.validate_body(NewOutcomeSerializer))


@tag_records
class AssessmentOutcomeView(ApiView):
    @allow_assessors
    @extend_schema(operation_id="record_outcome")
    @add_outcome_schema
    def post(self, request: ApiRequest, id: UUID) -> Response:
        """Record the outcome of an assessment. An integration may for its own assessments."""
        visit_id = get_assessment(user=request.user, assessment_id=id).visit_id
        return _create_outcome(request, visit_id, self.validate_body(NewOutcomeSerializer))


def _create_outcome(request: ApiRequest, visit_id: UUID, body: dict[str, Any]) -> Response:
    outcome = record_outcome(
        user=request.user,
        visit_id=visit_id,
        finding=parse_outcome(body),
        revises=body.get("revises"),
        is_confirmed=body.get("confirm_outcome", False),
    )
    return Response(OutcomeSerializer(outcome).data, 201)
