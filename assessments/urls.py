from django.urls import path

from assessments.views import add_test, home, intake, result, what_if

urlpatterns = [
    path("", home.show_home, name="home"),
    path("assess/<disease:disease>", intake.assess_patient, name="intake"),
    path("assess/<disease:disease>/look-up", intake.look_up_patient, name="look-up"),
    path("assess/<disease:disease>/preview", intake.show_preview, name="preview"),
    path("records/<uuid:id>/tests", add_test.add_test_result, name="record-add-test"),
    path("assessments/<uuid:id>", result.show_result, name="assessment"),
    path("assessments/<uuid:id>/handout", result.show_handout, name="handout"),
    path("assessments/<uuid:id>/replay", result.show_replay, name="replay"),
    path("assessments/<uuid:id>/what-if", what_if.show_what_if, name="what-if"),
]
