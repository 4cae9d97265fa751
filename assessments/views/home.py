from django.http import HttpResponse
from django.shortcuts import redirect, render

from assessments.clinic.selectors.patients import list_recent_patients, summarize_patients
from assessments.clinic.selectors.worklist import count_overdue_assessments
from assessments.clinic_settings.setup import list_pending_setup
from assessments.monitoring.presenters import group_home_notices
from assessments.monitoring.selectors import list_active_notices
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_roles
from diagnosis_site.accounts.models import INTERACTIVE_ROLES, Role
from diseases import list_diseases

RECENT_PATIENT_COUNT = 8
MAX_OVERDUE_COUNT = 200


@allow_roles(*INTERACTIVE_ROLES)
def show_home(request: AuthenticatedRequest) -> HttpResponse:
    """Render links to the intake forms, the user's recent patients and monitoring notices."""
    if request.user.role == Role.ANALYST:
        return redirect("training-runs")
    patients = list_recent_patients(request.user, RECENT_PATIENT_COUNT)
    context = {
        "diseases": list_diseases(),
        "pending_setup": list_pending_setup(request.user),
        "notices": group_home_notices(list_active_notices(request.user)),
        "overdue_count": count_overdue_assessments(user=request.user, limit=MAX_OVERDUE_COUNT + 1),
        "max_overdue_count": MAX_OVERDUE_COUNT,
        "recent_patients": summarize_patients(request.user, patients),
    }
    return render(request, "assessments/home.html", context)
