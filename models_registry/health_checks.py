"""The health check of the active models."""

from diagnosis_site.operations.health import HealthCheckResult, LabelledGauge, register_health_check
from diseases import list_diseases
from models_registry.serving import get_active_model


@register_health_check
def check_active_models() -> HealthCheckResult:
    """Report each disease whose active model is missing or fails its integrity checks."""
    is_usable = {
        disease.key: get_active_model(disease.key) is not None for disease in list_diseases()
    }
    gauge = LabelledGauge("model_usable", "Whether a live model answers", "disease", is_usable)
    if names := [disease.name for disease in list_diseases() if not is_usable[disease.key]]:
        advice = (
            "Results come from guidelines and published scores alone. The live model is missing "
            "or failed its checks: make another version live on the Models page."
        )
        return HealthCheckResult(
            "Live models", f"No usable model for {', '.join(names)}", advice, gauge=gauge
        )
    return HealthCheckResult(
        "Live models", "Every disease has one that passes its checks", gauge=gauge
    )
