"""Geometry and labels of the result page's charts. Positions are percentages of a chart's width."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext, pgettext

from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from diseases.formatting import format_answer, format_number, format_probability


def format_position(fraction: float) -> str:
    return f"{fraction:.2%}"


def translate_probability(probability: float) -> str:
    return translate_text(format_probability(probability))


def format_ratio(ratio: float) -> str:
    """Return `ratio` to two significant digits, or as a whole number from 10."""
    format_spec = ",.0f" if ratio >= 9.95 else f".{1 - math.floor(math.log10(ratio))}f"
    return translate_text(format_number(ratio, format_spec))


@dataclass(frozen=True)
class ChartSegment:
    """A span from `start` to `end`, as fractions of the width. `end` may be the smaller."""

    start: float
    end: float

    @property
    def x1(self) -> str:
        return format_position(self.start)

    @property
    def x2(self) -> str:
        return format_position(self.end)

    @property
    def direction(self) -> str:
        if math.isclose(self.end, self.start):
            return "unchanged"
        return "raises" if self.end > self.start else "lowers"


@dataclass(frozen=True)
class ContributionBar:
    label: str
    answer: str
    odds_ratio: str
    segment: ChartSegment


@dataclass(frozen=True)
class PathStep:
    """The probability after one test. `segment` starts at the probability before it."""

    label: str
    result: str
    probability: str
    segment: ChartSegment


@dataclass(frozen=True)
class NextTestRange:
    """The post-test probabilities after a negative and a positive result of one test."""

    key: str
    label: str
    if_negative: str
    if_positive: str
    negative: ChartSegment
    positive: ChartSegment


def build_contribution_bars(
    disease: Disease, contributions: Sequence[Mapping[str, Any]], answers: Mapping[str, Any]
) -> list[ContributionBar]:
    """Return a bar per contribution, from the centre, scaled so that the largest fills its half."""
    limit = max([1.0, *(abs(contribution["log_odds"]) for contribution in contributions)])
    bars = []
    for contribution in contributions:
        field, log_odds = disease.fields[contribution["field"]], contribution["log_odds"]
        answer = translate_text(format_answer(field, answers.get(field.name)))
        segment = ChartSegment(0.5, 0.5 + log_odds / limit / 2)
        bars.append(
            ContributionBar(
                translate_text(field.label), answer, format_ratio(math.exp(log_odds)), segment
            )
        )
    return bars


def build_path(result: Mapping[str, Any]) -> list[PathStep]:
    """Return the pre-test probability and a step per entered test, or [] if there is no test."""
    if not result.get("path"):
        return []
    previous = result["pretest_probability"]
    steps = [
        PathStep(
            gettext("Before tests"),
            "",
            translate_probability(previous),
            ChartSegment(previous, previous),
        )
    ]
    for step in result["path"]:
        probability = step["probability"]
        segment = ChartSegment(previous, probability)
        steps.append(
            PathStep(step["label"], step["result"], translate_probability(probability), segment)
        )
        previous = probability
    return steps


def build_next_test_ranges(result: Mapping[str, Any]) -> list[NextTestRange]:
    ranges = []
    for test in result.get("next_tests", ()):
        negative, positive = test["if_negative"], test["if_positive"]
        ranges.append(
            NextTestRange(
                key=test["test"],
                label=test["label"],
                if_negative=pgettext("diagnostic threshold", "Not met")
                if test["negative_is_diagnostic"]
                else translate_probability(negative),
                if_positive=pgettext("a result that establishes the diagnosis", "Diagnostic")
                if test["positive_is_diagnostic"]
                else translate_probability(positive),
                negative=ChartSegment(result["probability"], negative),
                positive=ChartSegment(result["probability"], positive),
            )
        )
    return ranges
