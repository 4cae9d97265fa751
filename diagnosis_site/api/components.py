"""OpenAPI components for schemas that are computed at run time, such as a disease's answers.

A static body is a `TypedDict` instead: see `schema_types`.
"""

from collections.abc import Callable
from typing import Any

from drf_spectacular.extensions import OpenApiSerializerExtension
from rest_framework.serializers import Serializer

Schema = dict[str, Any]
STRING_SCHEMA: Schema = {"type": "string"}
BOOLEAN_SCHEMA: Schema = {"type": "boolean"}


class SchemaComponent(Serializer[Any]):
    """Adapts a raw `schema` for use as a serializer in `extend_schema`, or in another schema."""

    schema: Schema


def create_component(name: str, schema: Schema) -> type[SchemaComponent]:
    return type(name, (SchemaComponent,), {"schema": schema})


_schema_builders: dict[str, Callable[[], Schema]] = {}


def create_dynamic_component(name: str, build: Callable[[], Schema]) -> type[SchemaComponent]:
    """Return a component whose schema can change at run time. `build` must return plain JSON."""
    _schema_builders[name] = build
    return type(name, (SchemaComponent,), {"schema": property(lambda _: build())})


def build_dynamic_schemas() -> list[Schema]:
    return [build() for build in _schema_builders.values()]


def build_object_schema(
    required_properties: Schema, optional_properties: Schema | None = None, **keywords: Any
) -> Schema:
    """Return an object schema with `required_properties`, `optional_properties` and `keywords`."""
    required = {"required": list(required_properties)} if required_properties else {}
    return {
        "type": "object",
        "properties": required_properties | (optional_properties or {}),
        **required,
        **keywords,
    }


def build_array_schema(item: Any, **keywords: Any) -> Schema:
    return {"type": "array", "items": item, **keywords}


def build_enum_schema(*choices: str | None) -> Schema:
    return STRING_SCHEMA | {"enum": list(choices)} | ({"nullable": True} if None in choices else {})


def make_nullable(schema: Schema) -> Schema:
    return schema | {"nullable": True}


def with_description(description: str, schema: Schema) -> Schema:
    return schema | {"description": description}


class _SchemaComponentExtension(OpenApiSerializerExtension):  # type: ignore[no-untyped-call]
    target_class = SchemaComponent
    match_subclasses = True

    def get_name(self, auto_schema: Any, direction: Any) -> str:
        return type(self.target).__name__

    def map_serializer(self, auto_schema: Any, direction: Any) -> Schema:
        def resolve_references(node: Any) -> Any:
            if isinstance(node, type):
                return auto_schema.resolve_serializer(node, "response").ref
            if isinstance(node, dict):
                return {key: resolve_references(child) for key, child in node.items()}
            return [resolve_references(child) for child in node] if isinstance(node, list) else node

        return resolve_references(self.target.schema)
