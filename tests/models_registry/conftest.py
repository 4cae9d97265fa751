import pytest


@pytest.fixture
def stub_charts(monkeypatch):
    """Stub out chart rendering, which takes most of the time of a small training run."""
    charts = dict.fromkeys(("calibration", "decision", "roc", "precision_recall"), "")
    monkeypatch.setattr(
        "models_registry.training.report_builder.render_charts", lambda metrics: charts
    )
