"""The table of participants, with small counts suppressed and no minimum or maximum."""

from collections.abc import Iterator, Sequence

import numpy as np

from diseases.fields import Choice, Field, Number, YesNo
from models_registry.datasets.training_data import TrainingData
from models_registry.learning.disclosure import MIN_COUNT, has_small_class
from models_registry.learning.features import Floats, Ints
from models_registry.publication.disclosure import SUPPRESSED, find_suppressed_rows


def build_participant_rows(
    data: TrainingData, rows: Ints, inputs: Sequence[str]
) -> list[list[str]]:
    """Summarize age, sex and `inputs` for one of `rows` per patient, positive if there is one.

    Columns are the characteristic, the statistic, and all, positive and negative patients.
    """
    rows = rows[np.argsort(-data.y[rows], kind="stable")]
    rows = rows[np.unique(data.patient_indices[rows], return_index=True)[1]]
    y, case_count = data.y[rows], int(data.y[rows].sum())
    table = [["Patients", "n", *(f"{n:,}" for n in (len(y), case_count, len(y) - case_count))]]
    for name in dict.fromkeys(("age", "sex", *inputs)):
        table += _summarize_field(data.disease.fields[name], data.records.answers[name][rows], y)
    if has_small_class(len(y), case_count):
        return [[*row[:3], SUPPRESSED, SUPPRESSED] for row in table]
    return table


def _summarize_field(field: Field, values: Floats, y: Ints) -> Iterator[list[str]]:
    is_known = ~np.isnan(values)
    if isinstance(field, Number):
        label = f"{field.label} ({field.unit.name})" if field.unit.name else field.label
        groups = [values[is_known & (y == outcome)] for outcome in (1, 0)]
        # With the overall mean, one group's mean would determine the other's.
        is_split = min(map(len, groups)) >= MIN_COUNT
        by_outcome = [_format_mean(group) if is_split else SUPPRESSED for group in groups]
        yield [label, "Mean (SD)", _format_mean(values[is_known]), *by_outcome]
        names, level_masks = ["Known"], [is_known]
    else:
        label = field.label
        names = [o.label for o in field.options] if isinstance(field, Choice) else ["No", "Yes"]
        level_masks = [values == index for index in range(len(names))]
    counts = np.array([np.bincount(1 - y[mask], minlength=2) for mask in (*level_masks, ~is_known)])
    totals = counts.sum(axis=1, keepdims=True)
    yes_row = names.index("Yes") if isinstance(field, YesNo) else None
    is_total_suppressed = find_suppressed_rows(totals, preserved_row=yes_row)
    is_split_suppressed = find_suppressed_rows(counts, preserved_row=yes_row) | is_total_suppressed
    for index, name in enumerate([*names, "Unknown"]):
        cells = [
            f"{count:,} ({count / size:.0%})"
            for count, size in zip(
                [*totals[index], *counts[index]], [len(y), *counts.sum(axis=0)], strict=True
            )
        ]
        if is_split_suppressed[index]:
            cells = [SUPPRESSED if is_total_suppressed[index] else cells[0], SUPPRESSED, SUPPRESSED]
        yield [label, name, *cells]


def _format_mean(values: Floats) -> str:
    if len(values) < MIN_COUNT:
        return SUPPRESSED
    mean, deviation = (float(f"{value:.3g}") for value in (values.mean(), values.std(ddof=1)))
    return f"{mean:g} ({deviation:g})"
