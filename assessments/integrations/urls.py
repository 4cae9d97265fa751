from django.urls import path, re_path

from assessments.integrations.cds_hooks import views as cds_pages
from assessments.integrations.cds_hooks.api import views as cds_api
from assessments.integrations.fhir import views as fhir
from assessments.integrations.terminology import views as terminology

urlpatterns = [
    path("fhir/metadata", fhir.CapabilityStatementView.as_view()),
    path("fhir/OperationDefinition/assess", fhir.AssessDefinitionView.as_view()),
    path("fhir/Questionnaire", fhir.QuestionnaireListView.as_view()),
    path("fhir/Questionnaire/<str:key>", fhir.QuestionnaireDetailView.as_view()),
    path("fhir/Questionnaire/<str:key>/$assess", fhir.AssessOperationView.as_view()),
    path("fhir/RiskAssessment/<uuid:id>", fhir.RiskAssessmentDetailView.as_view()),
    re_path(r"^fhir(?:/|$)", fhir.FhirNotFoundView.as_view()),
    path("cds-services", cds_api.CdsDiscoveryView.as_view(), name="cds-services"),
    path("cds-services/<str:key>", cds_api.CdsServiceView.as_view()),
    path("cds-services/<str:key>/feedback", cds_api.CdsFeedbackView.as_view()),
    path(
        "assess/<disease:disease>/prefilled/<uuid:id>",
        cds_pages.show_prefilled_form,
        name="cds-prefill",
    ),
    path("cds-clients", cds_pages.manage_clients, name="cds-clients"),
    path("cds-clients/<uuid:id>", cds_pages.edit_client, name="cds-client"),
    path("record-codes", terminology.show_codes, name="record-codes"),
    path("record-codes/new", terminology.add_mapping, name="add-code-mapping"),
    path("record-codes/<uuid:id>/remove", terminology.remove_mapping, name="remove-code-mapping"),
]
