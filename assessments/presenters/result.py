"""A result's text for the result page, the live preview, the chart note and lists."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from django.utils.translation import gettext, ngettext

from assessments.presenters import charts
from assessments.presenters.answers import format_answers
from assessments.presenters.bands import BAND_LABELS
from assessments.scoring.translation import translate_result
from diagnosis_site.localization import translate_text
from diseases import get_disease
from diseases.answers import serialize_answer
from diseases.estimation import to_probability
from diseases.formatting import (
    format_interval,
    format_percent,
    join_labels,
)
from diseases.parsing import parse_answers
from diseases.red_flags import URGENT_ESTIMATE_CAVEAT
from diseases.screening.diagnoses import RECORDED_NOTE_CODE

PREVALENCE_NOTE_CODES = ("prevalence", "site_prevalence")
# Notes that describe how the estimate was made. Every other note is shown as a warning.
METHOD_NOTE_CODES = (
    *PREVALENCE_NOTE_CODES,
    "assumption",
    "derived_lower_bound",
    "derived_answer",
    "approximate",
)


@dataclass(frozen=True)
class AdviceItem:
    """An action, with the `finding` and `source` of its guideline where it has one."""

    text: str
    band: str | None = None
    finding: str = ""
    source: str = ""


class ResultPresenter:
    """Presents a result of any release. Those of 0.1.0 have no `advice`, `path` or `evidence`.

    `result` is in the language that is active at construction, and `english_result` as stored.
    """

    def __init__(self, result: Mapping[str, Any], answers: Mapping[str, Any]) -> None:
        self.english_result = result
        self.result = translate_result(result)
        self.disease = get_disease(result["disease"])
        self.entered_answers = answers

    @property
    def band_label(self) -> str:
        return str(BAND_LABELS[self.result["band"]])

    @property
    def has_probability(self) -> bool:
        return self.result["probability"] is not None

    @property
    def probability(self) -> str:
        return charts.translate_probability(self.result["probability"])

    @property
    def is_urgent(self) -> bool:
        return self.result["band"] == "urgent"

    @property
    def shows_probability(self) -> bool:
        """Whether a summary has the number. Beside a red flag, a low one would reassure."""
        return self.has_probability and not self.is_urgent

    @property
    def headline(self) -> str:
        """The text beside the band in a summary."""
        if self.is_urgent:
            return gettext("Red flag")
        return self.probability if self.has_probability else gettext("No probability")

    @property
    def urgent_caveat(self) -> str:
        """The sentence that accompanies the probability of an urgent result."""
        return translate_text(URGENT_ESTIMATE_CAVEAT) if self.is_urgent else ""

    @property
    def interval(self) -> str:
        return (
            translate_text(format_interval(*bounds)) if (bounds := self.result["interval"]) else ""
        )

    @property
    def prevalence(self) -> str:
        prevalence = self.result["prevalence"]
        return translate_text(format_percent(prevalence * 100, ".3g")) if prevalence else ""

    @property
    def population(self) -> str:
        """The population, with its prevalence unless a note states that."""
        has_note = any(note["code"] in PREVALENCE_NOTE_CODES for note in self.notes)
        if has_note or not self.prevalence:
            return self.result["population"]
        # Translators: it follows "among". The population is a phrase such as "adults with a cough".
        text = gettext("%(population)s, at a prevalence of %(prevalence)s")
        return text % {"population": self.result["population"], "prevalence": self.prevalence}

    @property
    def has_advice_codes(self) -> bool:
        return "advice" in self.result

    @cached_property
    def advice(self) -> list[AdviceItem]:
        """The next step, then all further advice."""
        guidelines = {guideline["id"]: guideline for guideline in self.result["guidelines"]}
        if not self.has_advice_codes:
            # In 0.1.0, each guideline's `text` holds both its finding and its action.
            guidelines.pop(self.result["raised_by"], None)
            return [
                AdviceItem(self.result["next_step"]),
                *(
                    AdviceItem(g["text"], g["band"], source=g["source"])
                    for g in guidelines.values()
                ),
            ]
        items = []
        for advice in self.result["advice"]:
            guideline = guidelines.get(advice["guideline"], {})
            finding, source = guideline.get("finding", ""), guideline.get("source", "")
            items.append(AdviceItem(advice["text"], advice["band"], finding, source))
        return items

    @property
    def next_step(self) -> AdviceItem:
        return self.advice[0]

    @property
    def further_advice(self) -> list[AdviceItem]:
        return self.advice[1:]

    @cached_property
    def leading_guideline(self) -> Mapping[str, Any]:
        """The guideline that raised the band above the estimate's, or {}."""
        guidelines = self.result["guidelines"]
        return next((g for g in guidelines if g["id"] == self.result["raised_by"]), {})

    @property
    def leading_finding(self) -> str:
        return self.leading_guideline.get("finding" if self.has_advice_codes else "text", "")

    @property
    def other_findings(self) -> list[AdviceItem]:
        """The guidelines met that neither raised the band nor have an entry of their own."""
        if not self.has_advice_codes:
            return []
        listed_ids = {self.result["raised_by"], *(a["guideline"] for a in self.result["advice"])}
        return [
            AdviceItem("", guideline["band"], guideline["finding"], guideline["source"])
            for guideline in self.result["guidelines"]
            if guideline["id"] not in listed_ids
        ]

    @property
    def summary(self) -> str:
        """The leading finding and the next step, for lists."""
        if self.leading_finding and not self.has_advice_codes:
            return self.leading_finding
        return f"{self.leading_finding} {self.result['next_step']}".strip()

    @property
    def not_counted_fields(self) -> list[str]:
        if not self.has_probability:
            return []
        if "not_counted" in self.result:
            return self.result["not_counted"]
        return self.result["unused"] if self.result["raised_by"] else []

    @property
    def not_counted(self) -> str:
        return self._join_labels(self.not_counted_fields)

    @property
    def lacks_required(self) -> bool:
        is_lacking = any(name in self.disease.required for name in self.result["missing"])
        return is_lacking and not self.is_urgent

    @property
    def notes(self) -> list[Mapping[str, Any]]:
        """The result's notes, except the one that duplicates text beside the probability."""
        # 0.1.0's `prevalence` note also says "assumes" of a prevalence that an admin entered.
        redundant_code = "not_counted" if self.has_advice_codes else "prevalence"
        return [note for note in self.result["notes"] if note["code"] != redundant_code]

    @property
    def warnings(self) -> list[str]:
        return [note["text"] for note in self.notes if note["code"] not in METHOD_NOTE_CODES]

    @property
    def history_warnings(self) -> list[str]:
        return [note["text"] for note in self.notes if note["code"] == RECORDED_NOTE_CODE]

    @property
    def method_notes(self) -> list[str]:
        return [note["text"] for note in self.notes if note["code"] in METHOD_NOTE_CODES]

    @property
    def supporting_rules(self) -> list[Mapping[str, Any]]:
        return [rule for rule in self.result["rules"] if not rule["against_estimate"]]

    @property
    def opposing_rules(self) -> list[Mapping[str, Any]]:
        return [rule for rule in self.result["rules"] if rule["against_estimate"]]

    @property
    def baseline_probability(self) -> str:
        return charts.translate_probability(
            to_probability(np.array(self.result["baseline"])).item()
        )

    @property
    def interval_chart(self) -> charts.ChartSegment:
        probability = self.result["probability"]
        return charts.ChartSegment(*(self.result["interval"] or (probability, probability)))

    @property
    def probability_position(self) -> str:
        return charts.format_position(self.result["probability"])

    @property
    def contribution_bars(self) -> list[charts.ContributionBar]:
        contributions = self.result["contributions"]
        return charts.build_contribution_bars(self.disease, contributions, self.effective_answers)

    @property
    def path(self) -> list[charts.PathStep]:
        return charts.build_path(self.result)

    @property
    def next_tests(self) -> list[charts.NextTestRange]:
        return charts.build_next_test_ranges(self.result)

    @property
    def evidence(self) -> list[tuple[str, str, str]]:
        """(label, likelihood ratio, source) for each published term applied."""
        return [
            (
                translate_text(self.disease.fields[term["field"]].label),
                charts.format_ratio(term["likelihood_ratio"]),
                term["source"],
            )
            for term in self.result.get("evidence", ())
        ]

    @property
    def missing(self) -> str:
        return self._join_labels(self.result["missing"])

    @property
    def unused(self) -> str:
        return self._join_labels(self.result["unused"])

    @property
    def ask_next(self) -> str:
        return self._join_labels([name] if (name := self.result["ask_next"]) else [])

    @property
    def published_name(self) -> str:
        score = self.result["published_score"]
        return score["name"] if score else translate_text(self.disease.published_score.name)

    @property
    def published_value(self) -> str:
        score = self.result["published_score"]
        if (points := score["points"]) is None:
            return charts.translate_probability(score["probability"])
        if isinstance(points, list):
            return gettext("%(low)s to %(high)s points") % {"low": points[0], "high": points[1]}
        return ngettext("%(count)s point", "%(count)s points", abs(points)) % {"count": points}

    @property
    def published_items(self) -> str:
        items = self.result["published_score"]["items"]
        return ", ".join(f"{self._join_labels([i['field']])} {i['points']:+}" for i in items)

    @property
    def answers(self) -> list[tuple[str, str]]:
        return format_answers(self.disease, self.entered_answers)

    @cached_property
    def effective_answers(self) -> dict[str, Any]:
        """The entered answers, plus those derived from them, such as BMI."""
        [values] = parse_answers(self.disease, [self.entered_answers])[0].values.tolist()
        cells = zip(self.disease.fields, values, strict=True)
        derived = {f.name: serialize_answer(f, round(v, 1)) for f, v in cells if not math.isnan(v)}
        return derived | dict(self.entered_answers)

    def _join_labels(self, names: Sequence[str]) -> str:
        return translate_text(join_labels(self.disease.fields, names)) if names else ""
