from django.urls import path

from assessments.screening.views import form, queue, screenings

urlpatterns = [
    path("screen", screenings.screen_patient, name="screen"),
    path("screen/look-up", form.look_up_patient, name="screen-look-up"),
    path("screen/preview", form.show_preview, name="screen-preview"),
    path("screenings/<uuid:id>", screenings.show_screening, name="screening"),
    path("screenings/<uuid:id>/handout", screenings.show_handout, name="screening-handout"),
    path("screenings/<uuid:id>/correct", screenings.correct_screening, name="screening-correct"),
    path("queue", queue.show_queue, name="queue"),
    path("queue/count", queue.show_queue_count, name="queue-count"),
    path("queue/<uuid:id>", queue.edit_entry, name="queue-entry"),
    path("queue/<uuid:id>/sent", queue.show_queue, name="queue-sent"),
    path("queue/<uuid:id>/remove", queue.remove_from_queue, name="queue-remove"),
]
