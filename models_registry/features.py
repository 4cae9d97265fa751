"""Conversion of a disease's fields to the `Feature` objects that estimators take."""

from collections.abc import Iterable
from itertools import pairwise

from diseases.definition import Disease
from diseases.fields import Choice, Field, Number
from models_registry.learning.features import Feature, Features


def build_features(disease: Disease, names: Iterable[str]) -> Features:
    return tuple(_create_feature(disease, disease.fields[name]) for name in names)


def _create_feature(disease: Disease, field: Field) -> Feature:
    # A test with a positive and a negative result shares the untested patients' equation, which
    # keeps no <= unknown <= yes exact. Only the other tests get equations of their own.
    test = "" if not field.test or disease.tests[field.test].is_signed else field.test
    if isinstance(field, Number):
        return Feature(field.name, "number", field.direction, test=test, cuts=field.cuts)
    if isinstance(field, Choice):
        chains = (map(field.words.index, chain) for chain in field.order)
        order = tuple(pair for chain in chains for pair in pairwise(chain))
        return Feature(field.name, "choice", levels=len(field.words), order=order, test=test)
    return Feature(field.name, "binary", field.direction, levels=2, test=test)
