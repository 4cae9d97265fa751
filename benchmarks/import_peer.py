"""The import peer: django-import-export with its documented bulk options, and validation.

It fills one flat table, with the same limits and choices as Pretest's fields.
"""

from collections.abc import Callable
from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import connection, models

from diseases.definition import Disease
from diseases.fields import Choice, Field, Number


def build_peer_importer(disease: Disease) -> Callable[[bytes], None]:
    import tablib
    from import_export import resources, widgets

    class YesNoWidget(widgets.BooleanWidget):
        TRUE_VALUES, FALSE_VALUES = ["yes"], ["no"]

    table = _create_model(disease)

    class PeerRecordResource(resources.ModelResource):
        WIDGETS_MAP = resources.ModelResource.WIDGETS_MAP | {"BooleanField": YesNoWidget}

        class Meta:
            model = table
            exclude = ["id"]
            import_id_fields: list[str] = []
            use_bulk = clean_model_instances = skip_diff = force_init_instance = True

    def import_csv(content: bytes) -> None:
        initial_count, rows = (
            table.objects.count(),
            tablib.Dataset().load(content.decode(), format="csv"),
        )
        PeerRecordResource().import_data(rows, raise_errors=True, use_transactions=True)
        if table.objects.count() != initial_count + len(rows):
            raise RuntimeError("django-import-export did not store every row")

    return import_csv


def _create_model(disease: Disease) -> Any:
    columns = {
        "patient": models.CharField(max_length=64, db_index=True),
        **{field.name: _build_model_field(field) for field in disease.fields},
        "outcome": models.BooleanField(null=True, blank=True),
    }
    meta = type("Meta", (), {"app_label": "benchmarks"})
    table = type("PeerRecord", (models.Model,), {"__module__": __name__, "Meta": meta, **columns})
    with connection.schema_editor() as editor:
        editor.create_model(table)
    return table


def _build_model_field(field: Field) -> models.Field[Any, Any]:
    if isinstance(field, Number):
        limits = [MinValueValidator(field.unit.low), MaxValueValidator(field.unit.high)]
        return models.FloatField(null=True, blank=True, validators=limits)
    if isinstance(field, Choice):
        return models.CharField(max_length=30, blank=True, choices=[(w, w) for w in field.words])
    return models.BooleanField(null=True, blank=True)
