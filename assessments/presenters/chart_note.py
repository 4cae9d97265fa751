"""Formats a result as plain text for the patient's chart."""

from collections.abc import Iterable, Iterator

from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext, pgettext

from assessments.models import Assessment
from assessments.presenters.bands import get_band_name
from assessments.presenters.result import ResultPresenter
from diagnosis_site.localization import translate_text


def format_chart_note(assessment: Assessment, presenter: ResultPresenter) -> str:
    lines = [
        _format_heading(assessment, presenter),
        *format_result_lines(presenter),
        format_answers_line(presenter.answers),
        gettext("Pretest assessment %(id)s.") % {"id": assessment.id},
    ]
    return "\n".join(lines)


def format_answers_line(answers: Iterable[tuple[str, str]]) -> str:
    text = "; ".join(f"{label}: {answer}" for label, answer in answers)
    return gettext("Answers: %(answers)s.") % {"answers": text or pgettext("no value", "none")}


def format_result_lines(presenter: ResultPresenter) -> list[str]:
    """Return the band, estimate, caveats and advice of `presenter`."""
    step, none = presenter.next_step, pgettext("no value", "none")
    band = get_band_name(presenter.result["band"]).lower() if presenter.result["band"] else none
    band_line = gettext("Band: %(band)s.") % {"band": band}
    findings = " ".join(
        item.finding
        for item in (step, *presenter.other_findings)
        if item.finding not in ("", presenter.leading_finding)
    )
    return [
        f"{band_line} {presenter.leading_finding}".strip(),
        *_format_estimate(presenter),
        *(note["text"] for note in presenter.notes),
        gettext("Next step: %(advice)s") % {"advice": step.text},
        *(
            gettext("Also: %(advice)s") % {"advice": f"{item.finding} {item.text}".strip()}
            for item in presenter.further_advice
        ),
        *([gettext("Findings: %(findings)s") % {"findings": findings}] if findings else []),
    ]


def _format_heading(assessment: Assessment, presenter: ResultPresenter) -> str:
    title = gettext("%(disease)s assessment") % {"disease": translate_text(presenter.disease.name)}
    parts = (
        title,
        date_format(timezone.localdate(assessment.created_at)),
        assessment.visit.patient,
    )
    return f"{', '.join(str(part) for part in parts if part)}."


def _format_estimate(presenter: ResultPresenter) -> Iterator[str]:
    result = presenter.result
    if not presenter.has_probability:
        yield gettext("No probability. %(reason)s") % {"reason": result["reason"]}
        return
    estimate = (
        gettext("Probability of %(outcome)s: %(probability)s (95%% interval %(interval)s)")
        if presenter.interval
        else gettext("Probability of %(outcome)s: %(probability)s")
    )
    values = {"probability": presenter.probability, "interval": presenter.interval}
    clauses = [estimate % (values | {"outcome": result["outcome"]})]
    if presenter.not_counted:
        clauses.append(gettext("not counting %(findings)s") % {"findings": presenter.not_counted})
    yield f"{', '.join(clauses)}. {presenter.urgent_caveat}".strip()
    yield _format_source(presenter)
    if steps := presenter.path:
        before = gettext("Before tests %(probability)s") % {"probability": steps[0].probability}
        after = (
            gettext("after %(test)s (%(result)s) %(probability)s")
            % {"test": step.label, "result": step.result, "probability": step.probability}
            for step in steps[1:]
        )
        yield f"{'; '.join([before, *after])}."


def _format_source(presenter: ResultPresenter) -> str:
    if model := presenter.result["model"]:
        text = gettext("Among %(population)s; from model version %(version)s.")
        return text % {"population": presenter.population, "version": model["version"]}
    text = gettext("Among %(population)s; from the %(score)s.")
    return text % {"population": presenter.population, "score": presenter.published_name}
