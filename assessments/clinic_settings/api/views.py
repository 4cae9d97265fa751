"""API views of clinics."""

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework.response import Response

from assessments.clinic_settings.api.serializers import (
    ClinicChangesSerializer,
    ClinicSerializer,
    NewClinicSerializer,
)
from assessments.clinic_settings.selectors import get_clinic_or_404
from assessments.clinic_settings.services import create_clinic, update_clinic
from diagnosis_site.accounts.decorators import allow_all_roles
from diagnosis_site.api.requests import ApiRequest
from diagnosis_site.api.views import ApiView
from diagnosis_site.clinics.access import list_permitted_clinics, use_whole_site
from diagnosis_site.clinics.models import Clinic


class ClinicListView(ApiView):
    @allow_all_roles
    @extend_schema(operation_id="list_clinics", responses=ClinicSerializer(many=True))
    def get(self, request: ApiRequest) -> Response:
        """The caller's clinics, newest first."""
        clinics = Clinic.objects.filter(id__in=[clinic.id for clinic in list_permitted_clinics()])
        return self.build_paginated_response(
            clinics, lambda page: ClinicSerializer(page, many=True).data
        )

    @extend_schema(
        operation_id="create_clinic",
        request=NewClinicSerializer,
        responses={201: ClinicSerializer, 409: None},
    )
    def post(self, request: ApiRequest) -> Response:
        """Add a clinic. Existing users and tokens stay with the clinics that they had."""
        clinic = create_clinic(user=request.user, **self.validate_body(NewClinicSerializer))
        headers = {"Location": reverse("api:clinic", args=[clinic.key])}
        return Response(_serialize_changed_clinic(clinic), 201, headers=headers)


class ClinicDetailView(ApiView):
    @allow_all_roles
    @extend_schema(operation_id="get_clinic", responses=ClinicSerializer)
    def get(self, request: ApiRequest, key: str) -> Response:
        """A clinic's settings. Its prevalence, bands and tests are in its policies."""
        return Response(ClinicSerializer(get_clinic_or_404(key)).data)

    @extend_schema(
        operation_id="update_clinic",
        request=ClinicChangesSerializer,
        responses={200: ClinicSerializer, 409: None},
    )
    def patch(self, request: ApiRequest, key: str) -> Response:
        """Change a clinic's name or settings."""
        clinic, changes = get_clinic_or_404(key), self.validate_body(ClinicChangesSerializer)
        clinic = update_clinic(user=request.user, clinic=clinic, **changes)
        return Response(_serialize_changed_clinic(clinic))


@use_whole_site()
def _serialize_changed_clinic(clinic: Clinic) -> object:
    """Serialize `clinic` for an admin. The request's scope holds the clinics as they were."""
    return ClinicSerializer(clinic).data
