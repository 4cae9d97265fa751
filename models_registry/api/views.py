"""API views of training runs, model versions, policies and schedules."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import reverse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from diagnosis_site.accounts.decorators import allow_all_roles, allow_analysts
from diagnosis_site.api.requests import ApiRequest
from diagnosis_site.api.schema_types import get_component
from diagnosis_site.api.views import ApiView
from diagnosis_site.clinics.access import select_clinic
from diseases import get_disease, list_disease_keys
from diseases.definition import Disease
from models_registry import selectors
from models_registry.api.filters import DiseaseFilterSerializer
from models_registry.api.serializers import (
    ActivationSerializer,
    MethodSerializer,
    ModelDetailSerializer,
    ModelSerializer,
    NewActivationSerializer,
    NewPolicySerializer,
    NewRecalibrationSerializer,
    NewRollbackSerializer,
    NewScheduleSerializer,
    NewTrainingRunSerializer,
    PolicySerializer,
    ScheduleSerializer,
    TrainingRunSerializer,
)
from models_registry.api.sharing import ModelPackage
from models_registry.clinic_selection import filter_viewable
from models_registry.learning.methods.registry import METHODS
from models_registry.models import ModelVersion, TrainingRun
from models_registry.reports.label import build_label
from models_registry.reports.label.translation import translate_label
from models_registry.reports.types import ModelLabel, ValidationReportBody
from models_registry.reports.verdicts import update_verdict
from models_registry.serialization import encode_model_json
from models_registry.services import training
from models_registry.services.activation import activate_version, roll_back_version
from models_registry.services.policy import PROBABILITY_FIELDS, set_policy
from models_registry.services.schedules import clear_schedule, set_schedule
from models_registry.sharing.package import MAX_PACKAGE_BYTES
from models_registry.sharing.services import import_model
from models_registry.training.settings import TrainingSettings


def paginate_by_disease(
    view: ApiView, rows: QuerySet[Any], serializer: type[BaseSerializer[Any]], **context: Any
) -> Response:
    """Return a page of `rows`, filtered by the `disease` query parameter."""
    view.filter_serializer_class = DiseaseFilterSerializer
    return view.build_paginated_response(
        rows.filter(**view.validate_filters()),
        lambda page: serializer(page, many=True, context=context).data,
    )


RUN_STARTED_RESPONSES = {202: TrainingRunSerializer}


def _build_run_started_response(request: ApiRequest, run: TrainingRun) -> Response:
    location = reverse("api:training-run", args=[run.id])
    return Response(_serialize_run(request, run.id), 202, headers={"Location": location})


def _serialize_run(request: ApiRequest, run_id: UUID) -> object:
    return TrainingRunSerializer(selectors.get_run_or_404(request.user, run_id)).data


class MethodListView(ApiView):
    pagination_class = None

    @allow_all_roles
    @extend_schema(operation_id="list_methods", responses=MethodSerializer(many=True))
    def get(self, request: ApiRequest) -> Response:
        """The methods that a training run can use."""
        return Response(MethodSerializer(list(METHODS.values()), many=True).data)


class TrainingRunListView(ApiView):
    @allow_analysts
    @extend_schema(
        operation_id="list_training_runs",
        parameters=[DiseaseFilterSerializer],
        responses=TrainingRunSerializer(many=True),
    )
    def get(self, request: ApiRequest) -> Response:
        """Training runs, newest first."""
        return paginate_by_disease(
            self, selectors.list_visible_runs(request.user), TrainingRunSerializer
        )

    @allow_analysts
    @extend_schema(
        operation_id="start_training",
        request=NewTrainingRunSerializer,
        responses=RUN_STARTED_RESPONSES,
    )
    def post(self, request: ApiRequest) -> Response:
        """Train and validate in the background. No model goes live by this."""
        body = self.validate_body(NewTrainingRunSerializer)
        disease, settings = get_disease(body["disease"]), TrainingSettings.from_input(body)
        return _build_run_started_response(
            request, training.start_training(user=request.user, disease=disease, settings=settings)
        )


class RecalibrationCreateView(ApiView):
    @allow_analysts
    @extend_schema(
        operation_id="start_recalibration",
        request=NewRecalibrationSerializer,
        responses=RUN_STARTED_RESPONSES,
    )
    def post(self, request: ApiRequest) -> Response:
        """Start a run that corrects the live model to local records, as a new version."""
        body = self.validate_body(NewRecalibrationSerializer)
        disease, settings = get_disease(body["disease"]), TrainingSettings.from_input(body)
        run = training.start_recalibration(user=request.user, disease=disease, settings=settings)
        return _build_run_started_response(request, run)


class TrainingRunDetailView(ApiView):
    @allow_analysts
    @extend_schema(operation_id="get_training_run", responses=TrainingRunSerializer)
    def get(self, request: ApiRequest, id: UUID) -> Response:
        """A run's progress and, once it has succeeded, its leaderboard."""
        return Response(_serialize_run(request, id))


class TrainingRunCancelView(ApiView):
    @allow_analysts
    @extend_schema(
        operation_id="cancel_training_run",
        request=None,
        responses={200: TrainingRunSerializer, 409: None},
    )
    def post(self, request: ApiRequest, id: UUID) -> Response:
        """Stop a run. It then makes no model."""
        training.cancel_run(user=request.user, run=selectors.get_run_or_404(request.user, id))
        return Response(_serialize_run(request, id))


class TrainingRunRepeatView(ApiView):
    @allow_analysts
    @extend_schema(
        operation_id="repeat_training_run",
        request=None,
        responses=RUN_STARTED_RESPONSES | {409: None},
    )
    def post(self, request: ApiRequest, id: UUID) -> Response:
        """Start a run with the same dataset, settings and seed."""
        run = selectors.get_run_or_404(request.user, id)
        return _build_run_started_response(request, training.repeat_run(user=request.user, run=run))


ACTIVATION_RESPONSES = {200: ModelDetailSerializer, 409: None}


def _build_version_response(version: ModelVersion) -> Response:
    return Response(
        ModelDetailSerializer(
            version, context={"active_ids": selectors.get_active_version_ids()}
        ).data
    )


class ModelListView(ApiView):
    max_body_bytes = MAX_PACKAGE_BYTES

    @allow_analysts
    @extend_schema(
        operation_id="list_models",
        parameters=[DiseaseFilterSerializer],
        responses=ModelSerializer(many=True),
    )
    def get(self, request: ApiRequest) -> Response:
        """Model versions, newest first."""
        return paginate_by_disease(
            self,
            selectors.list_visible_versions(request.user),
            ModelSerializer,
            active_ids=selectors.get_active_version_ids(),
        )

    @extend_schema(
        operation_id="import_model",
        request=get_component(ModelPackage),
        responses={201: ModelDetailSerializer},
    )
    def post(self, request: ApiRequest) -> Response:
        """Store an exported package as an inactive version, and create its custom fields."""
        version = import_model(user=request.user, content=encode_model_json(request.data))
        response = _build_version_response(version)
        response.status_code = 201
        response["Location"] = reverse("api:model", args=[version.id])
        return response


class ModelDetailView(ApiView):
    @allow_analysts
    @extend_schema(operation_id="get_model", responses=ModelDetailSerializer)
    def get(self, request: ApiRequest, id: UUID) -> Response:
        """A version, with the checks that activating it would make."""
        return _build_version_response(selectors.get_version_or_404(request.user, id))


class ModelReportView(ApiView):
    @allow_analysts
    @extend_schema(operation_id="get_model_report", responses=get_component(ValidationReportBody))
    def get(self, request: ApiRequest, id: UUID) -> Response:
        """A trained version's validation. A starter has only its label."""
        report = get_object_or_404(selectors.list_visible_reports(request.user), version=id)
        verdict = update_verdict(
            report.figures["verdict"], report.figures, selectors.get_active_version_ids()
        )
        return Response(report.figures | {"verdict": verdict, "charts": report.charts})


class ModelLabelView(ApiView):
    @allow_all_roles
    @extend_schema(operation_id="get_model_label", responses=get_component(ModelLabel))
    def get(self, request: ApiRequest, id: UUID) -> Response:
        """What a version is for, what it learnt from, how well it does and where it may fail."""
        label = build_label(selectors.get_version_or_404(request.user, id))
        return Response(translate_label(label))


class ModelActivateView(ApiView):
    @extend_schema(
        operation_id="activate_model",
        request=NewActivationSerializer,
        responses=ACTIVATION_RESPONSES,
    )
    def post(self, request: ApiRequest, id: UUID) -> Response:
        """Make a version live. A failed check is 409, unless it is overridden."""
        version = selectors.get_version_or_404(request.user, id)
        activate_version(
            user=request.user, version=version, **self.validate_body(NewActivationSerializer)
        )
        return _build_version_response(version)


class ModelRollbackView(ApiView):
    @extend_schema(
        operation_id="roll_back_model",
        request=NewRollbackSerializer,
        responses=ACTIVATION_RESPONSES,
    )
    def post(self, request: ApiRequest, id: UUID) -> Response:
        """Go from this version, which must be live, to the one before it, which is returned."""
        version = selectors.get_version_or_404(request.user, id)
        return _build_version_response(
            roll_back_version(
                user=request.user, version=version, **self.validate_body(NewRollbackSerializer)
            )
        )


class ModelRefitView(ApiView):
    @allow_analysts
    @extend_schema(
        operation_id="refit_model", request=None, responses=RUN_STARTED_RESPONSES | {409: None}
    )
    def post(self, request: ApiRequest, id: UUID) -> Response:
        """Start a run that fits this version again from its dataset, as a new version."""
        return _build_run_started_response(
            request,
            training.refit_version(
                user=request.user,
                version=selectors.get_version_with_records_or_404(request.user, id),
            ),
        )


class ActivationListView(ApiView):
    @allow_analysts
    @extend_schema(
        operation_id="list_activations",
        parameters=[DiseaseFilterSerializer],
        responses=ActivationSerializer(many=True),
    )
    def get(self, request: ApiRequest) -> Response:
        """Which version went live when, on whose word and why, newest first."""
        return paginate_by_disease(
            self, selectors.list_visible_activations(request.user), ActivationSerializer
        )


DISEASE_PARAMETER = OpenApiParameter(
    "disease", str, OpenApiParameter.PATH, enum=list_disease_keys()
)


@extend_schema(parameters=[DISEASE_PARAMETER], responses=PolicySerializer)
class PolicyDetailView(ApiView):
    @allow_analysts
    @extend_schema(operation_id="get_policy")
    def get(self, request: ApiRequest, disease: Disease) -> Response:
        """Where the bands start, the clinic's prevalence, and the tests that it cannot order."""
        return Response(PolicySerializer(selectors.get_current_policy(disease)).data)

    @extend_schema(operation_id="set_policy", request=NewPolicySerializer)
    def patch(self, request: ApiRequest, disease: Disease) -> Response:
        """Change it from the next assessment on. Earlier results stay as they were given."""
        changes = self.validate_body(NewPolicySerializer)
        body: Any = request.data
        with select_clinic(body.get("clinic")):
            current_policy = selectors.get_current_policy(disease)
            policy = set_policy(
                user=request.user,
                disease=disease,
                is_prevalence_entered="prevalence" in changes,
                **{name: getattr(current_policy, name) for name in PROBABILITY_FIELDS} | changes,
            )
        return Response(PolicySerializer(policy).data)


@extend_schema(parameters=[DISEASE_PARAMETER])
class ScheduleDetailView(ApiView):
    @allow_analysts
    @extend_schema(operation_id="get_schedule", responses=ScheduleSerializer)
    def get(self, request: ApiRequest, disease: Disease) -> Response:
        """When this disease is next retrained, and how."""
        schedules = filter_viewable(selectors.list_visible_schedules(request.user))
        return Response(ScheduleSerializer(get_object_or_404(schedules, disease=disease.key)).data)

    @extend_schema(
        operation_id="set_schedule", request=NewScheduleSerializer, responses=ScheduleSerializer
    )
    def put(self, request: ApiRequest, disease: Disease) -> Response:
        """Retrain at set intervals. A scheduled run never activates its models."""
        body = self.validate_body(NewScheduleSerializer)
        schedule = set_schedule(
            user=request.user,
            disease=disease,
            settings=TrainingSettings.from_input(body),
            every_days=body["every_days"],
            first_at=body.get("first_at"),
        )
        return Response(ScheduleSerializer(schedule).data)

    @extend_schema(operation_id="clear_schedule", responses={204: None})
    def delete(self, request: ApiRequest, disease: Disease) -> Response:
        """Stop retraining this disease."""
        clear_schedule(user=request.user, disease=disease)
        return Response(status=204)
