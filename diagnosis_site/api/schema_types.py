"""OpenAPI schemas derived from `TypedDict` types, so that mypy and the schema read one definition.

In `Annotated[T, ...]`, a string is the description and a dict is merged into the schema.
"""

from collections.abc import Callable
from datetime import date, datetime
from functools import cache
from types import NoneType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    NotRequired,
    TypeAliasType,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)
from uuid import UUID

if TYPE_CHECKING:
    from diagnosis_site.api.components import Schema, SchemaComponent

type Probability = Annotated[float, {"minimum": 0, "maximum": 1}]

# Marks a key that this release always writes, but that data stored by an earlier one may lack.
ADDED_LATER = object()
SCALAR_SCHEMAS: dict[Any, Schema] = {
    str: {"type": "string"},
    float: {"type": "number"},
    int: {"type": "integer"},
    bool: {"type": "boolean"},
    UUID: {"type": "string", "format": "uuid"},
    date: {"type": "string", "format": "date"},
    datetime: {"type": "string", "format": "date-time"},
    Any: {},
}
_component_names: dict[type, str] = {}


def schema_component[T: type](name: str) -> Callable[[T], T]:
    """Publish the decorated `TypedDict` as the OpenAPI component `name`."""

    def register_component(typed_dict: T) -> T:
        _component_names[typed_dict] = name
        return typed_dict

    return register_component


@cache
def get_component(typed_dict: type) -> type[SchemaComponent]:
    """Return the `extend_schema` argument for `typed_dict`, a `schema_component` type."""
    # Imports REST framework, about 20 MB that commands and workers do not need.
    from diagnosis_site.api.components import create_component

    return create_component(_component_names[typed_dict], _build_typed_dict_schema(typed_dict))


def build_schema(annotation: Any) -> Any:
    """Return the schema of `annotation`, or its component if it has one."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return build_schema(annotation.__value__)
    if is_typeddict(annotation):
        if annotation in _component_names:
            return get_component(annotation)
        return _build_typed_dict_schema(annotation)
    if origin in (Annotated, NotRequired):
        return _apply_metadata(build_schema(arguments[0]), arguments[1:])
    if origin is Union:
        return _build_union_schema(arguments)
    if origin is Literal:
        return build_schema(type(arguments[0])) | {"enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": build_schema(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": build_schema(arguments[1]) or True}
    return SCALAR_SCHEMAS[annotation]


def _apply_metadata(schema: Any, metadata: tuple[Any, ...]) -> Any:
    for entry in metadata:
        if entry is not ADDED_LATER:
            schema = schema | ({"description": entry} if isinstance(entry, str) else entry)
    return schema


def _build_union_schema(members: tuple[Any, ...]) -> Schema:
    first, *others = (build_schema(member) for member in members if member is not NoneType)
    if NoneType in members:
        first = first | {"nullable": True}
        if "enum" in first:
            first["enum"] = [*first["enum"], None]
    return {"oneOf": [first, *others]} if others else first


def _build_typed_dict_schema(typed_dict: type) -> Schema:
    hints = get_type_hints(typed_dict, include_extras=True)
    required = [
        key
        for key, hint in hints.items()
        if get_origin(hint) is not NotRequired
        and key not in getattr(typed_dict, "__optional_keys__", ())
        and ADDED_LATER not in get_args(hint)
    ]
    properties = {key: build_schema(hint) for key, hint in hints.items()}
    return {"type": "object", "properties": properties} | (
        {"required": required} if required else {}
    )
