"""REST endpoints of the recall list. They carry no probability, so nurses may call them."""

import datetime
from typing import Any
from uuid import UUID

from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from assessments.clinic.api.serializers import PatientSerializer, StrictCharField
from assessments.clinic.selectors.patients import audit_listed_patients
from assessments.clinic.selectors.recalls import get_latest_notes, select_owners
from assessments.clinic.selectors.worklist import WorklistFilters, list_pending_assessments
from assessments.clinic.services.recalls import update_recall
from assessments.models import MAX_NOTE_LENGTH, Assessment
from assessments.scoring.translation import translate_result
from diagnosis_site.accounts.decorators import allow_roles
from diagnosis_site.accounts.models import Role, User
from diagnosis_site.api.clinics import ClinicResponseField
from diagnosis_site.api.pagination import IdCursorPagination
from diagnosis_site.api.requests import ApiRequest, build_public_url
from diagnosis_site.api.serializers import StrictSerializer
from diagnosis_site.api.views import ApiView
from diagnosis_site.clinics.access import get_current_clinic_id, use_clinic
from diseases import list_disease_keys

tag_worklist = extend_schema(tags=["worklist"])


class WorklistFilterSerializer(serializers.Serializer[Any]):
    disease = serializers.ChoiceField(list_disease_keys(), required=False)
    overdue = serializers.BooleanField(
        allow_null=True, default=None, help_text="Due before today, by the clinic's date."
    )
    owner = serializers.CharField(required=False, help_text="A username.")
    cursor = serializers.CharField(
        required=False, help_text=IdCursorPagination.cursor_query_description
    )

    def validate_owner(self, username: str) -> UUID:
        owners = select_owners(get_current_clinic_id())
        if owner := owners.filter(username=User.normalize_username(username)).first():
            return owner.id
        raise serializers.ValidationError("No clinician here has this username.", "unknown_owner")

    def validate_cursor(self, cursor: str) -> tuple[datetime.date, UUID]:
        due_date, _, assessment_id = cursor.partition("_")
        try:
            return datetime.date.fromisoformat(due_date), UUID(assessment_id)
        except ValueError:
            raise serializers.ValidationError("Follow `next` for a cursor.", "invalid") from None


class RecallChangesSerializer(StrictSerializer):
    due_date = serializers.DateField(required=False, help_text="Today or later. It needs a `note`.")
    owner = StrictCharField(
        required=False, allow_null=True, max_length=150, help_text="A username in the clinic."
    )
    note = StrictCharField(required=False, allow_blank=True, max_length=MAX_NOTE_LENGTH)


class RecallSerializer(serializers.Serializer[Any]):
    """A row of the recall list."""

    assessment = serializers.UUIDField(source="row.id")
    record = serializers.UUIDField(source="row.visit_id")
    clinic = ClinicResponseField("row.clinic_id")
    patient = PatientSerializer(source="row.visit.patient")
    disease = serializers.CharField(source="row.disease")
    band = serializers.CharField(source="result.band", allow_null=True)
    next_step = serializers.CharField(source="result.next_step")
    due_date = serializers.DateField(source="row.due_date")
    overdue = serializers.BooleanField()
    owner = serializers.CharField(source="row.owner.username", allow_null=True)
    note = serializers.CharField(source="note.text", allow_null=True, help_text="The latest.")


@extend_schema_serializer(many=False)
class WorklistSerializer(serializers.Serializer[Any]):
    next = serializers.URLField(allow_null=True)
    results = RecallSerializer(many=True)


@tag_worklist
class WorklistView(ApiView):
    filter_serializer_class = WorklistFilterSerializer
    pagination_class = None

    @allow_roles(Role.DOCTOR, Role.NURSE)
    @extend_schema(
        operation_id="get_worklist",
        parameters=[WorklistFilterSerializer, OpenApiParameter("limit", int)],
        responses=WorklistSerializer,
    )
    def get(self, request: ApiRequest) -> Response:
        """One clinic's recall list: urgent results first, then by due date."""
        self.reject_unknown_filters(WorklistFilterSerializer().fields)
        query, limit = self.validate_filters(), IdCursorPagination().get_page_size(request)
        after_date, after_id = query.get("cursor", (None, None))
        with use_clinic(get_current_clinic_id()):
            rows = list_pending_assessments(
                user=request.user,
                filters=WorklistFilters(query.get("disease"), query.get("owner"), query["overdue"]),
                after_id=after_id,
                after_date=after_date,
                limit=limit + 1,
            )
        next_url = None
        if len(rows) > limit:
            rows = rows[:limit]
            url = build_public_url(request, request.get_full_path())
            next_url = replace_query_param(url, "cursor", f"{rows[-1].due_date}_{rows[-1].id.hex}")
        audit_listed_patients(request.user, [row.visit.patient_id for row in rows])
        return Response(WorklistSerializer({"next": next_url, "results": _wrap_rows(rows)}).data)


@tag_worklist
class RecallView(ApiView):
    @allow_roles(Role.DOCTOR, Role.NURSE)
    @extend_schema(
        operation_id="update_recall", request=RecallChangesSerializer, responses=RecallSerializer
    )
    def patch(self, request: ApiRequest, id: UUID) -> Response:
        """Change a row's due date or owner, or add a note. One that has left the list gives 409."""
        changes = self.validate_body(RecallChangesSerializer)
        note = changes.pop("note", "")
        row = update_recall(user=request.user, assessment_id=id, changes=changes, note=note)
        audit_listed_patients(request.user, [row.visit.patient_id])
        return Response(RecallSerializer(_wrap_rows([row])[0]).data)


def _wrap_rows(rows: list[Assessment]) -> list[dict[str, Any]]:
    """Return the objects that `RecallSerializer` reads for `rows`, which are of one clinic."""
    if not rows:
        return []
    notes = get_latest_notes(rows)
    with use_clinic(rows[0].clinic_id):
        today = timezone.localdate()
    return [
        {
            "row": row,
            "result": translate_result(row.result),
            "overdue": (row.due_date or today) < today,
            "note": notes.get(row.visit_id),
        }
        for row in rows
    ]
