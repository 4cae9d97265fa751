"""The template context of a report's threshold slider."""

from typing import Any

from diagnosis_site.accounts.decorators import AuthenticatedRequest
from diseases.definition import Disease
from models_registry import selectors
from models_registry.forms import ThresholdForm
from models_registry.reports.types import ValidationMetrics


def build_threshold_context(
    request: AuthenticatedRequest, disease: Disease, metrics: ValidationMetrics
) -> dict[str, Any]:
    """Return the `metrics` at the requested threshold, which defaults to the high band's."""
    form = ThresholdForm(request.GET)
    default_threshold = min(
        max(round(100 * selectors.get_current_policy(disease).high_from), 1), 99
    )
    threshold = form.cleaned_data["threshold"] if form.is_valid() else default_threshold
    return {
        "threshold": threshold,
        "threshold_metrics": metrics["thresholds"][threshold - 1],
        "groups": [
            (group, group["thresholds"][threshold - 1] if "thresholds" in group else None)
            for group in metrics["subgroups"]
        ],
    }
